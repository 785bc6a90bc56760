// Where a quantile lies among the sorted keys.
#pragma once

#include "group/team.hpp"
#include "ops/quantile/quantile.hpp"

namespace sa {

// The key of this rank, and the next one's weight in 64 binary places.
struct Position {
  u64 rank;
  u64 fraction;
};

// NumPy multiplies in float32 if the share is one, and else in float64. Whether the product is
// whole decides which keys count. This is that product in integers, for devices without float64.
class Share {
 public:
  SA_INLINE Share(RealPerRow shares, Index nth, Method method)
      : precision_(shares.dtype == DType{Kind::kFloat, 4} ? 24 : 53), method_(method) {
    const bool is_double = shares.dtype == DType{Kind::kFloat, 8};
    const int fraction = is_double ? 52 : 23;
    const u64 bits = !is_double    ? __builtin_bit_cast(u32, shares.at<float>(nth)) << 1 >> 1
                     : shares.data ? static_cast<const u64*>(shares.data)[nth] << 1 >> 1
                                   : shares.bits << 1 >> 1;
    const int exponent = bits >> fraction;
    digits_ = (bits & ((u64{1} << fraction) - 1)) | u64{exponent != 0} << fraction;
    places_ = (is_double ? 1075 : 150) - std::max(exponent, 1);
  }

  SA_INLINE Position among(u64 count) const {
    int dropped;
    u64 last = rounded(0, count - 1, dropped);
    last <<= dropped;
    const u64 product = rounded(sycl::mul_hi(last, digits_), last * digits_, dropped);
    const int places = places_ - dropped;
    const u64 rank = places <= 0 ? product << -places : places < 64 ? product >> places : 0;
    const u64 fraction = places <= 0 ? 0
                         : places < 64
                             ? product << 1 << (63 - places)
                             : std::max<u64>(product >> std::min(places - 64, 63), product != 0);
    if (rank >= std::min(last, count - 1)) return {count - 1, 0};
    switch (method_) {
      case Method::kLower:
        return {rank, 0};
      case Method::kHigher:
        return {rank + (fraction > 0), 0};
      case Method::kNearest:
        return {rank + (fraction > kHalf || (fraction == kHalf && rank % 2)), 0};
      case Method::kMidpoint:
        return {rank, fraction ? kHalf : 0};
      case Method::kLinear:
        break;
    }
    return {rank, fraction};
  }

 private:
  static constexpr u64 kHalf = u64{1} << 63;

  // A number of two words, without the low bits that are `dropped`. Ties go to even.
  SA_INLINE u64 rounded(u64 high, u64 low, int& dropped) const {
    dropped = std::max<int>((high ? 128 - sycl::clz(high) : 64 - sycl::clz(low)) - precision_, 0);
    if (!dropped) return low;
    const u64 kept = high << (64 - dropped) | low >> dropped;
    return kept + ((low << (64 - dropped) | (kept & 1)) > kHalf);
  }

  int precision_;
  u64 digits_;
  int places_;
  Method method_;
};

// The images of the two keys around a quantile.
struct Neighbours {
  u64 lower;
  u64 upper;
  u64 fraction;

  static constexpr Neighbours none() { return {1, 0, 0}; }
  SA_INLINE bool exist() const { return lower <= upper; }
};

}  // namespace sa
