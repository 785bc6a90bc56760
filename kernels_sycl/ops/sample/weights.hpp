// From logits to weights. Weights are summed as integers, whose total is the same in any order, so
// the way that a row is shared out never changes its token.
#pragma once

#include "group/batch.hpp"
#include "group/exponential.hpp"
#include "group/team.hpp"

namespace sa {

inline constexpr float kLog2OfE = 1.44269504f;

// Gives `marks * (origin - x) / unit`, with nothing on the way overflowing that the result does
// not. It never falls as x does.
template <class Real>
class Ruler {
 public:
  SA_INLINE Ruler(Real unit, float marks)
      : shrink_(unit > 1 ? 0.5f : 1.0f),
        lift_(unit < Real{0x1p-60f} ? kLift : Real{1}),
        rate_(marks / shrink_ / (unit * lift_)) {}

  template <class Reals>
  SA_INLINE auto operator()(Real origin, Reals x) const {
    return convert_lanes<float>((origin * shrink_ - x * shrink_) * lift_ * rate_);
  }

 private:
  static constexpr Real kLift = 0x1p80f;

  Real shrink_;
  Real lift_;
  Real rate_;
};

SA_INLINE float power_of_two(int exponent) {
  return __builtin_bit_cast(float, static_cast<u32>(exponent + 127) << 23);
}

// Of numbers in [0, 2^62).
template <class Reals>
SA_INLINE Like<Index, Reals> rounded_down(Reals numbers) {
#ifdef __SPIR__
  // AVX2 has no such conversion, and the driver would call a function. These steps are exact.
  if constexpr (kLanesIn<Reals> > 1) {
    const auto high = convert_lanes<int>(numbers * 0x1p-31f);
    const auto low = convert_lanes<int>(numbers - convert_lanes<float>(high) * 0x1p31f);
    return convert_lanes<Index>(high) << 31 | convert_lanes<Index>(low);
  }
#endif
  return convert_lanes<Index>(numbers);
}

SA_INLINE int bits_in(u64 number) { return 64 - sycl::clz(number); }

// `share` of `total`, rounded down. The share lies in [0, 1).
SA_INLINE u64 share_of(u64 total, float share) {
  return sycl::mul_hi(total, static_cast<u64>(static_cast<Index>(share * 0x1p63f)) << 1);
}

// All weights together lose under 2^-kPrecision of their total to rounding.
inline constexpr int kPrecision = 21;

// A scale at which `count` weights cannot overflow; and from their total at it, the one to use.
SA_INLINE int roomy_bits(u32 count) { return 62 - bits_in(count); }
SA_INLINE int scale_bits(u32 count, u64 total) {
  return roomy_bits(count) - (bits_in(total) - 1) + bits_in(count) + kPrecision;
}

template <class Real>
struct Token {
  Real logit;
  u32 position;

  // In Top-K's order. NaN comes neither before nor after anything.
  SA_INLINE bool operator<(const Token& other) const {
    return (logit > other.logit) | ((logit == other.logit) & (position < other.position));
  }

  // Which of a batch come no later than this token, or no earlier.
  SA_INLINE auto covers(auto logits, auto positions) const {
    return convert_lanes<int>(logits > logit) |
           (convert_lanes<int>(logits == logit) & (positions <= position));
  }
  SA_INLINE auto precedes(auto logits, auto positions) const {
    return convert_lanes<int>(logits < logit) |
           (convert_lanes<int>(logits == logit) & (positions >= position));
  }
};

// What a running sum must reach: `amount`, or if that is 0 a share of the sum's own total.
struct Target {
  u64 amount;
  float share = 0;

  // A share is lowered a little, so that rounding adds no token when the weight just reaches it.
  SA_INLINE u64 of(u64 total) const {
    if (amount) return amount;
    const u64 exact = share_of(total, share);
    return std::max<u64>(exact - (exact >> 21), 1);
  }
};

// The weights of one row, as integers in which the greatest is 2^`bits`.
template <class Real>
struct Scale {
  Ruler<Real> ruler;
  Real greatest;
  int bits;

  // A token's depth is minus the base-2 logarithm of its weight.
  SA_INLINE auto depths(auto logits) const { return ruler(greatest, logits); }

  SA_INLINE auto unrounded(auto logits) const {
    return halved<float>(depths(logits)) * power_of_two(bits);
  }
};

}  // namespace sa
