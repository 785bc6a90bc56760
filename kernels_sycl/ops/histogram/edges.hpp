// The bins' edges, as places in the order of the keys' own dtype.
#pragma once

#include "array/array.hpp"
#include "group/convert.hpp"
#include "group/exact.hpp"
#include "group/key_order.hpp"

namespace sa {

struct Edge {
  u64 image;
  bool is_after;  // it lies just after that image, and else just before

  SA_INLINE bool is_passed_by(u64 key) const { return key > image || (key == image && !is_after); }
};

class EdgeMaker {
 public:
  EdgeMaker(DType keys, Index bins)
      : keys_(keys), bins_(bins), order_({keys}), doubles_({kDouble}) {}

  // The last bin is closed.
  SA_INLINE Edge of(u64 bits, DType dtype, Index nth) const {
    const bool is_last = nth == bins_;
    if (dtype == keys_) return {order_(bits), is_last};
    const Exact edge = Exact::of(bits, dtype);
    if (keys_.is_integer() && keys_.bytes == 8 && dtype.is_float() && edge.exponent >= 53) {
      // NumPy rounds such integers to float64 before it compares.
      const Edge wide{doubles_(edge.truncated(kDouble).bits), is_last};
      const auto passes = [&](u64 image) {
        const Exact key = Exact::of(order_.usual_keys<u64>(image), keys_).rounded_as(kDouble);
        return wide.is_passed_by(doubles_(key.truncated(kDouble).bits));
      };
      return {first_where<u64>(0, kMax<u64>, passes), !passes(kMax<u64>)};
    }
    const Nearest near = edge.truncated(keys_);
    return {order_(near.bits), near.side == Side::kEqual ? is_last : near.side == Side::kAbove};
  }

  // Edge `nth` of np.histogram_bin_edges, with its roundings. It computes in float64 for a range
  // that is given, and in the keys' dtype for the one that is `found`.
  SA_INLINE Edge of_equal(double first, double last, const ImageRange* found, Index nth) const {
    const DType dtype = !keys_.is_float()             ? kDouble
                        : keys_.kind == Kind::kBfloat ? DType{Kind::kFloat, 4}
                                                      : keys_;
    const auto rounded = [&](double x) {
      return found ? RealPerRow{bits_as(dtype, x), nullptr, dtype}.at<double>(0) : x;
    };
    const auto value_of = [&](u64 image) {
      const u64 bits = order_.usual_keys<u64>(image) & (kMax<u64> >> (64 - 8 * keys_.bytes));
      return RealPerRow{bits, nullptr, keys_}.at<double>(0);
    };
    if (found) {
      const bool is_empty = found->low > found->high;
      first = is_empty ? 0 : value_of(found->low), last = is_empty ? 1 : value_of(found->high);
    }
    if (first == last) first = rounded(first - 0.5), last = rounded(last + 0.5);
    const double count = rounded(bins_), width = rounded(last - first), i = rounded(nth);
    const double step = rounded(width / count), share = double(nth) / bins_;
    // The fma keeps the product from being fused with the sum.
    const double way = __builtin_fma(step ? i : rounded(i / count), step ? step : width, 0);
    double edge = rounded(rounded(way) + first);
    // Where NumPy overflows.
    if (width > kMax<double> || count > kMax<double>)
      edge = 2 * (first / 2 + share * (last / 2 - first / 2));
    return of(bits_as(dtype, nth == bins_ ? last : std::min(edge, last)), dtype, nth);
  }

 private:
  static constexpr DType kDouble{Kind::kFloat, 8};

  DType keys_;
  Index bins_;
  KeyOrder<u64> order_;
  KeyOrder<u64> doubles_;
};

}  // namespace sa
