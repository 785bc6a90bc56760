#include "runtime/lane.hpp"

#include "runtime/stream.hpp"

namespace sa {
namespace {

template <class Body>
void translating_errors(const Device& device, Body body) {
  try {
    body();
  } catch (const sycl::exception& error) {
    if (error.code() == sycl::errc::memory_allocation) throw OutOfMemory(error.what());
    throw DeviceError(
        "work on " + device.name + " failed: " + error.what() +
        ". Run `python -m sycl_algos doctor`; SYCL_ALGOS_LOG=launch names the kernel.");
  }
}

}  // namespace

Block::Block(std::shared_ptr<Lane> lane, std::size_t bytes, Usm usm) : lane_(std::move(lane)) {
  translating_errors(lane_->device, [&] {
    const Pool::Allocation allocation = lane_->device.pool.take(bytes, usm, lane_->id);
    data_ = allocation.data;
    capacity_ = allocation.bytes;
    usm_ = usm;
  });
}

Block& Block::operator=(Block&& other) noexcept {
  std::swap(lane_, other.lane_);
  std::swap(data_, other.data_);
  std::swap(capacity_, other.capacity_);
  std::swap(usm_, other.usm_);
  return *this;
}

Block::~Block() {
  if (data_) lane_->device.pool.give({data_, capacity_, usm_}, lane_->id, lane_->last_event());
}

std::shared_ptr<Lane> open_lane(const void* queue) {
  return std::make_shared<Lane>(*static_cast<const sycl::queue*>(queue));
}

void order_after(Lane& lane, const void* event) {
  const auto& foreign = *static_cast<const sycl::event*>(event);
  const std::lock_guard lock(lane.events_mutex);
  if (std::ranges::find(lane.awaited, foreign) == lane.awaited.end()) {
    lane.awaited.push_back(foreign);
  }
}

void with_last_event(Lane& lane, const std::function<void(void*)>& use) {
  sycl::event last = lane.last_event();
  use(&last);
}

void run(const std::shared_ptr<Lane>& lane, const Settings& settings,
         const std::function<void(Stream&)>& submit) {
  if (lane->device.miscompiles_gpu_kernels &&
      settings.family.value_or(Family::kCpu) != Family::kCpu) {
    throw DeviceError(
        "the CPU driver of oneAPI 2024 miscompiles the GPU kernels. Unset SYCL_ALGOS_KERNELS.");
  }
  const std::lock_guard lock(lane->run_mutex);
  translating_errors(lane->device, [&] {
    Stream stream(lane, settings);
    submit(stream);
    lane->device.pool.trim();
  });
}

void transfer(Stream& stream, void* to, const void* from, std::size_t bytes) {
  stream.transfer(to, from, bytes);
}

void wait(Lane& lane) {
  translating_errors(lane.device, [&] { lane.last_event().wait_and_throw(); });
}

PoolUsage pool_usage(Lane& lane) { return lane.device.pool.usage(); }

void limit_pool(Lane& lane, std::size_t capacity, std::size_t cache_limit) {
  lane.device.pool.limit(capacity, cache_limit);
}

void refuse_allocation(Lane& lane, int nth) { lane.device.pool.refuse_later(nth); }

void empty_pools() {
  for (Device* device : Device::all()) {
    translating_errors(*device, [&] { device->pool.empty(); });
  }
}

void Stream::log_launch(const char* name, const Launch& launch, const KernelLimits& limits) const {
  std::fprintf(stderr,
               "sycl_algos: launch %s groups=%lld group_size=%d kernel_limit=%d local_bytes=%zu "
               "sub_group=%d\n",
               name, static_cast<long long>(launch.groups), launch.group_size, limits.group_size,
               launch.local_bytes, limits.sub_group_width);
}

}  // namespace sa
