// How an algorithm gets scratch, sizes its work-groups and launches its kernels.
#pragma once

#include <bit>
#include <vector>

#include "group/team.hpp"
#include "runtime/lane_state.hpp"

namespace sa {

struct Launch {
  Index groups;
  int group_size;
  std::size_t local_bytes = 0;  // what the kernel takes from its group
  Index first_id = 0;           // of its groups
};

// A kernel may declare kMaxGroupSize and kResidentGroups, to have the compiler fit that many groups
// of that size in a compute unit's registers. Only NVIDIA's compiler is told: launch bounds have
// made HIP kernels silently not run.
template <class Kernel>
struct Residency {
  static constexpr int kSize = 1024;
  static constexpr int kGroups = 1;
};

template <class Kernel>
  requires requires { Kernel::kResidentGroups; }
struct Residency<Kernel> {
  static constexpr int kSize = Kernel::kMaxGroupSize;
  static constexpr int kGroups = Kernel::kResidentGroups;
};

template <class Group, class Kernel>
struct Entry {
  Kernel kernel;
  sycl::local_accessor<Pack<u32>> local;
  Index first_group;
  Index groups;

#ifdef __NVPTX__
  [[intel::max_work_group_size(1, 1, Residency<Kernel>::kSize),
    intel::min_work_groups_per_cu(Residency<Kernel>::kGroups)]]
#endif
  __attribute__((always_inline)) void operator()(sycl::nd_item<1> item) const {
    Group group(item, first_group, groups,
                reinterpret_cast<std::byte*>(
                    local.template get_multi_ptr<sycl::access::decorated::no>().get()));
    [[clang::always_inline]] kernel(group);
  }
};

// Without this size the CPU's compiler also builds a vector form, which nothing would run.
template <class Kernel>
struct SoloEntry : Entry<Solo, Kernel> {
#ifdef __SPIR__
  [[sycl::reqd_work_group_size(1)]]
#endif
  void operator()(sycl::nd_item<1> item) const {
    Entry<Solo, Kernel>::operator()(item);
  }
};

template <class Group, class Kernel>
using EntryFor =
    std::conditional_t<std::is_same_v<Group, Solo>, SoloEntry<Kernel>, Entry<Group, Kernel>>;

// One call's sole use of a lane. Whatever it submits runs in order.
class Stream {
 public:
  Stream(const std::shared_ptr<Lane>& lane, const Settings& settings)
      : lane_(lane), settings_(settings) {}

  bool gpu_kernels() const { return family() != Family::kCpu; }
  bool groups_may_wait() const { return family() == Family::kNvidia; }
  int compute_units() const { return device().compute_units; }
  // What a kernel may take of a group's local memory.
  std::size_t local_bytes() const { return device().local_bytes - Team::kReservedBytes; }

  // Uninitialised memory that lasts until the work of this stream is done.
  template <class T>
  T* scratch(Index count) {
    return static_cast<T*>(scratch_.emplace_back(lane_, count * sizeof(T), Usm::kDevice).data());
  }

  // Memory for a result whose size the caller could not know.
  Block result(Index bytes, Usm usm) { return Block(lane_, bytes, usm); }

  void transfer(void* to, const void* from, std::size_t bytes) {
    if (bytes) lane_->submit([&](sycl::handler& handler) { handler.memcpy(to, from, bytes); });
  }

  // Waits.
  template <class T>
  std::vector<T> download(const T* data, Index count) {
    std::vector<T> host(count);
    transfer(host.data(), data, count * sizeof(T));
    lane_->last_event().wait_and_throw();
    return host;
  }

  template <class Group, class Kernel>
  KernelLimits limits() const {
    static const sycl::kernel_id& id =
        *new sycl::kernel_id(sycl::get_kernel_id<EntryFor<Group, Kernel>>());
    return device().limits(id);
  }

  // The largest team of at most `wanted` items that the compiled kernel, the user and local memory
  // allow. `local_bytes(size, sub_group_width)` is what a team takes. A team is a power of two of
  // whole sub-groups, at least one and no more than a sub-group has lanes.
  template <class Kernel, class LocalBytes>
  int team_size(Index wanted, LocalBytes local_bytes) const {
    const KernelLimits kernel = limits<Team, Kernel>();
    const int width = kernel.sub_group_width;
    const int most = std::min({kernel.group_size, settings_.max_group_size, width * width});
    int size = std::bit_floor<u32>(std::min<Index>(std::max<Index>(wanted, width), most));
    while (size >= width && local_bytes(size, width) > this->local_bytes()) size /= 2;
    if (size < width || width > SubGroup::kWidest) {
      throw DeviceError(device().name + " cannot hold a work-group of the GPU kernels (sub-group " +
                        std::to_string(width) + "). Set SYCL_ALGOS_KERNELS=cpu.");
    }
    return size;
  }

  template <class Kernel>
  int team_size(Index wanted) const {
    return team_size<Kernel>(wanted, [](int, int) { return std::size_t{0}; });
  }

  template <class Group, class Kernel>
  void launch(const char* name, Launch launch, const Kernel& kernel) {
    if (launch.groups == 0) return;
    launch.local_bytes += Group::kReservedBytes;
    const KernelLimits allowed = limits<Group, Kernel>();
    if (settings_.log_launches) log_launch(name, launch, allowed);
    const std::size_t packs = ceil_div(std::max<std::size_t>(launch.local_bytes, 1), kPackBytes);
    const std::size_t size = launch.group_size;
    // Some back ends count a launch's work-items in 32 bits.
    const Index most_groups = (Index{1} << 30) / size;
    for (Index first = 0; first < launch.groups; first += most_groups) {
      const std::size_t groups = std::min(most_groups, launch.groups - first);
      lane_->submit([&](sycl::handler& handler) {
        handler.parallel_for(
            sycl::nd_range<1>(groups * size, size),
            EntryFor<Group, Kernel>{Entry<Group, Kernel>{
                kernel, {packs, handler}, launch.first_id + first, launch.groups}});
      });
    }
  }

  // For a kernel that is written for any group: teams in the GPU family, else single items.
  template <class Kernel>
  void launch_either(const char* name, Index groups, int wanted_size, const Kernel& kernel) {
    if (gpu_kernels()) {
      launch<Team>(name, {groups, team_size<Kernel>(wanted_size)}, kernel);
    } else {
      launch<Solo>(name, {groups, 1}, kernel);
    }
  }

  // For a kernel whose items share nothing.
  template <class Kernel>
  void launch_workers(const char* name, Index groups, const Kernel& kernel) {
    if (groups == 0 || !gpu_kernels()) return launch<Solo>(name, {groups, 1}, kernel);
    const int size =
        std::min({kWorkers, limits<Workers, Kernel>().group_size, settings_.max_group_size});
    launch<Workers>(name, {groups, size}, kernel);
  }

  // How many of `count` independent steps one group of workers should take.
  Index worker_block(Index count) const {
    if (!gpu_kernels()) return std::max<Index>(ceil_div<Index>(count, 16 * compute_units()), 1);
    return kWorkers * std::clamp<Index>(count / (64 * kWorkers * compute_units()), 1, 8);
  }

  // Calls `step(i)` on the device for every i below `count`, in no order.
  template <class Step>
  void for_each(const char* name, Index count, Step step) {
    const Index block = worker_block(count);
    launch_workers(name, ceil_div(count, block), [=](auto& workers) {
      const Range mine = block_of(workers.id(), block, count);
      for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size()) step(i);
    });
  }

  // Zeroed scratch, for counters and flags.
  template <class T>
  T* zeros(Index count) {
    T* data = scratch<T>(count);
    lane_->submit([&](sycl::handler& handler) { handler.memset(data, 0, count * sizeof(T)); });
    return data;
  }

 private:
  static constexpr int kWorkers = 256;

  Family family() const { return settings_.family.value_or(device().family); }
  Device& device() const { return lane_->device; }
  void log_launch(const char* name, const Launch& launch, const KernelLimits& limits) const;

  const std::shared_ptr<Lane>& lane_;
  const Settings settings_;
  std::vector<Block> scratch_;
};

}  // namespace sa
