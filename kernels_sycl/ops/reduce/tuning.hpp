#pragma once

#include "core/tuning.hpp"
#include "core/types.hpp"

namespace sa {

// The error bound counts on these: the tree over the tiles' sums, and the tiles of several columns.
inline constexpr Index kFanIn = 64;
inline constexpr Index kTopLevel = 64;  // a level of the tree with no more entries has no parents
inline constexpr int kLongestColumnTile = 4096;

// Scratch of one kind may take `bytes`, plus the input's bytes over `share`.
struct Allowance {
  Index bytes;
  Index share;

  constexpr Index of(Index input_bytes) const { return bytes + input_bytes / share; }
};

// Together they stay within the promised 5% and 16 MiB.
struct Allowances {
  Allowance partials;
  Allowance window;  // of values that are cast first
  Allowance marks = {0, 1};
};

inline constexpr Allowances kForOffsets{.partials = {8 << 20, 32}, .window = {6 << 20, 64}};
// The marks' share holds the tail bits of 4-byte elements.
inline constexpr Allowances kForRuns{
    .partials = {4 << 20, 96}, .window = {4 << 20, 256}, .marks = {6 << 20, 32}};
// The marks and the noted keys, where tiles are long and no value is cast.
inline constexpr Allowance kWithNotedKeys{10 << 20, 26};

// Tiles of several columns are as long as leaves `tasks` of them and their strips.
struct ColumnTiles {
  int shortest;
  int tasks;
};

// Group sizes are upper bounds: a kernel's own limit and local memory may lower them.
struct GpuReduceTuning {
  int group_size;  // of a scan, which sets the length of all tiles of one column
  int column_group_size;
  ColumnTiles column_tiles;
  int longest_read_once;  // row of a scan: in longer ones, waiting for earlier tiles costs more
                          // than a read
};

struct CpuReduceTuning {
  int tile;     // of one column
  Index strip;  // columns that one work-item walks
  ColumnTiles column_tiles;

  int rows_ahead;   // that are prefetched through indices
  Index most_bins;  // that each tile of a scatter may have
};

inline constexpr Tunings<GpuReduceTuning, CpuReduceTuning> kReduceTuning{
    .cpu = {.tile = 8192,
            .strip = 512,
            .column_tiles = {.shortest = 256, .tasks = 64},

            .rows_ahead = 16,
            .most_bins = 16384},
    .gpu = {.group_size = 256,
            .column_group_size = 128,
            .column_tiles = {.shortest = 32, .tasks = 1 << 16},
            .longest_read_once = 1 << 22},
};

}  // namespace sa
