// How a group loads a tile or a span of global memory.
#pragma once

#include <sycl/sycl.hpp>

#include "core/types.hpp"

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

// One store instruction for each pack, likewise.
template <class Values>
SA_INLINE void store_aligned(void* data, Values values) {
  constexpr int kPacks = sizeof(Values) / kPackBytes;
  const auto packs = __builtin_bit_cast(std::array<Pack<u32>, kPacks>, values);
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
    PackWords* to = static_cast<PackWords*>(data) + i;
    const u32* words = packs[i].items;
#ifdef __NVPTX__
    asm volatile(
        "{ .reg .u64 at; cvta.to.global.u64 at, %4; st.global.v4.u32 [at], {%0, %1, %2, %3}; }" ::
            "r"(words[0]),
        "r"(words[1]), "r"(words[2]), "r"(words[3]), "l"(to)
        : "memory");
#else
    *to = PackWords{words[0], words[1], words[2], words[3]};
#endif
  }
}

// Lanes or a number, from global memory that is aligned to their size or to a pack.
template <class Values>
SA_INLINE Values load_aligned(const void* data) {
  if constexpr (sizeof(Values) < kPackBytes) {
    return *static_cast<const Values*>(data);
  } else {
    Pack<u32> packs[sizeof(Values) / kPackBytes];
#pragma unroll
    for (u32 i = 0; i < std::size(packs); ++i)
      packs[i] = load_pack(static_cast<const u32*>(data) + 4 * i);
    return __builtin_bit_cast(Values, packs);
  }
}

// What one item's loads may hold of its registers, of which NVIDIA's items have the most.
#ifdef __NVPTX__
inline constexpr int kBytesInFlight = 128;
#else
inline constexpr int kBytesInFlight = 64;
#endif

// For the CPU kernels: asks for `bytes` at any address, and does not wait for them. SYCL's own
// prefetch is a call there, across which no vector stays in its register.
SA_INLINE void prefetch([[maybe_unused]] const void* data, [[maybe_unused]] int bytes) {
#if defined(__SPIR__) && !defined(SA_ONEAPI_2024)
  const auto line = [&](int at) __attribute__((always_inline)) {
    asm volatile("prefetcht0 (%0)" ::"r"(reinterpret_cast<std::uintptr_t>(data) + at));
  };
#pragma unroll 4
  for (int at = 0; at < bytes; at += 64) line(at);
  line(bytes - 1);
#endif
}

// The same for one line of a GPU's global memory.
inline constexpr int kLineBytes = 128;
SA_INLINE void prefetch_line([[maybe_unused]] const void* data) {
#ifdef __NVPTX__
  asm volatile("prefetch.L2 [%0];" ::"l"(data));
#endif
}

// items[i] = read(i * step), or `padding` from `left` elements on.
template <class Item, int kItems, class Read>
SA_INLINE void load_padded(Item (&items)[kItems], int step, int left,
                           std::type_identity_t<Item> padding, Read read) {
#pragma unroll
  for (int i = 0; i < kItems; ++i) items[i] = i * step < left ? read(i * step) : padding;
}

// items[i] = data[i * step], or zero from `left` elements on.
template <class Item, int kItems, class T>
SA_INLINE void load_striped(Item (&items)[kItems], const T* data, int step, int left) {
  if ((kItems - 1) * step < left) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items[i] = data[i * step];
  } else {
    load_padded(items, step, left, 0, [&](int i) -> Item { return data[i]; });
  }
}

// One item loads `kCount` neighbours, in packs if they are aligned.
template <int kCount, class T>
SA_INLINE void load_blocked(T* items, const T* data) {
  if (reinterpret_cast<std::uintptr_t>(data) % kPackBytes == 0) {
#pragma unroll
    for (int first = 0; first < kCount; first += Pack<T>::kSize) {
      const Pack<T> pack = load_pack(data + first);
#pragma unroll
      for (int i = 0; i < Pack<T>::kSize; ++i) items[first + i] = pack.items[i];
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) items[i] = data[i];
  }
}

// The same from `first` on, which may lie before the data, but at the edge of a pack. It returns a
// bit for each that lies within the `count`; the others are zeros.
template <class Item, int kItems, class T>
SA_INLINE u32 load_within(Item (&items)[kItems], const T* data, int first, int count) {
  if (first >= 0 && first + kItems <= count) {
#pragma unroll
    for (int at = 0; at < kItems; at += Pack<T>::kSize) {
      const Pack<T> pack = load_pack(data + first + at);
#pragma unroll
      for (int i = 0; i < Pack<T>::kSize; ++i) items[at + i] = pack.items[i];
    }
    return kMax<u32> >> (32 - kItems);
  }
  u32 exist = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const bool exists = first + i >= 0 && first + i < count;
    items[i] = exists ? data[first + i] : 0;
    exist |= u32{exists} << i;
  }
  return exist;
}

// How many elements lie between the edge of a pack and `data`.
template <class T>
SA_INLINE int place_in_pack(const T* data) {
  return reinterpret_cast<std::uintptr_t>(data) % kPackBytes / sizeof(T);
}

// Each element takes a register once it is unpacked, and more than 32 of them spill on Intel's
// GPUs.
template <class T>
inline constexpr int kPacksInFlight = std::min(32 / Pack<T>::kSize, 4);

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

  // Each item calls `visit(first, loaded)`, where loaded[p] is pack `first + p * group.size()`, or
  // zeros if there is none. All items make as many calls.
  template <int kInFlight, class Group, class Visit>
  SA_INLINE void visit_packs(const Group& group, const T* data, Visit visit) const {
    const Count size = group.size();
    for (Count step = 0; step < packs; step += kInFlight * size) {
      const Count first = step + group.rank();
      const T* own = data + pack_position(first);
      const auto load = [&](int p) __attribute__((always_inline)) {
        return load_pack(own + p * size * Pack<T>::kSize);
      };
      Pack<T> loaded[kInFlight];
      // Only NVIDIA's registers have room for a second form without the tests.
      if (kBytesInFlight > 64 && step + kInFlight * size <= packs) {
#pragma unroll
        for (int p = 0; p < kInFlight; ++p) loaded[p] = load(p);
      } else {
#pragma unroll
        for (int p = 0; p < kInFlight; ++p)
          loaded[p] = first + p * size < packs ? load(p) : Pack<T>{};
      }
      [[clang::always_inline]] visit(first, loaded);
    }
  }

  Count head;
  Count packs;
  Count loose;
};

// The group calls `visit(data[i], i)` once for each i, with several wide loads in flight. `data`
// must be global memory.
template <class Group, class T, class Count, class Visit>
SA_INLINE void for_each_element(const Group& group, const T* data, Count count, Visit visit) {
  if constexpr (requires { std::integral_constant<int, Group::size()>{}; }) {
#pragma unroll 4
    for (Count i = 0; i < count; ++i) visit(data[i], i);
  } else {
    constexpr int kInFlight = kPacksInFlight<T>;
    const PackedSpan span(data, count);
    const Count size = group.size();
    span.template visit_packs<kInFlight>(group, data, [&](Count first, const Pack<T>* packs) {
#pragma unroll
      for (int p = 0; p < kInFlight; ++p) {
        const Count pack = first + p * size;
        if (pack >= span.packs) continue;
#pragma unroll
        for (int i = 0; i < Pack<T>::kSize; ++i) {
          visit(packs[p].items[i], span.pack_position(pack) + i);
        }
      }
    });
    for (Count i = group.rank(); i < span.loose; i += size) {
      visit(data[span.loose_position(i)], span.loose_position(i));
    }
  }
}

}  // namespace sa
