// A request as the kernels see it. The summary reads all logits once, for each chunk's greatest and
// its weight. The draw then reads only the chunks that can matter.
#pragma once

#include <functional>

#include "ops/sample/logits.hpp"
#include "ops/sample/settings.hpp"
#include "ops/sample/tuning.hpp"

namespace sa {

// What a row's filters kept.
template <class Real>
struct Distribution {
  static constexpr float kDeepest = 119;  // beyond which `halved` does not fall

  template <class Reals>
  SA_INLINE Like<float, Reals> operator()(Reals logits, Like<u32, Reals> positions) const {
    using Chances = Like<float, Reals>;
    if (is_certain) return positions == last.position ? Chances(1) : Chances(0);
    const auto depths = scale.depths(logits);
    const auto kept = last.covers(logits, positions) & (depths <= deepest);
    return kept ? halved<float>(depths) * of_greatest : Chances(0);
  }

  Scale<Real> scale;
  Token<Real> last;
  float deepest;
  float of_greatest;
  bool is_certain;  // of `last`, whose position is beyond the row if there is no token
};

// What the groups that skim a row leave for its draw. See skimmer.hpp.
template <class Real>
struct Skim {
  u32 counts[kSkimBins];
  u32 near[kMostHeld];  // tokens, of which there may be more than fit
  u32 near_count;
  bool is_skimmed;
  u64 above;  // the weight of the tokens before those
  u64 total;  // or 0 if there is none yet, and no scale
  Scale<Real> scale;
  float deepest;  // that is counted
};

// The chunks of a row that one group takes.
struct RowPiece {
  u32 nth_row;
  u32 first;
  u32 chunks;
};

// A slab of rows. Log-probabilities are found by the same steps as tokens, for a second set of
// rows that follows the slab's own in the tables and has the logits as given.
template <class Bits>
struct SampleJob {
  using Real = RealOf<Bits>;

  SA_INLINE Index row(u32 nth) const { return first_sequence * request.positions + nth; }
  SA_INLINE Index sequence(u32 nth) const { return first_sequence + nth / request.positions; }
  SA_INLINE u32 words() const { return 2 * chunks; }

  SA_INLINE Logits<Bits> logits(u32 nth) const {
    Logits<Bits> own = row_of<Bits>(request, row(nth));
    if (listed) own.listed = listed + Index{nth} * words();
    own.values = values + Index{nth} * most_listed;
    return own;
  }

  // Gives the number of groups.
  Index cut_into_pieces(Index size) {
    piece = std::max<Index>(size, 1);
    pieces = ceil_div(chunks, piece);
    return Index{rows} * pieces;
  }

  SA_INLINE RowPiece piece_of(u32 group) const {
    const u32 nth_row = group / pieces, first = (group - nth_row * pieces) * piece;
    return {nth_row, first, std::min(piece, chunks - first)};
  }

  SampleRequest request;
  LogProbabilities reported = {};
  Index first_sequence = 0;
  u32 rows = 0;
  u32 chunks = 0;  // of one row
  u32 piece = 0;   // the chunks of one group
  u32 pieces = 0;  // of one row

  // Each of these has an entry for each chunk.
  Real* maxima = nullptr;  // a batch may be read from any entry
  float* sums = nullptr;   // of the weights, with the chunk's greatest as 1; if a total is needed
  u32* live = nullptr;     // the chunks that may hold a kept token, ascending
  u64* masses = nullptr;   // their kept weight

  // These are null unless the request needs them.
  Skim<Real>* skims = nullptr;
  Distribution<Real>* distributions = nullptr;
  ListedWord* listed = nullptr;
  Real* values = nullptr;
  u32 most_listed = 0;
};

template <class Bits>
using SlabStep = std::function<void(const SampleJob<Bits>&)>;

// Finds each row's token, or without `results` its distribution, and calls `then` after each slab.
template <class Bits>
void draw_in_slabs(Launcher& launcher, SampleJob<Bits> job, Penalties penalties,
                   const SlabStep<Bits>& then);

// Calls `body` with a word as wide as a logit.
template <class Body>
void with_logits(DType dtype, Body body) {
  dtype.bytes == 2 ? body(u16{}) : dtype.bytes == 4 ? body(u32{}) : body(u64{});
}

}  // namespace sa
