// SIMD within one work-item, since the CPU's compiler does not vectorise loops. A GPU's takes the
// lanes apart into registers. One lane is a plain number, so the same code serves both.
#pragma once

#include <utility>

#include "group/convert.hpp"

namespace sa {

template <class T, int N>
struct LanesOf {
  typedef T Type __attribute__((ext_vector_type(N)));
  typedef T Unaligned __attribute__((ext_vector_type(N), aligned(sizeof(T))));
};

template <class T>
struct LanesOf<T, 1> {
  using Type = T;
  using Unaligned = T;
};

template <class T, int N>
using Lanes = typename LanesOf<T, N>::Type;

template <class Values>
inline constexpr int kLanesIn = sizeof(Values) / sizeof(std::declval<Values>()[0]);
template <class Values>
  requires std::is_arithmetic_v<Values>
inline constexpr int kLanesIn<Values> = 1;

// As many lanes as `Values` has.
template <class T, class Values>
using Like = Lanes<T, kLanesIn<Values>>;

// What a CPU kernel takes at a time, whatever the instruction set: it sets the order of a sum.
inline constexpr int kVectorBytes = 32;

template <class To, class Values>
SA_INLINE Like<To, Values> convert_lanes(Values values) {
  if constexpr (kLanesIn<Values> == 1) {
    return static_cast<To>(values);
#ifdef SA_ONEAPI_2024
  } else if constexpr (std::is_floating_point_v<To> && sizeof(values[0]) == 8) {
    // In SSE code, that release's CPU driver gets the upper lanes of such integers wrong.
    Like<To, Values> converted;
    converted.lo = convert_lanes<To>(values.lo), converted.hi = convert_lanes<To>(values.hi);
    return converted;
#endif
  } else {
    return __builtin_convertvector(values, Like<To, Values>);
  }
}

template <class To, class Values>
SA_INLINE Like<To, Values> same_bits(Values values) {
  return __builtin_bit_cast(Like<To, Values>, values);
}

template <class To, int N, class From>
SA_INLINE Lanes<To, N> load_lanes(const From* data) {
  const Lanes<From, N> values = *reinterpret_cast<const LanesOf<From, N>::Unaligned*>(data);
  return convert_lanes<To>(values);
}

template <class To, class Values>
SA_INLINE void store_lanes(To* data, Values values) {
  using Unaligned = LanesOf<To, kLanesIn<Values>>::Unaligned;
  *reinterpret_cast<Unaligned*>(data) = convert_lanes<To>(values);
}

template <class Values>
SA_INLINE auto lane_of(Values values, int lane) {
  if constexpr (kLanesIn<Values> == 1) {
    return values;
  } else if constexpr (kLanesIn<Values> <= 4) {
    // An index that is not a constant would send a GPU's lanes to memory.
    constexpr int kHalf = kLanesIn<Values> / 2;
    return lane_of(lane & kHalf ? values.hi : values.lo, lane);
  } else {
    return values[lane];
  }
}

// Stores the first `count` lanes, of which there is at least one.
template <class To, class Values>
SA_INLINE void store_first(To* data, Values values, int count) {
  if (count == kLanesIn<Values>) return store_lanes(data, values);
#pragma unroll
  for (int i = 0; i < kLanesIn<Values> - 1; ++i) {
    if (i < count) data[i] = lane_of(values, i);
  }
}

template <class Make, int... kLane>
SA_INLINE auto make_lanes(Make make, std::integer_sequence<int, kLane...>) {
  [[clang::always_inline]] return Lanes<decltype(make(0)), sizeof...(kLane)>{make(kLane)...};
}

// Lane i is `make(i)`. A loop over the lanes would be left for the driver to unroll, and the CPU's
// can get such a loop wrong in unoptimised vector code.
template <int N, class Make>
SA_INLINE auto make_lanes(Make make) {
  return make_lanes(make, std::make_integer_sequence<int, N>());
}

template <class Values, class Map>
SA_INLINE auto map_lanes(Values values, Map map) {
  return make_lanes<kLanesIn<Values>>([&](int i) { return map(lane_of(values, i)); });
}

template <class T, int N>
SA_INLINE Lanes<T, N> count_lanes() {
  return make_lanes<N>([](int i) { return static_cast<T>(i); });
}

// Joins all lanes, half with half.
template <class Values, class Join>
SA_INLINE auto across_lanes(Values values, Join join) {
  if constexpr (kLanesIn<Values> == 1) {
    return values;
  } else {
    return across_lanes(join(values.lo, values.hi), join);
  }
}

// A NaN in `b` is passed over.
template <class Values>
SA_INLINE Values smaller(Values a, Values b) {
  return b < a ? b : a;
}

template <class Values>
SA_INLINE Values larger(Values a, Values b) {
  return b > a ? b : a;
}

template <class Values>
SA_INLINE auto least_of(Values values) {
  return across_lanes(values, [](auto a, auto b) { return smaller(a, b); });
}

template <class Values>
SA_INLINE auto greatest_of(Values values) {
  return across_lanes(values, [](auto a, auto b) { return larger(a, b); });
}

template <class Values>
SA_INLINE auto sum_of(Values values) {
  return across_lanes(values, [](auto a, auto b) { return a + b; });
}

template <class Values>
SA_INLINE auto any_bits(Values values) {
  return across_lanes(values, [](auto a, auto b) { return a | b; });
}

// A bit for each lane of a comparison's result, from bit `first` up, each in its own lane.
template <class Truths>
SA_INLINE Like<u32, Truths> lane_bits(Truths truths, int first) {
  using Bits = Like<u32, Truths>;
  const Bits own = Bits(1) << (count_lanes<u32, kLanesIn<Truths>>() + first);
  return convert_lanes<int>(truths) ? own : Bits(0);
}

// Floats of 16 bits, each in the low half of a lane of 32.
template <class Words>
SA_INLINE Like<float, Words> widen_lanes(Words bits, Kind kind) {
  if (kind == Kind::kBfloat) return same_bits<float>(bits << 16);
#if defined(__NVPTX__) || defined(__AMDGCN__)
  return map_lanes(bits, [](u32 half) { return half_to_float(half); });
#else
  const Words magnitude = bits & 0x7fff;
  const Words normal =
      (magnitude << 13) + (magnitude >= 0x7c00 ? Words(224u << 23) : Words(112u << 23));
  const auto tiny = convert_lanes<float>(convert_lanes<int>(magnitude)) * 0x1p-24f;
  const Words wide = magnitude < 0x400 ? same_bits<u32>(tiny) : normal;
  return same_bits<float>(wide | (bits & 0x8000) << 16);
#endif
}

}  // namespace sa
