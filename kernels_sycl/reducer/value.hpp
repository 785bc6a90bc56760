// What an operator is. It works on any number of lanes at once, and is commutative, so the kernels
// may share out the elements as suits them.
//
//   kIdentity                     the Value of no elements
//   lift(words, dtype, positions) the Values of single elements, given their bits
//   operator()(a, b)              the Value of both
//   finished(value, range)        the result of a segment, as a Number
//   stored(number)                its bits in the results; they are its own if `is_native`
#pragma once

#include "group/lanes.hpp"
#include "reducer/reducer.hpp"

namespace sa {

template <class T, int kCount>
struct Fields {
  T at[kCount];
};

template <class T, int kCount, class Map>
SA_INLINE auto map_fields(const Fields<T, kCount>& fields, Map map) {
  Fields<decltype(map(fields.at[0], 0)), kCount> mapped;
#pragma unroll
  for (int i = 0; i < kCount; ++i) [[clang::always_inline]]
    mapped.at[i] = map(fields.at[i], i);
  return mapped;
}

// `a` in the lanes where `truths` hold, and `b` in the others.
template <class Truths, class Values>
SA_INLINE Values choose(Truths truths, const Values& a, const Values& b) {
  return map_fields(a, [&](auto field, int i) { return truths ? field : b.at[i]; });
}

template <class Values>
SA_INLINE auto value_in(const Values& values, int lane) {
  return map_fields(values, [&](auto field, int) { return lane_of(field, lane); });
}

template <class NumberType, int kFieldCount>
struct OperatorOn {
  using Number = NumberType;
  using Word = std::conditional_t<sizeof(Number) == 8, u64, u32>;  // holds an element's bits
  using Value = Fields<Number, kFieldCount>;
  template <int N>
  using Of = Fields<Lanes<Number, N>, kFieldCount>;

  static constexpr bool kIsPlain = kFieldCount == 1;  // its Value is like an element
  static constexpr bool kWeighs = false;
  static constexpr bool kIsCommon =
      sizeof(Value) <= 8 && sizeof(Number) == 4;  // enough to get lean kernels

  explicit OperatorOn(const Reduction& reduction)
      : result_dtype(reduction.result_dtype), is_native(result_dtype.bytes == sizeof(Number)) {}

  SA_INLINE u64 stored(Number number) const { return bits_as(result_dtype, number); }

  DType result_dtype;
  bool is_native;
};

template <class Op, int N>
SA_INLINE auto identity_of() {
  constexpr typename Op::Value kIdentity = Op::kIdentity;
  return map_fields(kIdentity, [](auto field, int) { return Lanes<decltype(field), N>(field); });
}

template <class Op, class T, int kCount>
SA_INLINE typename Op::Value join_lanes(const Op& op, const Fields<T, kCount>& values) {
  if constexpr (kLanesIn<T> == 1) {
    return values;
  } else {
    return join_lanes(op, op(map_fields(values, [](T field, int) { return field.lo; }),
                             map_fields(values, [](T field, int) { return field.hi; })));
  }
}

// Elements of a dtype that is no wider than Number. An integer Number reads only integers.
template <class Number, class Words>
SA_INLINE Like<Number, Words> numbers_from(Words words, DType dtype) {
  constexpr bool kIsReal = std::is_floating_point_v<Number>;
  if (dtype.bytes == sizeof(Number) && (!kIsReal || dtype.kind == Kind::kFloat))
    return same_bits<Number>(words);
  if constexpr (kIsReal) {
    if (dtype.is_float()) {
      const auto low = convert_lanes<u32>(words);
      const bool is_single = sizeof(Number) == 8 && dtype.bytes == 4;
      return convert_lanes<Number>(is_single ? same_bits<float>(low)
                                             : widen_lanes(low, dtype.kind));
    }
  }
  if (dtype.kind != Kind::kSigned)
    return convert_lanes<Number>(dtype.kind == Kind::kBool ? smaller(words, Words(1)) : words);
  using Signed = std::conditional_t<sizeof(Number) == 8, Index, int>;
  const int spare = 8 * (sizeof(Number) - dtype.bytes);
  return convert_lanes<Number>(same_bits<Signed>(words << spare) >> spare);
}

// With skipna, an extreme is NaN only if there is nothing else. So its NaNs lose, and are not
// skipped.
inline bool nans_lose(const Reduction& reduction) {
  return reduction.skipna && reduction.dtype.has_nan() && selects(reduction.op) &&
         is_plain(reduction.op) && !reduction.combines;
}

inline bool may_skip(const Reduction& reduction) {
  return reduction.skipna || (reduction.gather.indices.data && !reduction.gather.is_trusted);
}

}  // namespace sa
