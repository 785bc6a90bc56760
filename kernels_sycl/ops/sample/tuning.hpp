#pragma once

#include "ops/sample/sample.hpp"
#include "runtime/tuning.hpp"

namespace sa {

// What the draw of a row goes by.
struct DrawSizes {
  u32 most_bins;
  u32 held;  // tokens in local memory
  u32 few;   // up to this many, each finds its rank by counting those before it
};

inline constexpr int kSummaryGroupSize = 256, kSkimGroupSize = 512, kDrawGroupSize = 512;
inline constexpr u32 kMostHeld = 1024, kSkimBins = 2048;

struct SampleTuning : Tuning {
  Index summary_group_size = tuned("sample.summary_group_size", 256, {64, kSummaryGroupSize});
  // The chunks that one group summarises; fewer while there are too few groups to fill the device.
  Index summary_chunks = tuned("sample.summary_chunks", 1024, 128, {16, 4096});
  Index fewest_summary_chunks = tuned("sample.fewest_summary_chunks", 256, 64, {16, 4096});
  Index summary_groups_per_unit = tuned("sample.summary_groups_per_unit", 4, 2, kPerUnit);
  // Of a row's team; the others when there are over one and over two rows for each compute unit.
  Index group_size = tuned("sample.group_size", 512, {64, kDrawGroupSize});
  Index shared_group_size = tuned("sample.shared_group_size", 256, {64, kDrawGroupSize});
  Index crowded_group_size = tuned("sample.crowded_group_size", 128, {64, kDrawGroupSize});
  // Of a team that works out a row's penalties, or checks a draft.
  Index wide_group_size = tuned("sample.wide_group_size", 1024, kGroupSize);
  DrawSizes draw{u32(tuned("sample.most_bins", 1024, 512, {256, 1024})),
                 u32(tuned("sample.held", 1024, {kMostRanked, kMostHeld})),
                 u32(tuned("sample.few", 16, 128, {16, 128}))};
  // The chunks of a row that may be skimmed, and of one group that skims.
  Index fewest_skimmed = tuned("sample.fewest_skimmed", 128, {32, 1 << 20});
  Index fewest_skimmed_chunks = tuned("sample.fewest_skimmed_chunks", 512, 64, {16, 4096});
  Index skim_group_size = tuned("sample.skim_group_size", 512, {64, kSkimGroupSize});
  Index skim_groups_per_unit = tuned("sample.skim_groups_per_unit", 2, kPerUnit);
  // Beyond either, a second Top-K is faster than merging the beams.
  Index most_merged = tuned("sample.most_merged", 16, {1, 64});
  Index most_searches_per_unit = tuned("sample.most_searches_per_unit", 4096, {1, 1 << 16});
};

inline constexpr u32 kChunksAhead = 64;      // that a solo prefetches
inline constexpr Index kScoredTogether = 8;  // candidates of a beam, by one work-item
// How a beam is cut to be weighed, which sets the bits of its weight.
inline constexpr u32 kShortestBeamPiece = 128, kMostBeamPieces = 16, kBeamGroupSize = 128;
// Rows are taken in slabs whose scratch is at most this, plus a quarter of all logits.
inline constexpr Index kSlabBytes = 12 << 20;
// So that 32 bits can count a slab's chunks.
inline constexpr Index kLargestSlab = Index{1} << 34;

}  // namespace sa
