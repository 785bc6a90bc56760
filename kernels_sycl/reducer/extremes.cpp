// min, max, argmin and argmax, each as the least of some unsigned codes. They need no
// floating-point unit.
#include "group/key_order.hpp"
#include "reducer/extreme.hpp"
#include "reducer/kernels.hpp"

namespace sa {
namespace {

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
