// A row that fits one batch is drawn by one work-item, in its lanes. The weights are RowDraw's.
#pragma once

#include "ops/sample/logits.hpp"
#include "ops/sample/settings.hpp"

namespace sa {

template <class Bits>
struct DrawShortRow {
  using Real = RealOf<Bits>;
  using Weights = Batch<Index>;

  SampleRequest request;

  SA_INLINE void operator()(Index row) const { request.results.set(row, token(row)); }

  SA_INLINE Index token(Index row) const {
    const Logits<Bits> given = row_of<Bits>(request, row);
    const u32 count = given.count;
    const Batch<Real> none(-kInfinity<Real>);
    const Batch<Real> logits = larger(none, make_lanes<kBatch>([&](int i) { return given[i]; }));
    const auto settled = Settled<Real>::of(request, row);
    const auto filters = Filters::of(request, row);
    Scale<Real> scale{settled.ruler(), greatest_of(logits), bits_in(settled.top_k) + kPrecision};
    if (scale.greatest == -kInfinity<Real>) return -1;
    if (settled.is_greedy || scale.greatest == kInfinity<Real> || filters.top_p == 0)
      return first_of(logits == scale.greatest);

    const Batch<float> depths = scale.depths(logits), shares = halved<float>(depths);
    u64 total = 0;
    if (settled.needs_total) {
      const float sum = sum_of(shares);
      scale.bits = scale_bits(count, static_cast<Index>(sum * power_of_two(roomy_bits(count))));
      total = static_cast<Index>(sum * power_of_two(scale.bits));
    }
    Weights weights = rounded_down(shares * power_of_two(scale.bits));
    if (settled.top_k) weights = before(logits, Weights(1)) < settled.top_k ? weights : 0;
    if (filters.top_p < 1) {
      const u64 target = Target{0, filters.top_p}.of(settled.top_k ? sum_of(weights) : total);
      weights = before(logits, weights) < static_cast<Index>(target) ? weights : 0;
    }
    weights = convert_lanes<Index>(depths <= filters.deepest) ? weights : 0;

    const u64 kept = sum_of(weights);
    if (settled.top_k || filters.top_p < 1 || filters.has_min_p()) total = kept;
    Index rest = std::min(share_of(total, uniform_of(request, row)) + 1, kept), passed = 0;
#pragma unroll
    for (int i = 0; i < kBatch - 1; ++i) passed += (rest -= weights[i]) > 0;
    return passed;
  }

  // For each token, the amounts of those that rank before it.
  SA_INLINE Weights before(Batch<Real> logits, Weights amounts) const {
    Weights sums = 0;
#pragma unroll
    for (u32 i = 0; i < kBatch; ++i) {
      if (i == request.logits.length) break;
      const auto follow = Token<Real>{logits[i], i + 1}.precedes(logits, lane_numbers());
      sums += convert_lanes<Index>(follow) & amounts[i];
    }
    return sums;
  }

  static SA_INLINE Index first_of(auto truths) { return sycl::ctz(any_bits(lane_bits(truths, 0))); }
};

}  // namespace sa
