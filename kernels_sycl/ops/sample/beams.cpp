// Only a beam's own k best tokens can win, so no other log-probability is computed.
#include "ops/sample/beams.hpp"

#include "ops/sample/job.hpp"
#include "ops/top_k/top_k.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// The weight of each piece of each beam, with the beam's greatest logit as 1.
template <class Bits>
struct WeighBeams {
  using Real = RealOf<Bits>;

  BeamRequest request;
  Index each;       // candidates of a beam
  RealPerRow best;  // their logits
  u32 piece;        // chunks
  u32 pieces;       // of a beam
  Real* weights;

  template <class Group>
  void operator()(const Group& group) const {
    const Index row = group.id() / pieces;
    const u32 tokens = request.tokens, first = (group.id() - row * pieces) * piece;
    const Logits<Bits> logits{static_cast<const Bits*>(request.logits) + row * tokens, tokens,
                              request.dtype.kind};
    const Real greatest = best.at<Real>(row * each);
    // Kahan's sum, since a piece may be very long.
    Batch<Real> sums = 0, excess = 0;
    logits.visit_chunks(
        group, std::min(piece, ceil_div(tokens, kChunk) - first),
        [&](u32 nth) { return first + nth; },
        [&](u32, const auto& batches, auto) {
          Batch<Real> own = -excess;
      // Two batches at a time, since a CPU would otherwise wait for each step of the series.
#pragma unroll
          for (u32 b = 0; b < std::size(batches); b += 2) {
            Lanes<Real, 2 * kBatch> both;
            both.lo = batches[b];
            both.hi = batches[b + 1];
            both = halved<Real>((greatest - both) * std::numbers::log2e_v<Real>);
            own += both.lo + both.hi;
          }
          const Batch<Real> before = std::exchange(sums, sums + own);
          excess = sums - before - own;
        });
    const Real weight = group.reduce(sum_of(sums), Real{0}, Plus{});
    if (group.rank() == 0) weights[group.id()] = weight;
  }
};

// The same for a beam of at most one chunk, by one work-item.
template <class Bits>
struct WeighShortBeam {
  using Real = RealOf<Bits>;

  WeighBeams<Bits> job;

  SA_INLINE void operator()(Index row) const {
    const u32 tokens = job.request.tokens;
    const Logits<Bits> logits{static_cast<const Bits*>(job.request.logits) + row * tokens, tokens,
                              job.request.dtype.kind};
    const Real greatest = job.best.template at<Real>(row * job.each);
    Batch<Real> sums = 0;
#pragma unroll 1
    for (u32 first = 0; first < tokens; first += kBatch) {
      const Batch<Real> some = make_lanes<kBatch>([&](int i) { return logits[first + i]; });
      sums += halved<Real>((greatest - some) * std::numbers::log2e_v<Real>);
    }
    job.weights[row] = sum_of(sums);
  }
};

// Each beam's best tokens, in order.
template <class Real>
struct Candidates {
  BeamRequest request;
  Index each;           // candidates of a beam
  RealPerRow logits;    // of the candidates
  const Index* tokens;  // likewise
  u32 pieces;
  const Real* weights;

  struct Beam {
    Index first;  // candidate
    Real greatest;
    Real log_weight;  // NaN unless `greatest` is finite
    Real score;
  };

  SA_INLINE Beam beam_in(Index row) const {
    const Real greatest = logits.at<Real>(row * each);
    Real weight = greatest - greatest;
#pragma unroll 4
    for (u32 i = 0; i < pieces; ++i) weight += weights[row * pieces + i];
    return {row * each, greatest, sycl::log(weight), request.scores.at<Real>(row)};
  }

  SA_INLINE Real value_of(const Beam& beam, Index nth) const {
    return logits.at<Real>(beam.first + nth) - beam.greatest - beam.log_weight + beam.score;
  }

  // NaN comes last.
  static SA_INLINE bool beats(Real a, Real b) { return a == a && !(a <= b); }

  // Among few beams, a candidate finds its rank by a search in each other one.
  SA_INLINE void merge(Index candidate) const {
    const Index row = candidate / each, nth_request = row / request.beams;
    const Range rows{nth_request * request.beams, (nth_request + 1) * request.beams};
    Index rank = candidate - row * each;
    const Real value = value_of(beam_in(row), rank);
    for (Index other = rows.begin; other < rows.end && rank < request.k; ++other) {
      if (other == row) continue;
      const Beam beam = beam_in(other);
      rank += first_where<Index>(0, each, [&](Index nth) {
        const Real its = value_of(beam, nth);
        return other < row ? beats(value, its) : !beats(its, value);
      });
    }
    if (rank >= request.k) return;
    const Index slot = nth_request * request.k + rank;
    static_cast<Real*>(request.values)[slot] = value;
    request.choices.set(slot, (row - rows.begin) * request.tokens + tokens[candidate]);
  }
};

// Of equal candidates Top-K takes the first, which is the one that should win.
template <class Real>
void select_among(Launcher& launcher, const Candidates<Real>& all) {
  const BeamRequest request = all.request;
  const Index each = all.each, count = request.beams * each;
  Real* values = launcher.scratch<Real>(request.requests * count);
  for_each(launcher, "sample.score_beams",
           request.requests * request.beams * ceil_div(each, kScoredTogether), [=](Index nth) {
             const Index parts = ceil_div(each, kScoredTogether), row = nth / parts;
             const auto beam = all.beam_in(row);
             const Range mine = block_of(nth - row * parts, kScoredTogether, each);
             for (Index i = mine.begin; i < mine.end; ++i)
               values[beam.first + i] = all.value_of(beam, i);
           });
  top_k(launcher, {.keys = values,
                   .rows = Rows::uniform(request.requests, count),
                   .order = {.dtype = {Kind::kFloat, sizeof(Real)}, .descending = true},
                   .k = request.k,
                   .arrangement = Arrangement::kByRank,
                   .values = request.values,
                   .indices = request.choices});
  for_each(launcher, "sample.name_tokens", request.requests * request.k,
           [=, tokens = all.tokens](Index slot) {
             const Index candidate = request.choices[slot];
             request.choices.set(slot, candidate / each * request.tokens +
                                           tokens[slot / request.k * count + candidate]);
           });
}

template <class Real>
void choose_among(Launcher& launcher, const Candidates<Real>& all) {
  const BeamRequest& request = all.request;
  const Index count = request.requests * request.beams * all.each;
  const auto tuning = launcher.tuning<SampleTuning>();
  if (count * request.beams > tuning.most_searches_per_unit * launcher.compute_units() ||
      request.beams > tuning.most_merged)
    return select_among(launcher, all);
  for_each(launcher, "sample.merge_beams", count, [=](Index candidate) { all.merge(candidate); });
}

template <class Bits>
void beam_step_as(Launcher& launcher, const BeamRequest& request) {
  using Real = RealOf<Bits>;
  const Index rows = request.requests * request.beams, each = std::min(request.k, request.tokens);
  // These depend on the beam's length alone, so the batch changes no bit of its weight.
  const u32 chunks = ceil_div<Index>(request.tokens, kChunk);
  const u32 piece = std::max(kShortestBeamPiece, ceil_div(chunks, kMostBeamPieces));
  const u32 pieces = ceil_div(chunks, piece);
  const int size = std::min(kBeamGroupSize, chunks * kChunkItems<Team>);

  Bits* best = launcher.scratch<Bits>(rows * each);
  Index* tokens = launcher.scratch<Index>(rows * each);
  Real* weights = launcher.scratch<Real>(rows * pieces);
  // A NaN ranks first, and so spoils its whole beam.
  top_k(launcher, {.keys = request.logits,
                   .rows = Rows::uniform(rows, request.tokens),
                   .order = {.dtype = request.dtype, .descending = true, .nan_first = true},
                   .k = each,
                   .arrangement = Arrangement::kByRank,
                   .values = best,
                   .indices = {tokens}});
  const RealPerRow logits{0, best, request.dtype};
  const WeighBeams<Bits> weigh{request, each, logits, piece, pieces, weights};
  if (chunks == 1) {
    for_each(launcher, "sample.weigh_short_beams", rows, WeighShortBeam<Bits>{weigh});
  } else {
    launch_either(launcher, "sample.weigh_beams", rows * pieces, size, weigh);
  }
  choose_among(launcher, Candidates<Real>{request, each, logits, tokens, pieces, weights});
}

}  // namespace

void beam_step(Launcher& launcher, const BeamRequest& request) {
  if (request.requests == 0 || request.k == 0) return;
  with_logits(request.dtype, [&]<class Bits>(Bits) { beam_step_as<Bits>(launcher, request); });
}

}  // namespace sa
