#include "runtime/pool.hpp"

#include <bit>
#include <string>
#include <vector>

#include "core/huge_pages.hpp"
#include "runtime/plugins.hpp"

namespace sa {
namespace {

constexpr std::size_t kCacheShare = 8;  // the cache keeps at most 1/8 of the device's memory

// Sizes come in few classes, so that a block serves calls of about the same size.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::clamp(std::bit_floor(bytes) / 8, Pool::kAlignment, kHugePage);
  return ceil_div(std::max<std::size_t>(bytes, 1), step) * step;
}

// Empty where the limit on one block is only advice, as on NVIDIA's and AMD's GPUs.
std::string way_past_block_limit(const sycl::device& device) {
  const sycl::backend backend = device.get_backend();
  const std::string relaxed = "set UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1";
  if (backend == sycl::backend::ext_oneapi_level_zero) return relaxed;
  if (backend != sycl::backend::opencl) return "";
  return device.is_cpu() ? "raise CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE"
                         : "use the level_zero device and " + relaxed;
}

}  // namespace

Pool::Pool(sycl::context context, sycl::device device)
    : context_(std::move(context)),
      device_(std::move(device)),
      device_bytes_(device_.get_info<sycl::info::device::global_mem_size>()),
      largest_block_(way_past_block_limit(device_).empty()
                         ? kMax<std::size_t>
                         : device_.get_info<sycl::info::device::max_mem_alloc_size>()) {
  usage_.cache_limit = device_bytes_ / kCacheShare;
}

Pool::Allocation Pool::take(std::size_t wanted, Usm usm, u64 chain) {
  const auto refuse = [&] {
    return MemoryError("cannot allocate ", wanted, " bytes on ",
                       device_.get_info<sycl::info::device::name>(), ", which has ", device_bytes_,
                       " in all");
  };
  if (wanted > (usm == Usm::kHost ? std::size_t{1} << 48 : device_bytes_)) throw refuse();
  std::size_t bytes;
  {
    const std::lock_guard lock(mutex_);
    if (takes_until_refusal_ > 0 && --takes_until_refusal_ == 0) throw refuse();
    const bool exact = usage_.cache_limit == 0 && wanted > 0;
    bytes = exact ? wanted : std::min(size_class(wanted), std::max(wanted, largest_block_));
    const auto stop = cache_.upper_bound({usm, exact ? bytes : bytes + bytes / 16});
    for (auto entry = cache_.lower_bound({usm, bytes}); entry != stop; ++entry) {
      if (entry->second.chain != chain && !is_finished(entry->second.last_use)) continue;
      const Allocation found = entry->second.allocation;
      cache_.erase(entry);
      usage_.cached -= found.bytes;
      count_in_use(found.bytes);
      return found;
    }
  }
  void* data = allocate(bytes, usm);
  if (!data && bytes > largest_block_) {
    throw MemoryError("cannot allocate ", wanted, " bytes on ",
                      device_.get_info<sycl::info::device::name>(), ", which allows ",
                      largest_block_, " in one block. To lift that limit, ",
                      way_past_block_limit(device_), ".");
  }
  if (!data) {
    empty();
    data = allocate(bytes, usm);
  }
  if (!data) throw refuse();
  const std::lock_guard lock(mutex_);
  count_in_use(bytes);
  return {data, bytes, usm};
}

void Pool::give(Allocation allocation, u64 chain, sycl::event last_use) {
  const std::lock_guard lock(mutex_);
  usage_.in_use -= allocation.bytes;
  usage_.cached += allocation.bytes;
  cache_.emplace(std::pair(allocation.usm, allocation.bytes),
                 Cached{allocation, chain, ++clock_, std::move(last_use)});
}

void Pool::trim() {
  std::vector<void*> idle;
  {
    const std::lock_guard lock(mutex_);
    if (usage_.cached <= usage_.cache_limit) return;
    std::map<u64, Cache::iterator> by_age;
    for (auto entry = cache_.begin(); entry != cache_.end(); ++entry) {
      by_age.emplace(entry->second.age, entry);
    }
    for (const auto& [age, entry] : by_age) {
      if (usage_.cached <= usage_.cache_limit) break;
      if (!is_finished(entry->second.last_use)) continue;
      usage_.cached -= entry->second.allocation.bytes;
      idle.push_back(entry->second.allocation.data);
      cache_.erase(entry);
    }
  }
  for (void* data : idle) sycl::free(data, context_);
}

void Pool::empty() {
  Cache dropped;
  {
    const std::lock_guard lock(mutex_);
    dropped.swap(cache_);
    usage_.cached = 0;
  }
  for (auto& [key, cached] : dropped) {
    wait_for(cached.last_use, device_);
    sycl::free(cached.allocation.data, context_);
  }
}

PoolUsage Pool::usage() {
  const std::lock_guard lock(mutex_);
  const PoolUsage usage = usage_;
  usage_.peak_in_use = usage_.in_use;
  return usage;
}

void Pool::limit(std::size_t capacity, std::size_t cache_limit) {
  const std::lock_guard lock(mutex_);
  capacity_ = capacity;
  usage_.cache_limit = cache_limit;
}

void Pool::refuse_later(int nth) {
  const std::lock_guard lock(mutex_);
  takes_until_refusal_ = nth;
}

void* Pool::allocate(std::size_t bytes, Usm usm) {
  {
    const std::lock_guard lock(mutex_);
    if (usage_.in_use + usage_.cached + bytes > capacity_) return nullptr;
  }
  const auto kind = usm == Usm::kDevice   ? sycl::usm::alloc::device
                    : usm == Usm::kShared ? sycl::usm::alloc::shared
                                          : sycl::usm::alloc::host;
  void* data = nullptr;
  take_driver_error();
  try {
    data = sycl::aligned_alloc(kAlignment, bytes, device_, context_, kind);
  } catch (const sycl::exception&) {
    // Some back ends throw where the standard says to return null.
  }
  if (data && device_.is_cpu()) ask_for_huge_pages(data, bytes);
  if (const std::string cause = data ? "" : take_driver_error(); !cause.empty())
    throw DeviceError("cannot use ", device_.get_info<sycl::info::device::name>(), ": ", cause);
  return data;
}

void Pool::count_in_use(std::size_t bytes) {
  usage_.in_use += bytes;
  usage_.peak_in_use = std::max(usage_.peak_in_use, usage_.in_use);
}

}  // namespace sa
