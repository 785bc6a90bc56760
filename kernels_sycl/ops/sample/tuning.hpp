#pragma once

#include "core/tuning.hpp"
#include "core/types.hpp"

namespace sa {

// No number here changes a result. Group sizes are upper bounds.
struct SampleTuning {
  int summary_group_size;
  int summary_chunks;           // that one group summarises
  int fewest_summary_chunks;    // when there are too few groups to fill the device
  int summary_groups_per_unit;  // that fill it
  int group_size;               // of a row's team
  int shared_group_size;        // when there are more rows than compute units
  u32 most_bins;
  u32 held;            // tokens in local memory
  u32 few;             // up to this many, each finds its rank by counting those before it
  u32 fewest_skimmed;  // chunks of a row
  u32 skimmed_share;   // a row is skimmed if more than one in so many chunks may hold a kept token
};

inline constexpr Tunings<SampleTuning> kSampleTuning{
    .cpu =
        {
            .summary_group_size = 1,
            .summary_chunks = 1024,
            .fewest_summary_chunks = 256,
            .summary_groups_per_unit = 4,
            .group_size = 1,
            .shared_group_size = 1,
            .most_bins = 1024,
            .held = 1024,
            .few = 16,
            .fewest_skimmed = 128,
            .skimmed_share = 2,
        },
    .gpu =
        {
            .summary_group_size = 256,
            .summary_chunks = 128,
            .fewest_summary_chunks = 64,
            .summary_groups_per_unit = 8,
            .group_size = 1024,
            .shared_group_size = 512,
            .most_bins = 1024,
            .held = 1024,
            .few = 64,
            .fewest_skimmed = 128,
            .skimmed_share = 3,
        },
};

// A core reads this many parts of its piece in turn, since one alone leaves its prefetcher idle.
inline constexpr u32 kSummaryStreams = 4;

struct BeamTuning {
  // How a beam is cut to be weighed.
  u32 shortest_piece;  // chunks
  u32 most_pieces;
  u32 group_size;
  // Beyond either, a second Top-K is faster than merging the beams.
  Index most_merged;
  Index most_searches_per_unit;
  Index scored_together;  // candidates of a beam, by one work-item
};

inline constexpr BeamTuning kBeamTuning{.shortest_piece = 128,
                                        .most_pieces = 16,
                                        .group_size = 128,
                                        .most_merged = 16,
                                        .most_searches_per_unit = 4096,
                                        .scored_together = 8};

// Rows are taken in slabs whose scratch is at most this, plus a fifth of all logits.
inline constexpr Index kSlabBytes = 8 << 20;

}  // namespace sa
