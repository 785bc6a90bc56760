#include "runtime/stream.hpp"

#include "runtime/lane_state.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// Another library's allocator costs as much as half a launch, so small blocks share one request.
constexpr std::size_t kArenaBytes = 512 << 10;
constexpr std::size_t kLargestInArena = kArenaBytes / 4;

constexpr Index kTransferBlock = 1 << 20;

}  // namespace

Stream::Stream(Lane& lane, const Settings& settings, Lender& lender)
    : lane_(lane),
      lender_(lender),
      device_(lane.device.facts),
      settings_(settings),
      family_(settings.family.value_or(device_.family)) {
  if (!gpu_kernels() && device_.family != Family::kCpu) {
    throw DeviceError(
        "SYCL_ALGOS_KERNELS is 'cpu', but those kernels are built for CPUs alone, and ",
        device_.name, " is none. Unset it, or use 'gpu' for the portable kernels.");
  }
  if (lane.device.miscompiles_gpu_kernels && gpu_kernels()) {
    throw DeviceError(
        "the CPU driver of oneAPI 2024 miscompiles the GPU kernels. Unset SYCL_ALGOS_KERNELS.");
  }
}

std::byte* Stream::take(std::size_t bytes) {
  std::byte* data = find_room(bytes);
  poison(data, bytes);
  return data;
}

std::byte* Stream::find_room(std::size_t bytes) {
  if (!lane_.borrowed) return scratch_.emplace_back(allocate(lane_, bytes, Usm::kDevice)).get();
  if (bytes > kLargestInArena) return scratch_.emplace_back(lender_.lend(bytes)).get();
  bytes = ceil_div(std::max<std::size_t>(bytes, 1), Pool::kAlignment) * Pool::kAlignment;
  if (bytes > arena_left_) {
    arenas_.push_back(lender_.lend(kArenaBytes));
    arena_left_ = kArenaBytes;
  }
  return arenas_.back().get() + (arena_left_ -= bytes);
}

std::byte* Stream::lasting(std::size_t bytes) {
  const Phase phase(*this);
  const std::size_t before = scratch_.size();
  std::byte* data = take(bytes);
  lasting_.insert(lasting_.end(), scratch_.begin() + before, scratch_.end());
  return data;
}

void Stream::submit(const std::function<void(sycl::handler&)>& enqueue, const void* code) {
  lane_.device.attempt([&] {
    if (!code) return lane_.submit(enqueue);
    lane_.submit([&](sycl::handler& handler) {
      handler.use_kernel_bundle(*static_cast<const Code*>(code));
      enqueue(handler);
    });
  });
}

KernelLimits Stream::limits(const sycl::kernel_id& kernel, bool is_solo) const {
  return lane_.device.attempt([&] { return lane_.device.limits(kernel, is_solo); });
}

void Stream::fill(void* data, int byte, std::size_t bytes) {
  if (bytes) submit([&](sycl::handler& handler) { handler.memset(data, byte, bytes); });
}

void Stream::poison(void* data, std::size_t bytes) {
  if (settings_.poisons) fill(data, kPoison, bytes);
}

void Stream::transfer(void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  if (!device_.addresses_host || gpu_kernels())
    return submit([&](sycl::handler& handler) { handler.memcpy(to, from, bytes); });
  // Intel's CPU driver keeps a record of each address that it copies from or to, and never frees
  // those of host memory.
  launch<Solo>(*this, "transfer", {ceil_div<Index>(bytes, kTransferBlock), 1}, [=](Solo solo) {
    const Range mine = block_of(solo.id(), kTransferBlock, bytes);
    __builtin_memcpy(static_cast<u8*>(to) + mine.begin, static_cast<const u8*>(from) + mine.begin,
                     mine.size());
  });
}

void Stream::transfer_and_wait(void* to, const void* from, std::size_t bytes) {
  transfer(to, from, bytes);
  wait(lane_);
}

}  // namespace sa
