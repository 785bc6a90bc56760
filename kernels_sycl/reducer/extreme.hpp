// min and max, as the least of some unsigned codes.
#pragma once

#include "core/order.hpp"
#include "reducer/value.hpp"

namespace sa {

// The code can be turned back into the value's exact bits. It orders the numbers, with the NaNs of
// both signs rotated to the bottom so that they win, or to the top so that they lose.
template <class Code>
struct Extreme : OperatorOn<Code, 1> {
  static constexpr Fields<Code, 1> kIdentity{kMax<Code>};

  explicit Extreme(const Reduction& reduction)
      : OperatorOn<Code, 1>(reduction), spare(reduction.empty_is_zero) {
    const DType dtype = reduction.result_dtype;
    const bool largest = reduction.op == Operator::kMax;
    sign = Code{1} << (8 * dtype.bytes - 1);
    ones = sign | (sign - 1);
    flip = (largest ? ones : 0) ^ (dtype.kind == Kind::kSigned || dtype.has_nan() ? sign : 0);
    empty = reduction.empty_is_zero ? 0 : extreme_bits(dtype, !largest);
    if (dtype.is_float()) {
      magnitude = sign - 1;
      rotation = magnitude - infinity_bits(dtype);
      if (nans_lose(reduction)) rotation = -rotation, highest = kMax<Code> - 1;
    } else if (dtype.kind == Kind::kTime) {
      rotation = largest;
    }
  }

  template <class Codes>
  SA_INLINE Codes unfolded(Codes bits) const {
    return bits >= sign ? bits ^ magnitude : bits;
  }

  template <class Codes>
  SA_INLINE Fields<Codes, 1> lift(Codes words, DType dtype, Codes) const {
    if (dtype.kind == Kind::kBool) words = smaller(words, Codes(1));
    const Codes codes = ((unfolded(words) ^ flip) + rotation) & ones;
    return {smaller(smaller(codes, Codes(highest)), codes - spare)};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    return {smaller(a.at[0], b.at[0])};
  }

  template <class Codes>
  SA_INLINE Codes finished(const Fields<Codes, 1>& values, Range) const {
    const Codes codes = values.at[0];
    return codes == kMax<Code> ? Codes(empty)
                               : unfolded(((codes + spare - rotation) ^ flip) & ones);
  }

  Code spare;  // 1 merges two NaNs, so that the worst number differs from the identity
  Code highest = kMax<Code>;  // one less does the same for NaNs that lose
  Code sign;
  Code ones;
  Code flip;
  Code magnitude = 0;
  Code rotation = 0;
  Code empty;
};

}  // namespace sa
