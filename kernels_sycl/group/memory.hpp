// Wide loads and atomics.
#pragma once

#include <sycl/sycl.hpp>

#include "runtime/types.hpp"

namespace sa {

inline constexpr std::size_t kPackBytes = 16;
using PackWords = u32 __attribute__((ext_vector_type(4)));

template <class T>
struct alignas(kPackBytes) Pack {
  static constexpr int kSize = kPackBytes / sizeof(T);
  T items[kSize];
};

// One load instruction, whatever T is. `data` must be global memory, aligned to a pack.
template <class T>
SA_INLINE Pack<T> load_pack(const T* data) {
#ifdef __NVPTX__
  // LLVM would split the load wherever it can share the pieces with a scalar path.
  u32 x, y, z, w;
  asm volatile(
      "{ .reg .u64 at; cvta.to.global.u64 at, %4; ld.global.v4.u32 {%0, %1, %2, %3}, [at]; }"
      : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
      : "l"(data));
  return __builtin_bit_cast(Pack<T>, PackWords{x, y, z, w});
#else
  return __builtin_bit_cast(Pack<T>, *reinterpret_cast<const PackWords*>(data));
#endif
}

// Where slot `i` of an array in local memory lies. The gaps spread stretches of one length, which
// would otherwise start in the same bank.
constexpr u32 padded(u32 i) { return i + i / 32; }

// items[i] = data[i * step], or zero from `left` elements on.
template <class Item, int kItems, class T>
SA_INLINE void load_striped(Item (&items)[kItems], const T* data, int step, int left) {
  if ((kItems - 1) * step < left) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = data[i * step];
  } else {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = i * step < left ? data[i * step] : 0;
  }
}

// An array as loose elements, whole aligned packs, and loose elements again.
template <class T, class Count>
struct PackedSpan {
  SA_INLINE PackedSpan(const T* data, Count count) {
    const Count gap = -reinterpret_cast<std::uintptr_t>(data) % kPackBytes / sizeof(T);
    head = std::min(gap, count);
    packs = (count - head) / Pack<T>::kSize;
    loose = count - packs * Pack<T>::kSize;
  }

  SA_INLINE Count pack_position(Count pack) const { return head + pack * Pack<T>::kSize; }
  SA_INLINE Count loose_position(Count i) const {
    return i < head ? i : i + packs * Pack<T>::kSize;
  }

  Count head;
  Count packs;
  Count loose;
};

// The group calls `visit(data[i], i)` once for each i, with several wide loads in flight.
template <class Group, class T, class Count, class Visit>
SA_INLINE void for_each_element(const Group& group, const T* data, Count count, Visit visit) {
  if constexpr (requires { std::integral_constant<int, Group::size()>{}; }) {
#pragma unroll 4
    for (Count i = 0; i < count; ++i) visit(data[i], i);
  } else {
    constexpr int kInFlight = 4;
    const PackedSpan span(data, count);
    const Count size = group.size();
    for (Count first = group.rank(); first < span.packs; first += kInFlight * size) {
      Pack<T> packs[kInFlight];
#pragma unroll
      for (int p = 0; p < kInFlight; ++p) {
        const Count pack = first + p * size;
        if (pack < span.packs) packs[p] = load_pack(data + span.pack_position(pack));
      }
#pragma unroll
      for (int p = 0; p < kInFlight; ++p) {
        const Count pack = first + p * size;
        if (pack >= span.packs) continue;
#pragma unroll
        for (int i = 0; i < Pack<T>::kSize; ++i) {
          visit(packs[p].items[i], span.pack_position(pack) + i);
        }
      }
    }
    for (Count i = group.rank(); i < span.loose; i += size) {
      visit(data[span.loose_position(i)], span.loose_position(i));
    }
  }
}

template <class T>
using LocalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::work_group,
                                     sycl::access::address_space::local_space>;
template <class T>
using GlobalAtomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                      sycl::access::address_space::global_space>;

}  // namespace sa
