// Unified shared memory: allocating, describing, copying and filling it.
#include <algorithm>
#include <map>
#include <optional>

#include "handles.hpp"

namespace plugin {
namespace {

using u32 = std::uint32_t;

struct Block {
  std::byte* data;
  std::size_t bytes;
  void* allocation;  // which may start earlier, for the alignment's sake
  ur_usm_type_t type;
  ur_device_handle_t device;
  Card* card;  // that made it
};

struct Blocks {
  std::mutex mutex;
  std::map<const std::byte*, Block> by_end;

  std::optional<Block> find(const void* address) {
    const std::lock_guard lock(mutex);
    const auto found = by_end.upper_bound(static_cast<const std::byte*>(address));
    if (found == by_end.end() || found->second.data > address) return {};
    return found->second;
  }
};

Blocks& blocks = *new Blocks;

// Host memory serves every card, so one that is in use makes it.
Card& maker_of(ur_usm_type_t type, Card& own) {
  if (type != UR_USM_TYPE_HOST || own.is_used) return own;
  const auto used = std::ranges::find_if(cards(), [](Card* card) { return card->is_used.load(); });
  return used == cards().end() ? own : **used;
}

void* allocate(ur_context_handle_t context, ur_usm_type_t type, const ur_usm_desc_t* wishes,
               std::size_t bytes) {
  constexpr std::size_t kDriversAlignment = 256;
  constexpr unsigned kForAnyStream = 1, kForAnyCard = 1;
  if (bytes == 0 || bytes >> 62) throw Failure{UR_RESULT_ERROR_INVALID_USM_SIZE};
  const std::size_t alignment = std::max<std::size_t>(wishes ? wishes->align : 0, 1);
  const std::size_t padded = bytes + (alignment > kDriversAlignment ? alignment : 0);
  Card& card = maker_of(type, context->device->card);
  const Aside aside(card);
  void* allocation;
  type == UR_USM_TYPE_DEVICE   ? driver().allocate(&allocation, padded)
  : type == UR_USM_TYPE_SHARED ? driver().allocate_shared(&allocation, padded, kForAnyStream)
                               : driver().allocate_host(&allocation, padded, kForAnyCard);
  auto* data = static_cast<std::byte*>(allocation) +
               -reinterpret_cast<std::uintptr_t>(allocation) % alignment;
  const std::lock_guard lock(blocks.mutex);
  blocks.by_end[data + bytes] = {data, bytes, allocation, type, context->device, &card};
  return data;
}

template <class Word>
Word word_at(const void* pattern, std::size_t offset = 0) {
  Word word;
  std::memcpy(&word, static_cast<const std::byte*>(pattern) + offset, sizeof word);
  return word;
}

void fill(Stream stream, std::byte* data, std::size_t bytes, const void* pattern,
          std::size_t period) {
  if (period == 1) return driver().fill_8(data, word_at<std::uint8_t>(pattern), bytes, stream);
  if (period == 2)
    return driver().fill_16(data, word_at<std::uint16_t>(pattern), bytes / 2, stream);
  if (period == 4) return driver().fill_32(data, word_at<u32>(pattern), bytes / 4, stream);
  // The drivers have no wider fill. One pattern is written, and then doubled.
  for (std::size_t at = 0; at < period; ++at)
    driver().fill_8(data + at, word_at<std::uint8_t>(pattern, at), 1, stream);
  for (std::size_t done = period; done < bytes; done *= 2)
    vendor::copy(data + done, data, std::min(done, bytes - done), stream);
}

SERVE(urUSMDeviceAlloc) = [](auto context, auto, auto wishes, auto, auto bytes, void** data) {
  *data = allocate(context, UR_USM_TYPE_DEVICE, wishes, bytes);
};

SERVE(urUSMSharedAlloc) = [](auto context, auto, auto wishes, auto, auto bytes, void** data) {
  *data = allocate(context, UR_USM_TYPE_SHARED, wishes, bytes);
};

SERVE(urUSMHostAlloc) = [](auto context, auto wishes, auto, auto bytes, void** data) {
  *data = allocate(context, UR_USM_TYPE_HOST, wishes, bytes);
};

// The drivers wait for the work that may still use it.
SERVE(urUSMFree) = [](auto, void* data) {
  if (is_driver_gone()) return;
  const std::optional<Block> block = blocks.find(data);
  if (!block || block->data != data) throw Failure{UR_RESULT_ERROR_INVALID_MEM_OBJECT};
  {
    const std::lock_guard lock(blocks.mutex);
    blocks.by_end.erase(block->data + block->bytes);
  }
  const Aside aside(*block->card);
  (block->type == UR_USM_TYPE_HOST ? driver().free_host : driver().free)(block->allocation);
};

SERVE(urUSMGetMemAllocInfo) = [](auto context, const void* address, auto what, auto... where) {
  const Answer answer{where...};
  std::optional<Block> block = blocks.find(address);
  if (block && block->device != context->device) block.reset();
  if (what == UR_USM_ALLOC_INFO_TYPE) return answer.as(block ? block->type : UR_USM_TYPE_UNKNOWN);
  if (!block) throw Failure{UR_RESULT_ERROR_INVALID_MEM_OBJECT};
  if (what == UR_USM_ALLOC_INFO_BASE_PTR) return answer.as(block->data);
  if (what == UR_USM_ALLOC_INFO_SIZE) return answer.as(block->bytes);
  what == UR_USM_ALLOC_INFO_DEVICE ? answer.as(block->device) : Answer::unknown();
};

SERVE(urEnqueueUSMMemcpy) = [](auto queue, bool waits, void* to, const void* from,
                               std::size_t bytes, u32 count, const auto* events, auto* event) {
  const Command command(queue, count, events);
  vendor::copy(to, from, bytes, command.stream);
  if (waits) driver().wait_for_stream(command.stream);
  command.end(event);
};

SERVE(urEnqueueUSMFill) = [](auto queue, void* data, std::size_t period, const void* pattern,
                             std::size_t bytes, u32 count, const auto* events, auto* event) {
  if (period == 0 || bytes == 0 || bytes % period) throw Failure{UR_RESULT_ERROR_INVALID_SIZE};
  const Command command(queue, count, events);
  fill(command.stream, static_cast<std::byte*>(data), bytes, pattern, period);
  command.end(event);
};

}  // namespace
}  // namespace plugin
