// The one read of all logits, and what its results say of a row.
#pragma once

#include "ops/sample/job.hpp"

namespace sa {

// A plain one has no mask, penalty or log-probability, and needs fewer registers.
template <class Bits, bool kIsPlain>
struct Summarise {
  using Real = RealOf<Bits>;
  static constexpr int kMaxGroupSize = kSummaryGroupSize;
  static constexpr int kResidentGroups = sizeof(Bits) == 8 ? 3 : kIsPlain ? 5 : 4;

  SampleJob<Bits> job;

  template <class Group>
  void operator()(const Group& group) const {
    const RowPiece piece = job.piece_of(group.id());
    if (job.skims && piece.first == 0) {
      Skim<Real>& skim = job.skims[piece.nth_row];
      for (u32 i = group.rank(); i < kSkimBins; i += group.size()) skim.counts[i] = 0;
      if (group.rank() == 0) skim.above = skim.near_count = 0;
    }
    const auto place_of = [=](u32 nth) { return piece.first + nth; };
    const auto settled = Settled<Real>::of(job.request, job.sequence(piece.nth_row));
    const Ruler<Real> ruler = settled.ruler();
    const Logits<Bits> row = job.logits(piece.nth_row);
    if constexpr (std::is_same_v<Group, Solo>) {
      // In a loop of its own, a core keeps up with its memory.
      if (!settled.needs_total && !row.allowed && !row.listed && !job.reported.of_drawn) {
        Real* maxima = job.maxima + Index{piece.nth_row} * job.chunks;
        return row.as_given().visit_chunks(group, piece.chunks, place_of,
                                           [&](u32 nth, const auto& logits, auto) {
                                             maxima[place_of(nth)] = greatest_in(logits);
                                           });
      }
    }
    row.as_given().visit_chunks(
        group, piece.chunks, place_of, [&](u32 nth, auto& logits, auto positions) {
          const bool writes = nth < piece.chunks && group.rank() % kChunkItems<Group> == 0;
          const Index at = Index{piece.nth_row} * job.chunks + place_of(nth);
          constexpr bool kFetches = !kIsPlain && std::is_same_v<Group, Team>;
          [[maybe_unused]] typename Logits<Bits>::Edit edits[kChunkBatches<Team>];
          if constexpr (kFetches) row.fetch_edits(edits, positions(0)[0]);
          if (!kIsPlain && job.reported.of_drawn) {
            note(group, logits, Settled<Real>::for_report(0).ruler(), true, writes,
                 at + Index{job.rows} * job.chunks);
          }
          if constexpr (kFetches) {
#pragma unroll
            for (u32 b = 0; b < std::size(edits); ++b) {
              logits[b] = row.template edited<true>(logits[b], edits[b]);
              group.sub.rejoin();
            }
          } else if constexpr (!kIsPlain) {
            row.edit(group, logits, positions(0)[0]);
          }
          note(group, logits, ruler, settled.needs_total, writes, at);
        });
  }

  template <u32 kBatches>
  static SA_INLINE Real greatest_in(const Batch<Real> (&logits)[kBatches]) {
    Batch<Real> maxima = -kInfinity<Real>;
#pragma unroll
    for (const Batch<Real> batch : logits) maxima = larger(maxima, batch);
    return greatest_of(maxima);
  }

  template <class Group, u32 kBatches>
  SA_INLINE void note(const Group& group, const Batch<Real> (&logits)[kBatches], Ruler<Real> ruler,
                      bool weighs, bool writes, Index at) const {
    const Real greatest = across_chunk(group, greatest_in(logits), Larger{});
    if (writes) job.maxima[at] = greatest;
    if (!weighs) return;
    Batch<float> sums = 0;
#pragma unroll
    for (const Batch<Real> batch : logits) sums += halved<float>(ruler(greatest, batch));
    const float sum = across_chunk(group, sum_of(sums), Plus{});
    if (writes) job.sums[at] = sum;
  }
};

// One row's entries in the tables.
template <class Group, class Bits>
struct Summary {
  using Real = RealOf<Bits>;
  static constexpr int kLanes = std::max(kListLanes<Group>, 4);  // that an item reads at once

  SA_INLINE Summary(const Group& group, const SampleJob<Bits>& job, u32 nth_row)
      : group(group),
        tokens(job.request.logits.length),
        chunks(job.chunks),
        maxima(job.maxima + Index{nth_row} * chunks),
        sums(job.sums + Index{nth_row} * chunks),
        live(job.live + Index{nth_row} * chunks),
        masses(job.masses + Index{nth_row} * chunks) {}

  SA_INLINE Real greatest() const {
    using Whole = std::conditional_t<sizeof(Real) == 8, u64, u32>;
    Lanes<Real, kLanes> seen = -kInfinity<Real>;
#pragma unroll 1
    for (u32 i = group.rank() * kLanes; i < chunks; i += group.size() * kLanes)
      seen = count_lanes<Whole, kLanes>() + i < chunks
                 ? larger(seen, load_lanes<Real, kLanes>(maxima + i))
                 : seen;
    return group.reduce(greatest_of(seen), -kInfinity<Real>, Larger{});
  }

  // Chooses the scale's bits, and gives the row's weight. It may leave each chunk's as its mass.
  SA_INLINE u64 total(Scale<Real>& scale, bool leaves_masses) const {
    scale.bits = roomy_bits(tokens);
    // The first round only finds the scale.
#pragma unroll 1
    for (bool is_final = false;; is_final = true) {
      const u64 total = weigh(scale, true, leaves_masses && is_final);
      if (is_final) return total;
      scale.bits = scale_bits(tokens, total);
    }
  }

  // All tokens, or only each chunk's greatest.
  SA_INLINE u64 weigh(const Scale<Real>& scale, bool all_tokens, bool leaves_masses) const {
    u64 total = 0;
#pragma unroll 1
    for (u32 first = group.rank() * kLanes; first < chunks; first += group.size() * kLanes) {
      // A chunk has no weight unless one of its tokens has.
      const auto greatest = scale.unrounded(load_lanes<Real, kLanes>(maxima + first));
      const auto whole = all_tokens ? greatest * load_lanes<float, kLanes>(sums + first) : greatest;
      const auto weighs = (count_lanes<u32, kLanes>() + first < chunks) & (greatest >= 1);
      const auto own = rounded_down(weighs ? whole : 0);
#pragma unroll
      for (u32 i = 0; i < kLanes; ++i) {
        if (leaves_masses && first + i < chunks) masses[first + i] = lane_of(own, i);
      }
      total += sum_of(own);
    }
    return group.reduce(total, u64{0}, Plus{});
  }

  // Lists the chunks that may hold a token up to `last`. It ends with a barrier.
  SA_INLINE u32 list_live(Token<Real> last) const {
    if constexpr (std::is_same_v<Group, Solo>) {
      u32 count = 0;
      for (u32 first = 0; first < chunks; first += kBatch) {
        const Batch<u32> nth = lane_numbers() + first;
        const auto lives =
            last.covers(load_lanes<Real, kBatch>(maxima + first), nth * kChunk) & (nth < chunks);
        for (u32 rest = any_bits(lane_bits(lives, 0)); rest; rest &= rest - 1)
          live[count++] = first + sycl::ctz(rest);
      }
      return count;
    }
    const auto lives = [&](u32 i) -> u32 { return !(last < Token<Real>{maxima[i], i * kChunk}); };
    const u32 count = scan_entries(group, chunks, lives, [&](u32 i, u32 slot) {
      if (lives(i)) live[slot] = i;
    });
    group.sync();
    return count;
  }

  // Gives each of the first `count` live chunks the sum of `weights(logits, positions)`.
  template <class Weights>
  SA_INLINE void weigh_live(const Logits<Bits>& row, u32 count, Weights weights) const {
    row.visit_chunks(
        group, count, [&](u32 nth) { return live[nth]; },
        [&](u32 nth, const auto& logits, auto positions) {
          Index mine = 0;
          in_parts(logits, positions, [&](auto some, auto where) {
            [[clang::always_inline]] mine += sum_of(weights(some, where));
          });
          const u64 mass = across_chunk(group, mine, Plus{});
          if (nth < count && group.rank() % kChunkItems<Group> == 0) masses[nth] = mass;
        });
  }

  struct Drawn {
    Index token;  // -1 if there is no mass
    u64 total;
  };

  // Draws one of `count` chunks by its mass, and then a token in it by `weight(position)`. Those
  // may have been summed in other ways. If the chunks are not all, they are the live ones.
  template <class Weight>
  SA_INLINE Drawn draw(Reached& shared, u32 count, float uniform, Weight weight) const {
    group.sync();
    u64 all = 0;
    const Reached chunk = reach(
        group, shared, count, [&](u32 i) { return masses[i]; },
        [&](u64 total) { return share_of(all = total, uniform) + 1; });
    if (all == 0) return {-1, 0};
    const u32 first = (count < chunks ? live[chunk.index] : chunk.index) * kChunk;
    const Reached token = reach(
        group, shared, kChunk,
        [&](u32 i) __attribute__((always_inline)) -> u64 { return weight(first + i); },
        [&](u64 total) { return std::min(chunk.rest, total); });
    return {first + token.index, all};
  }

  const Group& group;
  const u32 tokens;
  const u32 chunks;
  Real* const maxima;
  const float* const sums;
  u32* const live;
  u64* const masses;
};

}  // namespace sa
