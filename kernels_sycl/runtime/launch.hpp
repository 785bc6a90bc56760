// How an algorithm sizes its work-groups and launches its kernels.
#pragma once

#include <bit>
#include <cstdio>

#include "group/team.hpp"
#include "runtime/launcher.hpp"

namespace sa {

struct Launch {
  Index groups;
  int group_size;
  Index first_id = 0;  // of its groups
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

template <class Kernel>
concept UsesLocalMemory =
    requires(const Kernel& kernel, LocalMemory& memory) { kernel.lay_out(memory); };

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
#ifdef __NVPTX__
    asm volatile("// sycl_algos: start" ::: "memory");  // see build_support/fat_binary.py
#endif
    LocalMemory memory(item.get_local_range(0), Group::sub_group_width(item),
                       reinterpret_cast<std::byte*>(
                           local.template get_multi_ptr<sycl::access::decorated::no>().get()));
    const Group group(item, first_group, groups, Group::reserve(memory));
    if constexpr (UsesLocalMemory<Kernel>) {
      [[clang::always_inline]] kernel(group, kernel.lay_out(memory));
    } else {
      [[clang::always_inline]] kernel(group);
    }
  }
};

// Only a CPU runs solos, so no other target compiles them.
#if defined(__NVPTX__) || defined(__AMDGCN__) || defined(SA_WITHOUT_CPU)
inline constexpr bool kHasSolos = false;
#else
inline constexpr bool kHasSolos = true;
#endif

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

template <class Group, class Kernel>
KernelLimits limits_of(const Launcher& launcher) {
  static const sycl::kernel_id& id =
      *new sycl::kernel_id(sycl::get_kernel_id<EntryFor<Group, Kernel>>());
  return launcher.limits(id, std::is_same_v<Group, Solo>);
}

// What a kernel's own parts may take of a group's local memory. If they take all of it, a team has
// at most 32 sub-groups.
inline std::size_t free_local_bytes(const Launcher& launcher) {
  return launcher.device().local_bytes - bytes_taken(Team::reserve);
}

// The largest team of at most `wanted` items that the compiled kernel, the user and local memory
// allow. A team is a power of two of whole sub-groups. `lay_out` is the kernel's.
template <class Kernel, class LayOut>
int team_size(const Launcher& launcher, Index wanted, LayOut lay_out) {
  const KernelLimits kernel = limits_of<Team, Kernel>(launcher);
  const int width = kernel.sub_group_width;
  const auto fits = [&](int size) {
    LocalMemory memory(size, width);
    Team::reserve(memory);
    lay_out(memory);
    return memory.bytes() <= launcher.device().local_bytes;
  };
  const int most = std::min(kernel.group_size, launcher.settings().max_group_size);
  int size = std::bit_floor<u32>(std::min<Index>(std::max<Index>(wanted, width), most));
  while (size >= width && !fits(size)) size /= 2;
  if (size < width || width > SubGroup::kWidest) {
    throw DeviceError(launcher.device().name,
                      " cannot hold a work-group of the GPU kernels (sub-group ", width, ")",
                      launcher.settings().family ? ". Unset SYCL_ALGOS_KERNELS." : "");
  }
  return size;
}

// For a kernel without local memory, or whose `lay_out` is static.
template <class Kernel>
int team_size(const Launcher& launcher, Index wanted) {
  return team_size<Kernel>(launcher, wanted, [](LocalMemory& memory) {
    if constexpr (UsesLocalMemory<Kernel>) Kernel::lay_out(memory);
  });
}

template <class Kernel>
int team_size(const Launcher& launcher, const Kernel& kernel, Index wanted) {
  return team_size<Kernel>(launcher, wanted, [&](LocalMemory& memory) { kernel.lay_out(memory); });
}

template <class Group, class Kernel>
  requires(std::is_same_v<Group, Solo> && !kHasSolos)
void launch(Launcher&, const char*, Launch, const Kernel&) {}

template <class Group, class Kernel>
void launch(Launcher& launcher, const char* name, Launch launch, const Kernel& kernel) {
  if (launch.groups == 0) return;
  const KernelLimits limits = limits_of<Group, Kernel>(launcher);
  LocalMemory memory(launch.group_size, limits.sub_group_width);
  Group::reserve(memory);
  if constexpr (UsesLocalMemory<Kernel>) kernel.lay_out(memory);
  if (launcher.settings().log_launches) {
    std::fprintf(stderr,
                 "sycl_algos: launch %s groups=%ld group_size=%d kernel_limit=%d local_bytes=%zu "
                 "sub_group=%d\n",
                 name, launch.groups, launch.group_size, limits.group_size, memory.bytes(),
                 limits.sub_group_width);
  }
  const std::size_t packs = std::max<std::size_t>(memory.bytes() / kPackBytes, 1);
  const std::size_t size = launch.group_size;
  // Some back ends count a launch's work-items in 32 bits.
  const Index most_groups = (Index{1} << 30) / size;
  for (Index first = 0; first < launch.groups; first += most_groups) {
    const std::size_t groups = std::min(most_groups, launch.groups - first);
    const auto enqueue = [&](sycl::handler& handler) {
      handler.parallel_for(sycl::nd_range<1>(groups * size, size),
                           EntryFor<Group, Kernel>{Entry<Group, Kernel>{
                               kernel, {packs, handler}, launch.first_id + first, launch.groups}});
    };
    launcher.submit(std::ref(enqueue), limits.code);
  }
}

// For a kernel that is written for any group: teams in the GPU family, else single items.
template <class Kernel>
void launch_either(Launcher& launcher, const char* name, Index groups, int wanted_size,
                   const Kernel& kernel) {
  if (launcher.gpu_kernels()) {
    launch<Team>(launcher, name, {groups, team_size<Kernel>(launcher, wanted_size)}, kernel);
  } else {
    launch<Solo>(launcher, name, {groups, 1}, kernel);
  }
}

struct WorkerTuning : Tuning {
  Index group_size = family == Family::kCpu ? 1 : tuned("workers.group_size", 256, kGroupSize);
  // An item takes several steps only once there are so many groups, and then no more than so many.
  Index groups_per_unit = tuned("workers.groups_per_unit", 16, 64, kPerUnit);
  Index most_steps = tuned("workers.most_steps", kMax<int>, 8, kThreshold);
  // Of one group. Few steps are spread over the compute units.
  Index fewest_steps = tuned("workers.fewest_steps", 1, 32, {1, 1024});
};

// For a kernel whose items share nothing.
template <class Kernel>
int workers_size(const Launcher& launcher, int wanted) {
  return std::min({wanted, limits_of<Workers, Kernel>(launcher).group_size,
                   launcher.settings().max_group_size});
}

template <class Kernel>
void launch_workers(Launcher& launcher, const char* name, Index groups, const Kernel& kernel) {
  if (groups == 0 || !launcher.gpu_kernels())
    return launch<Solo>(launcher, name, {groups, 1}, kernel);
  const int size = workers_size<Kernel>(launcher, launcher.tuning<WorkerTuning>().group_size);
  launch<Workers>(launcher, name, {groups, size}, kernel);
}

// How many of `count` independent steps one group of workers should take.
inline Index worker_block(const Launcher& launcher, Index count) {
  const auto tuning = launcher.tuning<WorkerTuning>();
  const Index items = tuning.groups_per_unit * tuning.group_size * launcher.compute_units();
  if (const Index share = count / launcher.compute_units(); share < tuning.group_size)
    return std::max<Index>(std::bit_floor<u64>(share), tuning.fewest_steps);
  return tuning.group_size * std::clamp<Index>(ceil_div(count, items), 1, tuning.most_steps);
}

// Calls `step(i)` on the device for every i below `count`, in no order, unless it `is_idle()`.
template <class Step>
void for_each(Launcher& launcher, const char* name, Index count, Step step) {
  const Index block = worker_block(launcher, count);
  launch_workers(launcher, name, ceil_div(count, block), [=](auto& workers) {
    if constexpr (requires { step.is_idle(); }) {
      if (step.is_idle()) return;
    }
    const Range mine = block_of(workers.id(), block, count);
    for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size()) step(i);
  });
}

}  // namespace sa
