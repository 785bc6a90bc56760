// Only a beam's own k best tokens can win, so no other log-probability is computed.
#include "ops/sample/beams.hpp"

#include "group/exponential.hpp"
#include "ops/reduce/reduce.hpp"
#include "ops/top_k/top_k.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// Each beam's candidates are in order, so one finds its rank by a search in each other beam.
template <class Real>
struct MergeBeams {
  BeamRequest request;
  Index each;           // candidates of a beam
  RealPerRow logits;    // of the candidates
  const Index* tokens;  // likewise
  const Real* totals;   // each beam's logsumexp

  struct Beam {
    Index first;  // candidate
    Real total;
    Real score;
  };

  SA_INLINE Beam beam_in(Index row) const {
    const Real total = totals[row];
    return {row * each, total == kInfinity<Real> ? std::numeric_limits<Real>::quiet_NaN() : total,
            request.scores.at<Real>(row)};
  }

  SA_INLINE Real value_of(const Beam& beam, Index nth) const {
    return logits.at<Real>(beam.first + nth) - beam.total + beam.score;
  }

  // NaN comes last.
  static SA_INLINE bool beats(Real a, Real b) { return a == a && !(a <= b); }

  SA_INLINE void operator()(Index candidate) const {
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

template <class Real>
void beam_step_in(Stream& stream, const BeamRequest& request) {
  const Index rows = request.requests * request.beams, each = std::min(request.k, request.tokens);
  const DType dtype = request.dtype;
  void* logits = stream.scratch<std::byte>(rows * each * dtype.bytes);
  Index* tokens = stream.scratch<Index>(rows * each);
  Real* totals = stream.scratch<Real>(rows);
  {
    const Stream::Phase phase(stream);
    top_k(stream, {.keys = request.logits,
                   .rows = Rows::uniform(rows, request.tokens),
                   .order = {.dtype = dtype, .descending = true},
                   .k = each,
                   .arrangement = Arrangement::kByRank,
                   .values = logits,
                   .indices = {tokens}});
  }
  Reduction reduction{.values = request.logits,
                      .dtype = dtype,
                      .rows = rows * request.tokens,
                      .columns = 1,
                      .op = Operator::kLogSumExp,
                      .result_dtype = {Kind::kFloat, sizeof(Real)},
                      .results = totals};
  segment_reduce(stream, {&reduction, 1}, {reduction.rows, rows});
  for_each(stream, "sample.merge_beams", rows * each,
           MergeBeams<Real>{request, each, {0, logits, dtype}, tokens, totals});
}

}  // namespace

void beam_step(Stream& stream, const BeamRequest& request) {
  if (request.requests == 0 || request.k == 0) return;
  (request.dtype.bytes == 8 ? beam_step_in<double> : beam_step_in<float>)(stream, request);
}

}  // namespace sa
