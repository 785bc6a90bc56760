// A sequence's settings and random numbers, as the kernels use them.
#pragma once

#include "ops/sample/sample.hpp"
#include "ops/sample/weights.hpp"

namespace sa {

// NaN becomes `low`.
template <class Real>
SA_INLINE Real clamped(Real number, Real low, Real high) {
  return smaller(high, larger(low, number));
}

// What the summary needs of them.
template <class Real>
struct Settled {
  // Up to this many weights fit in a word with all the bits that they need.
  static constexpr u32 kMostWithoutTotal = 1 << 20;

  static SA_INLINE Settled of(const SampleRequest& request, Index sequence) {
    const Real temperature = larger<Real>(0, request.temperature.at<Real>(sequence));
    u32 top_k = request.top_k.clamped(sequence, 0, request.logits.length);
    if (top_k == request.logits.length) top_k = 0;
    const bool is_greedy = temperature == 0 || top_k == 1;
    return {temperature, top_k, is_greedy, !is_greedy && (!top_k || top_k >= kMostWithoutTotal)};
  }

  // For log-probabilities, of which `top_k` are listed.
  static SA_INLINE Settled for_report(u32 top_k) { return {1, top_k, false, true}; }

  SA_INLINE Ruler<Real> ruler() const { return {temperature, kLog2OfE}; }

  Real temperature;
  u32 top_k;  // 0 keeps all
  bool is_greedy;
  bool needs_total;
};

// The rest of them.
struct Filters {
  static SA_INLINE Filters of(const SampleRequest& request, Index sequence) {
    const float min_p = clamped(request.min_p.at<float>(sequence), 0.0f, 1.0f);
    return {clamped(request.top_p.at<float>(sequence), 0.0f, 1.0f),
            min_p > 0 ? -sycl::log2(min_p) : kInfinity<float>};
  }

  SA_INLINE bool has_min_p() const { return deepest < kInfinity<float>; }

  float top_p = 1;
  float deepest = kInfinity<float>;  // that min_p keeps
};

// The first float32 of NumPy's Philox, which has 4 words, 10 rounds, and counts before it draws.
SA_INLINE float philox(u64 key, u64 counter) {
  constexpr u64 kFactors[] = {0xD2E7470EE14C6C93, 0xCA5A826395121157};
  constexpr u64 kKeySteps[] = {0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B};
  u64 a = counter + 1, b = 0, c = 0, d = 0, other_key = 0;
#pragma unroll 1
  for (int round = 0; round < 10; ++round, key += kKeySteps[0], other_key += kKeySteps[1]) {
    const u64 first = a, third = c;
    a = sycl::mul_hi(kFactors[1], third) ^ b ^ key;
    c = sycl::mul_hi(kFactors[0], first) ^ d ^ other_key;
    b = kFactors[1] * third;
    d = kFactors[0] * first;
  }
  return (static_cast<u32>(a) >> 8) * 0x1p-24f;
}

SA_INLINE float uniform_of(const SampleRequest& request, Index sequence, u32 position = 0) {
  if (const Index seed = request.seed.clamped(sequence, -1, kMax<Index>); seed >= 0)
    return philox(seed, request.step.clamped(sequence, 0, kMax<Index>) + u64{position});
  const float given = request.uniform.at<float>(sequence * request.positions + position);
  return clamped(given, 0.0f, 1 - 0x1p-24f);
}

}  // namespace sa
