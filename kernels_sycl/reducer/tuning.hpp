#pragma once

#include "core/types.hpp"

namespace sa {

// All constants here set the order of additions, and so the bits of a result and its error bound.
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

inline constexpr ColumnTiles kCpuColumnTiles{256, 64}, kGpuColumnTiles{32, 1 << 16};
inline constexpr int kCpuTile = 8192;        // of one column
inline constexpr int kTileItems = 256;       // on a GPU, unless a scan's team must be smaller
inline constexpr Index kCpuStrip = 512;      // columns that one work-item walks
inline constexpr Index kMostBinned = 16384;  // slots of a scatter, for which each tile has bins
// In a longer row of a scan, waiting for earlier tiles costs more than a read.
inline constexpr Index kLongestReadOnce = 1 << 22;

}  // namespace sa
