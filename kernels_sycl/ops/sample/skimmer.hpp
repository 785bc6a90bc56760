// For top_p in a row whose weight is spread over very many tokens. Two light reads, which many
// groups share, do the work of the cutter's three: one guesses the cut from counts alone, and the
// other weighs all that comes before the guess and holds the tokens near it. The draw finds the cut
// among those. It notices a bad guess, which costs only time.
#pragma once

#include "group/select.hpp"
#include "ops/sample/summary.hpp"

namespace sa {

// All tokens below this depth weigh less together than what top_p leaves out.
SA_INLINE int depth_of_tail(int scale_bits, u32 tokens, u64 tail) {
  return scale_bits + bits_in(tokens) + 1 - bits_in(tail);
}

template <class Bits>
struct CountDepths {
  using Real = RealOf<Bits>;
  static constexpr int kMaxGroupSize = kSkimGroupSize;
  static constexpr int kResidentGroups = 2;
  // Tokens so much deeper than the cut can be are a small part even of what it leaves out.
  static constexpr int kTailDepth = 6;

  SampleJob<Bits> job;

  static SA_INLINE u32* lay_out(LocalMemory& memory) { return memory.take<u32>(kSkimBins); }

  template <class Group>
  void operator()(const Group& group, u32* counts) const {
    const RowPiece piece = job.piece_of(group.id());
    Skim<Real>& skim = job.skims[piece.nth_row];
    const Plan plan = plan_for(group, piece.nth_row);
    if (piece.first == 0 && group.rank() == 0) {
      skim.scale = plan.scale, skim.total = plan.total;
      skim.deepest = plan.deepest, skim.is_skimmed = plan.deepest > 0;
    }
    if (plan.deepest == 0) return;

    constexpr u32 kBeyond = kSkimBins - 1;
    const float rate = kBeyond / plan.deepest;
    for (u32 i = group.rank(); i < kSkimBins; i += group.size()) counts[i] = 0;
    group.sync();
    job.logits(piece.nth_row)
        .visit_chunks(
            group, piece.chunks, [&](u32 nth) { return piece.first + nth; },
            [&](u32, const auto& logits, auto) {
#pragma unroll 2
              for (const Batch<Real> batch : logits) {
                const auto bins = convert_lanes<int>(
                    smaller(Batch<float>(kBeyond), plan.scale.depths(batch) * rate));
#pragma unroll
                for (int i = 0; i < kBatch; ++i) count_one(group, counts[bins[i]]);
              }
            });
    group.sync();
    for (u32 i = group.rank(); i < kBeyond; i += group.size()) {
      if (job.pieces == 1) {
        skim.counts[i] = counts[i];
      } else if (counts[i]) {
        GlobalAtomic<u32>(skim.counts[i]).fetch_add(counts[i]);
      }
    }
  }

 private:
  struct Plan {
    Scale<Real> scale;
    u64 total = 0;
    float deepest = 0;  // if the row is skimmed
  };

  // Each group of a row comes to the same one.
  template <class Group>
  SA_INLINE Plan plan_for(const Group& group, u32 nth_row) const {
    const auto settled = Settled<Real>::of(job.request, job.sequence(nth_row));
    const auto filters = Filters::of(job.request, job.sequence(nth_row));
    Plan plan{{settled.ruler(), 0, 0}};
    if (settled.is_greedy || settled.top_k || filters.has_min_p() || filters.top_p == 0 ||
        filters.top_p == 1)
      return plan;
    const Summary<Group, Bits> summary(group, job, nth_row);
    plan.scale.greatest = summary.greatest();
    if (!sycl::isfinite(plan.scale.greatest)) return plan;
    plan.total = summary.total(plan.scale, false);
    const u64 tail = plan.total - Target{0, filters.top_p}.of(plan.total);
    // Where the chunks' greatest logits alone reach top_p, they narrow the search enough.
    if (summary.weigh(plan.scale, false, false) + tail < plan.total)
      plan.deepest = depth_of_tail(plan.scale.bits, summary.tokens, tail) + kTailDepth;
    return plan;
  }
};

// Gives each chunk the mass of its tokens above the guess.
template <class Bits>
struct WeighAbove {
  using Real = RealOf<Bits>;
  static constexpr int kMaxGroupSize = kSkimGroupSize;
  static constexpr int kResidentGroups = 2;

  SampleJob<Bits> job;
  u32 room;  // for tokens near the guess

  static SA_INLINE Reached* lay_out(LocalMemory& memory) { return memory.take<Reached>(1); }

  template <class Group>
  void operator()(const Group& group, Reached* shared) const {
    const RowPiece piece = job.piece_of(group.id());
    Skim<Real>& skim = job.skims[piece.nth_row];
    if (!skim.is_skimmed) return;
    const float top_p = Filters::of(job.request, job.sequence(piece.nth_row)).top_p;
    const Depths near = guess(group, *shared, skim, skim.total - Target{0, top_p}.of(skim.total));
    if (near.high < near.low) return;

    const Scale<Real> scale = skim.scale;
    u64* masses = job.masses + Index{piece.nth_row} * job.chunks + piece.first;
    u64 total = 0;
    job.logits(piece.nth_row)
        .visit_chunks(
            group, piece.chunks, [&](u32 nth) { return piece.first + nth; },
            [&](u32 nth, const auto& logits, auto positions) {
              Index mine = 0;
              std::conditional_t<kChunkItems<Group> == 1, u64, u32> chosen = 0;
#pragma unroll 2
              for (u32 b = 0; b < std::size(logits); ++b) {
                const Batch<float> depths = scale.depths(logits[b]);
                const auto is_above = depths < near.low;
                mine += sum_of(rounded_down(is_above ? scale.unrounded(logits[b]) : 0));
                chosen |= u64{any_bits(lane_bits(~is_above & (depths <= near.high), 0))}
                          << b * kBatch;
              }
              total += mine;
              const u64 mass = across_chunk(group, mine, Plus{});
              if (nth < piece.chunks && group.rank() % kChunkItems<Group> == 0) masses[nth] = mass;
              for (; chosen; chosen &= chosen - 1) {
                const u32 slot = GlobalAtomic<u32>(skim.near_count).fetch_add(1);
                const u32 bit = sycl::ctz(chosen);
                if (slot < room) skim.near[slot] = positions(bit / kBatch)[0] + bit % kBatch;
              }
              if constexpr (kChunkItems<Group> > 1) group.sub.rejoin();
            });
    total = group.reduce(total, u64{0}, Plus{});
    if (group.rank() == 0) add_in_halves<GlobalAtomic>(skim.above, total);
  }

 private:
  struct Depths {
    float low;
    float high;
  };

  // Those of about half as many tokens as there is room for, around the one after which the row
  // weighs `tail`. With no guess, `high` is below `low`.
  template <class Group>
  SA_INLINE Depths guess(const Group& group, Reached& shared, const Skim<Real>& skim,
                         u64 tail) const {
    constexpr float kWidest = 32;  // bins on each side
    constexpr u32 kBeyond = kSkimBins - 1;
    const float step = skim.deepest / kBeyond, unit = power_of_two(skim.scale.bits);
    // From the deep end, where no one token's weight matters.
    const auto weight = [&](u32 i) __attribute__((always_inline)) {
      const u32 bin = kBeyond - 1 - i;
      return skim.counts[bin] * halved<float>((bin + 0.5f) * step) * unit;
    };
    const Reached reached = reach(
        group, shared, kBeyond, [&](u32 i) -> u64 { return static_cast<Index>(weight(i)); },
        [&](u64) { return std::max<u64>(tail, 1); });
    if (reached.rest == 0) return {1, 0};
    const u32 count = skim.counts[kBeyond - 1 - reached.index];
    if (count > room) return {1, 0};
    const float middle =
        kBeyond - reached.index - static_cast<Index>(reached.rest) / weight(reached.index);
    const float margin = smaller(kWidest, room / (4.0f * count));
    return {(middle - margin) * step, (middle + margin) * step};
  }
};

}  // namespace sa
