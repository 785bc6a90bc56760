#pragma once

#include "runtime/tuning.hpp"

namespace sa {

// Compiled into a kernel. The group's size is an upper bound.
struct TileTuning {
  int group_size;
  int keys_per_item;
  int resident_groups;
};

// By what a pass moves. "Wide" is a key or a payload of 8 bytes.
struct ScatterTuning {
  TileTuning keys;
  TileTuning pairs;
  TileTuning wide;
  TileTuning bytes_with_wide;  // 1-byte keys: Battlemage runs them at twice the width

  constexpr TileTuning operator()(std::size_t key_bytes, std::size_t payload_bytes) const {
    if (key_bytes == 1 && payload_bytes == 8) return bytes_with_wide;
    return key_bytes == 8 || payload_bytes == 8 ? wide : payload_bytes ? pairs : keys;
  }
};

// Larger tiles write longer runs, which memory takes faster. NVIDIA's registers hold twice the keys
// that we count on elsewhere, and only its family looks back.
inline constexpr ScatterTuning kPortableScatter{.keys = {512, 16, 2},
                                                .pairs = {1024, 16, 1},
                                                .wide = {512, 12, 2},
                                                .bytes_with_wide = {512, 8, 2}};
inline constexpr ScatterTuning kLookBackScatter{
    .keys = {256, 32, 2}, .pairs = {512, 32, 1}, .wide = {512, 24, 1}, .bytes_with_wide = {}};

inline constexpr TileTuning kSettledRows{256, 8, 4};
inline constexpr TileTuning kTinyRows{256, 4, 4};
inline constexpr TileTuning kLocalRows{1024, 16, 1};
inline constexpr TileTuning kWideLocalRows{1024, 8, 1};
inline constexpr TileTuning kLightLocalRows{1024, 4, 1};

// Of the runs that are sorted by counting.
inline constexpr Index kShortestRun = 256, kLongestRunBytes = 16 << 10;
// So that the merges stay within the promised scratch.
inline constexpr Index kMostMerged = 3 << 17;

// Compiled into the CPU's kernels.
inline constexpr Index kInsertionRow = 24;
inline constexpr u32 kShortestFewValued = 4096;  // row that is tried as having few distinct keys
inline constexpr Index kMovesPerKey = 4;  // that insertion may make after passes on the top digits

inline constexpr u32 kCpuSortTile = 1 << 15;  // an upper bound: local memory may lower it
// The buffers of all work-items together, plus the keys' bytes over the share.
inline constexpr Index kSortBufferBytes = 8 << 20, kSortBufferShare = 16;
inline constexpr Index kMostSharers = 8;  // of a lone row, which each must read whole
inline constexpr Index kSampledKeys = 8192;
// The scan of a row's chunks is split among so many items, at most.
inline constexpr u32 kMostSlices = 64, kMostRaggedSlices = 8;

struct GpuSortTuning : Tuning {
  // Up to here rows are merge-sorted, many to a group.
  Index tiny_row = tuned("sort.tiny_row", 256, {32, 256});
  // So few keys of 4 bytes are merged by the whole device, from runs that take so many comparisons
  // to count. With a payload, or with 8 bytes, the passes cost twice as much and so the limit
  // doubles.
  Index few_keys_per_unit = tuned("sort.few_keys_per_unit", 640, {1, 1 << 16});
  Index comparisons_per_unit = tuned("sort.comparisons_per_unit", 1 << 17, {1 << 14, 1 << 20});
  Index most_ways = tuned("sort.most_ways", 8, {4, 64});
  Index places_group_size = tuned("sort.places_group_size", 256, kGroupSize);
  // Up to so many keys, the items that sort a row in local memory each hold fewer.
  Index light_keys_per_unit = tuned("sort.light_keys_per_unit", 4096, {1, 1 << 16});
  // Those also beat the merges on rows up to this long, from so many keys on.
  Index light_row = tuned("sort.light_row", 2048, {256, 4096});
  Index fewest_light_keys_per_unit = tuned("sort.fewest_light_keys_per_unit", 384, {1, 1 << 16});
  // For ragged rows. Those of up to the longest over the last two get smaller teams.
  Index tiny_groups_per_unit = tuned("sort.tiny_groups_per_unit", 64, kPerUnit);
  Index local_items_per_unit = tuned("sort.local_items_per_unit", 8192, {1024, 1 << 16});
  Index small_local_share = tuned("sort.small_local_share", 32, {16, 64});
  Index large_local_share = tuned("sort.large_local_share", 8, {2, 16});
  // The passes' teams shrink, down to this, while there are fewer tiles than compute units.
  Index smallest_scatter_team = tuned("sort.smallest_scatter_team", 256, {128, 1024});
  Index count_group_size = tuned("sort.count_group_size", 512, kGroupSize);
  // From this length on, a row's low digits may be left to one more read, if a sample suggests no
  // longer runs of equal top digits than the second.
  Index shortest_shortened = tuned("sort.shortest_shortened", 1 << 22, {1 << 20, kMax<int>});
  Index longest_mean_run = tuned("sort.longest_mean_run", 7, {1, 16});
};

struct CpuSortTuning : Tuning {
  // Up to here one work-item sorts a row in its cache.
  Index cached_row = tuned("sort.cached_row", 1 << 17, {1 << 16, 1 << 18});
  Index shortest_share = tuned("sort.shortest_share", 8192, {1024, 1 << 18});  // of a lone row
  Index network_bytes = tuned("sort.network_bytes", 16 << 10, {1, 16 << 10});  // of a batch of rows
  // The keys that one should hold, as long as there are digits for all.
  Index bucket = tuned("sort.bucket", 1 << 14, {1 << 12, 1 << 15});
  Index longest_in_buckets = tuned("sort.longest_in_buckets", 3 << 23, {1, 1 << 26});
  Index items_per_unit = tuned("sort.solos_per_unit", 4, kPerUnit);
  Index keys_per_turn = tuned("sort.keys_per_turn", 4096, {1, 1 << 20});
};

// For the kernels that both families share.
struct PassTuning : Tuning {
  Index chunks_per_unit = tuned("sort.chunks_per_unit", 4, {1, 16});
  Index most_tiles_per_chunk = family == Family::kCpu ? 1 : 4096;  // the CPU's kernels need 1
  Index tabulate_group_size = tuned("sort.tabulate_group_size", 1024, kGroupSize);
  Index scan_group_size = tuned("sort.scan_group_size", 256, {64, 256});
  Index chunks_per_slice = tuned("sort.chunks_per_slice", 8, {1, 64});
  Index outsiders_per_group = tuned("sort.outsiders_per_group", 4096, {256, 1 << 20});
  Index outsider_groups_per_unit = tuned("sort.outsider_groups_per_unit", 8, kPerUnit);
};

}  // namespace sa
