// For top_p in a row whose weight is spread over very many tokens. Two light reads do the work of
// the cutter's three: one guesses the cut from counts alone, and the other weighs all that comes
// before the guess and holds the tokens near it. A bad guess is noticed and costs only time.
#pragma once

#include "ops/sample/cutter.hpp"

namespace sa {

template <class Group, class Bits>
struct Skimmer {
  using Real = RealOf<Bits>;
  using Cuts = Cutter<Group, Bits>;

  struct Depths {
    float low;
    float high;
  };

  const Group& group;
  typename Cuts::Local local;
  u32 most_bins;
  Logits<Bits> row;
  Scale<Real> scale;
  u32 chunks;
  u64* masses;

  // Those of about half as many tokens as can be held, around the one after which the row weighs
  // `tail`. Tokens below `deepest` count for nothing. With no guess, `high` is below `low`.
  SA_INLINE Depths guess(u64 tail, float deepest) const {
    constexpr float kWidest = 32;  // bins on each side
    u32* counts = reinterpret_cast<u32*>(local.bins);
    const u32 beyond = 2 * most_bins - 1;
    const float rate = beyond / deepest, step = deepest / beyond;
    for (u32 i = group.rank(); i < most_bins; i += group.size()) local.bins[i] = 0;
    group.sync();
    visit([&](u32, const auto& logits, auto) {
#pragma unroll 2
      for (const Batch<Real> batch : logits) {
        const auto bins =
            convert_lanes<int>(smaller(Batch<float>(beyond), scale.depths(batch) * rate));
#pragma unroll
        for (int i = 0; i < kBatch; ++i) count_one(group, counts[bins[i]]);
      }
    });
    group.sync();

    // From the deep end, where no one token's weight matters.
    const auto weight = [&](u32 i) {
      const u32 bin = beyond - 1 - i;
      return counts[bin] * halved<float>((bin + 0.5f) * step) * power_of_two(scale.bits);
    };
    const Reached reached = reach(
        group, local.shared->reached, beyond,
        [&](u32 i) -> u64 { return static_cast<Index>(weight(i)); }, [&](u64) { return tail; });
    if (reached.rest == 0) return {1, 0};
    const u32 count = counts[beyond - 1 - reached.index];
    const float middle =
        beyond - reached.index - static_cast<Index>(reached.rest) / weight(reached.index);
    group.sync();  // before the bins serve the cutter
    if (count > local.held.count) return {1, 0};
    const float margin = smaller(kWidest, local.held.count / (4.0f * count));
    return {(middle - margin) * step, (middle + margin) * step};
  }

  // Gives each chunk the mass of its tokens above `near`, and returns the total. The tokens within
  // `near` go to `held`, whose count may pass its capacity.
  SA_INLINE u64 weigh_above(Depths near, typename Cuts::List& held) const {
    u32& gathered = local.shared->gathered;
    if (group.rank() == 0) gathered = 0;
    group.sync();
    u64 total = 0;
    visit([&](u32 nth, const auto& logits, auto positions) {
      Index mine = 0;
      std::conditional_t<kChunkItems<Group> == 1, u64, u32> chosen = 0;
#pragma unroll 2
      for (u32 b = 0; b < std::size(logits); ++b) {
        const Batch<float> depths = scale.depths(logits[b]);
        const auto is_above = depths < near.low;
        mine += sum_of(convert_lanes<Index>(is_above ? scale.unrounded(logits[b]) : 0));
        chosen |= u64{any_bits(lane_bits(~is_above & (depths <= near.high), 0))} << b * kBatch;
      }
      total += mine;
      const u64 mass = across_chunk(group, mine, Plus{});
      if (nth < chunks && group.rank() % kChunkItems<Group> == 0) masses[nth] = mass;
      for (; chosen; chosen &= chosen - 1) {
        const u32 slot = LocalAtomic<u32>(gathered).fetch_add(1), bit = sycl::ctz(chosen);
        if (slot < local.held.count)
          held.positions[slot] = positions(bit / kBatch)[0] + bit % kBatch;
      }
      if constexpr (kChunkItems<Group> > 1) group.sub.sync();  // or its lanes may stay apart
    });
    group.sync();
    held.count = gathered;
    return group.reduce(total, u64{0}, Plus{});
  }

  // If the token at which the weights reach `amount` lies within `near` and no later than `last`,
  // it becomes `last`, and each chunk gets its kept mass.
  SA_INLINE bool cut(const Cuts& cutter, Depths near, u64 amount, Token<Real>& last) const {
    if (near.high < near.low) return false;
    typename Cuts::List held = local.held;
    const u64 above = weigh_above(near, held);
    if (above >= amount || held.count == 0 || held.count > local.held.count) return false;
    auto bracket = Cuts::Tokens::none();
    for (u32 i = group.rank(); i < held.count; i += group.size()) {
      held.logits[i] = row[held.positions[i]];
      bracket = bracket + typename Cuts::Tokens{held[i], held[i]};
    }
    bracket = group.reduce(bracket, Cuts::Tokens::none(), Plus{});
    group.sync();
    if (!cutter.template cut<false>({held}, bracket, true, {amount - above}) || last < bracket.last)
      return false;
    last = bracket.last;
    for (u32 i = group.rank(); i < held.count; i += group.size()) {
      if (last < held[i]) continue;
      add_in_halves<GlobalAtomic>(masses[held.positions[i] / kChunk],
                                  static_cast<Index>(scale.unrounded(held.logits[i])));
    }
    return true;
  }

  template <class Visit>
  SA_INLINE void visit(Visit visit) const {
    row.visit_chunks(group, chunks, [](u32 nth) { return nth; }, visit);
  }
};

}  // namespace sa
