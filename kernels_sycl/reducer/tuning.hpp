#pragma once

#include "runtime/tuning.hpp"

namespace sa {

struct ScanTuning : Tuning {
  Index bytes_ahead =
      tuned("scan.bytes_ahead", 1 << 20, {1 << 18, 1 << 25});  // that the cache fetches
};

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
inline constexpr int kFewestTileItems = 64;  // while there are fewer tiles than the next
inline constexpr Index kEnoughTiles = 2048;
inline constexpr Index kShortSegment = 256;  // up to which a GPU's work-item takes one whole
inline constexpr Index kCpuStrip = 512;      // columns that one work-item walks
inline constexpr Index kMostBinned = 16384;  // slots of a scatter, for which each tile has bins
// In a longer row of a scan, a tile's wait for the earlier ones costs more than a read.
inline constexpr Index kLongestReadOnce = 1 << 22;

// A GPU cuts equal rows of one column, from this length on, into pieces.
inline constexpr Index kShortestInPieces = 512;
inline constexpr int kPieceItems = 256;
inline constexpr int kPiecePacks = 4, kLookBackPacks = 8;  // that each item holds at once
// A reduction's piece takes so many steps that there are about kEnoughPieces, within these limits.
inline constexpr Index kStepsOfLonePiece = 4, kMostPieceSteps = 16, kEnoughPieces = 4096;
// So few segments of so few elements are each a piece, of a team of this size.
inline constexpr Index kFewSegments = 1024, kFewElements = 1 << 16, kSegmentItems = 128;
// In a scatter of so few elements into so few slots, such a team takes each slot.
inline constexpr Index kFewScattered = 4096, kFewSlots = 2048;
// A scan reads twice if the cache holds its results, and each piece adds up those before it.
inline constexpr Index kMostCachedBytes = 8 << 20, kMostPiecesAdded = 1024;

}  // namespace sa
