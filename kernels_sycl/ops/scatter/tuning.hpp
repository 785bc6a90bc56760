#pragma once

#include "runtime/tuning.hpp"

namespace sa {

// A GPU's bins are exact, so these change no result.
struct BinsTuning : Tuning {
  Index group_size = tuned("bins.group_size", 1024, kGroupSize);
  Index groups_per_unit = tuned("bins.groups_per_unit", 2, {1, 16});
  // Small tables are repeated within so many words, so that fewer lanes meet in one.
  Index repeated_cells = tuned("bins.repeated_cells", 24 << 10, {1, 1 << 16});
};

// These choose between methods, or set the order of a CPU's additions, and so a result's bits.
inline constexpr Index kFewestBinnedRows = 2048, kRowsPerSlot = 4;
inline constexpr Index kShortestPart = 1 << 15, kMostParts = 64;
// The tables may take so much, and the rows' bytes over the share.
inline constexpr Index kTableBytes = 15 << 20, kTableShare = 21;

}  // namespace sa
