#include "runtime/launcher.hpp"

#include "runtime/chain_state.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// Another library's allocator costs as much as half a launch, so small blocks share one request.
constexpr std::size_t kSmallestArena = 512 << 10, kLargestInArena = 512 << 10, kBlocksInArena = 4;

constexpr Index kTransferBlock = 1 << 20, kMailboxBytes = 256;
constexpr std::size_t kMostFilledByKernel = 1 << 20;

}  // namespace

Launcher::Launcher(Chain& chain, const Settings& settings, Lender& lender)
    : chain_(chain),
      lender_(lender),
      device_(chain.device.facts),
      settings_(settings),
      family_(settings.family.value_or(device_.family)),
      tuning_(loaded_tuning(device_.name, family_)) {
  if (!gpu_kernels() && device_.family != Family::kCpu) {
    throw DeviceError(
        "SYCL_ALGOS_KERNELS is 'cpu', but those kernels are built for CPUs alone, and ",
        device_.name, " is none. Unset it, or use 'gpu' for the portable kernels.");
  }
  if (chain.device.miscompiles_gpu_kernels && gpu_kernels()) {
    throw DeviceError(
        "the CPU driver of oneAPI 2024 miscompiles the GPU kernels. Unset SYCL_ALGOS_KERNELS.");
  }
}

std::byte* Launcher::take(std::size_t bytes) {
  std::byte* data = find_room(bytes);
  poison(data, bytes);
  return data;
}

std::byte* Launcher::find_room(std::size_t bytes) {
  if (!chain_.borrowed) return scratch_.emplace_back(allocate(chain_, bytes, Usm::kDevice)).get();
  if (bytes > kLargestInArena) return scratch_.emplace_back(lender_.lend(bytes)).get();
  bytes = ceil_div(std::max<std::size_t>(bytes, 1), Pool::kAlignment) * Pool::kAlignment;
  if (bytes > room_.size()) {
    const std::size_t size = std::max(kSmallestArena, kBlocksInArena * bytes);
    room_ = {scratch_.emplace_back(lender_.lend(size)).get(), size};
  }
  return std::exchange(room_, room_.subspan(bytes)).data();
}

std::byte* Launcher::lasting(std::size_t bytes) {
  lasting_.push_back(chain_.borrowed ? lender_.lend(std::max<std::size_t>(bytes, 1))
                                     : allocate(chain_, bytes, Usm::kDevice));
  poison(lasting_.back().get(), bytes);
  return lasting_.back().get();
}

void Launcher::submit(const std::function<void(sycl::handler&)>& enqueue, const void* code) {
  chain_.device.attempt([&] {
    if (!code) return chain_.submit(enqueue);
    chain_.submit([&](sycl::handler& handler) {
      handler.use_kernel_bundle(*static_cast<const Code*>(code));
      enqueue(handler);
    });
  });
}

KernelLimits Launcher::limits(const sycl::kernel_id& kernel, bool is_solo) const {
  return chain_.device.attempt([&] { return chain_.device.limits(kernel, is_solo); });
}

void Launcher::fill(void* data, int byte, std::size_t bytes) {
  // NVIDIA can launch a kernel early only after another kernel.
  if (family_ == Family::kNvidia && bytes <= kMostFilledByKernel &&
      (reinterpret_cast<std::uintptr_t>(data) | bytes) % sizeof(u32) == 0) {
    return for_each(
        *this, "fill", bytes / sizeof(u32),
        [=, word = u8(byte) * 0x0101'0101u](Index i) { static_cast<u32*>(data)[i] = word; });
  }
  if (bytes) submit([&](sycl::handler& handler) { handler.memset(data, byte, bytes); });
}

void Launcher::poison(void* data, std::size_t bytes) {
  if (settings_.poisons && bytes)
    submit([&](sycl::handler& handler) { handler.memset(data, kPoison, bytes); });
}

void Launcher::transfer(void* to, const void* from, std::size_t bytes) {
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

void Launcher::transfer_and_wait(void* to, const void* from, std::size_t bytes) {
  transfer(to, from, bytes);
  wait(chain_);
}

// A kernel can be launched early, and so delivers a few bytes sooner than the driver's copy.
bool Launcher::download_by_kernel(void* to, const void* from, Index bytes) {
  if (family_ != Family::kNvidia || bytes > kMailboxBytes) return false;
  Device& device = chain_.device;
  const std::unique_lock lock(device.mailbox.mutex, std::try_to_lock);
  if (!lock) return false;
  u8*& mailbox = device.mailbox.data;
  if (!mailbox)
    mailbox = device.attempt([&] { return sycl::malloc_host<u8>(kMailboxBytes, device.context); });
  if (!mailbox) return false;
  for_each(*this, "download", bytes,
           [=](Index i) { mailbox[i] = static_cast<const u8*>(from)[i]; });
  wait(chain_);
  std::copy_n(mailbox, bytes, static_cast<u8*>(to));
  return true;
}

}  // namespace sa
