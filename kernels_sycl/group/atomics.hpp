#pragma once

#include <sycl/sycl.hpp>

#include "core/types.hpp"

namespace sa {

template <class T>
using LocalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::work_group,
                                     sycl::access::address_space::local_space>;
template <class T>
using GlobalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                      sycl::access::address_space::global_space>;

// Adds to a total that is read only after a barrier. Atomics of 64 bits are slow or missing, and
// most amounts have only a low half.
template <template <class> class Atomic>
SA_INLINE void add_in_halves(u64& total, u64 amount) {
  u32* halves = reinterpret_cast<u32*>(&total);
  const u32 low = amount;
  const u32 high = (amount >> 32) + (Atomic<u32>(halves[0]).fetch_add(low) > ~low);
  if (high) Atomic<u32>(halves[1]).fetch_add(high);
}

}  // namespace sa
