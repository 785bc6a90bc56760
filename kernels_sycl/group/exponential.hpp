#pragma once

#include <array>
#include <numbers>

#include "group/lanes.hpp"

namespace sa {

template <class Real>
inline constexpr Real kInfinity = std::numeric_limits<Real>::infinity();

// 2^-depth in each lane, within about an ulp. The depth is not negative. One that is NaN, or so
// great that the result would vanish, gives a tiny number.
template <class Real, class Reals>
SA_INLINE Reals halved(Reals depths) {
  constexpr bool kWide = sizeof(Real) == 8;
  const Reals power = -smaller(Reals(kWide ? 1000 : 120), depths);
#ifdef __NVPTX__
  if constexpr (!kWide) return map_lanes(power, [](float p) { return __nvvm_ex2_approx_ftz_f(p); });
#endif
  // Adding kRound leaves the nearest integer in the low bits. A Taylor series does the rest.
  constexpr int kFraction = std::numeric_limits<Real>::digits - 1, kDegree = kWide ? 14 : 6;
  constexpr Real kRound = u64{3} << (kFraction - 1);
  constexpr auto kTerms = [] {
    std::array<Real, kDegree + 1> terms{1};
    for (int i = 1; i <= kDegree; ++i) terms[i] = terms[i - 1] * std::numbers::ln2_v<Real> / i;
    return terms;
  }();
  const Reals whole = power + kRound;
  const Reals rest = power - (whole - kRound);
  // Terms are taken in pairs, which shortens the chain of steps that wait for each other.
  Reals series = kTerms[kDegree] * rest + kTerms[kDegree - 1];
#pragma unroll
  for (int i = kDegree - 2; i > 0; i -= 2)
    series = series * (rest * rest) + (kTerms[i] * rest + kTerms[i - 1]);
  series = series * rest + 1;
  using Word = std::conditional_t<kWide, u64, u32>;
  return same_bits<Real>(same_bits<Word>(series) + (same_bits<Word>(whole) << kFraction));
}

}  // namespace sa
