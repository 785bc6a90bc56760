// min, max, argmin and argmax, each as the least of some unsigned codes. They need no
// floating-point unit.
#include "group/key_order.hpp"
#include "reducer/kernels.hpp"

namespace sa {
namespace {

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

// The best image, and its position. It also finds an extreme time under skipna: the times, NaT and
// the identity are one too many for a single word.
template <class Image>
struct ArgExtreme : OperatorOn<Image, 2> {
  static constexpr Fields<Image, 2> kIdentity{kMax<Image>, kMax<Image>};

  explicit ArgExtreme(const Reduction& reduction)
      : OperatorOn<Image, 2>(reduction),
        gives_time(selects(reduction.op)),
        largest(reduction.op == Operator::kArgMax || reduction.op == Operator::kMax),
        order({reduction.dtype, largest, !gives_time}),
        origins(reduction.gather.is_trusted && !gives_time ? reduction.gather.indices : Indices{}) {
    this->is_native &= !origins.data;
  }

  template <class Images>
  SA_INLINE Fields<Images, 2> lift(Images words, DType, Images positions) const {
    return {order(words), positions};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    if constexpr (sizeof(Values) == 2 * sizeof(u32))
      return choose(comes_first(a.at[0], a.at[1], b.at[0], b.at[1]), a, b);
    return choose((a.at[0] < b.at[0]) | ((a.at[0] == b.at[0]) & (a.at[1] < b.at[1])), a, b);
  }

  SA_INLINE auto finished(const auto& values, Range range) const {
    const auto positions = values.at[1];
    if constexpr (sizeof(Image) == 8) {
      if (gives_time) {
        const decltype(positions) empty(extreme_bits({Kind::kTime, 8}, !largest));
        return positions == kMax<Image> ? empty : order.template usual_keys<u64>(values.at[0]);
      }
    }
    return positions == kMax<Image> ? positions : positions - Image(origins.data ? 0 : range.begin);
  }

  SA_INLINE u64 stored(Image position) const {
    return position == kMax<Image> ? -1 : origins.data ? origins[position] : Index(position);
  }

  bool gives_time;
  bool largest;
  KeyOrder<Image> order;
  Indices origins;
};

}  // namespace

std::unique_ptr<Reducer> extreme_reducer(const Reduction& reduction, Index elements) {
  if (finds_index(reduction.op) || (nans_lose(reduction) && reduction.dtype.kind == Kind::kTime)) {
    return reduction.dtype.bytes == 8 || elements >= kMax<u32>
               ? make_reducer<ArgExtreme<u64>>(reduction)
               : make_reducer<ArgExtreme<u32>>(reduction);
  }
  return reduction.result_dtype.bytes == 8 ? make_reducer<Extreme<u64>>(reduction)
                                           : make_reducer<Extreme<u32>>(reduction);
}

}  // namespace sa
