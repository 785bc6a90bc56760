#pragma once

#include "runtime/tuning.hpp"

namespace sa {

struct GroupsTuning : Tuning {
  // For finding the columns' ranges.
  Index group_size = tuned("groups.group_size", 256, kGroupSize);
  Index parts_per_unit = tuned("groups.parts_per_unit", 4, 8, kPerUnit);
  Index shortest_part = tuned("groups.shortest_part", 1 << 16, 1 << 13, {1 << 10, 1 << 24});
  // Many words of few rows are folded into one before they are sorted.
  Index fewest_folded = tuned("groups.fewest_folded", 8, {2, 1024});
  Index most_folded_rows = tuned("groups.most_folded_rows", 2048, 1 << 15, kThreshold);
};

// Words of all rows together, which keeps their scratch within the promised 16 MiB.
inline constexpr Index kMostFolded = 1 << 18;

}  // namespace sa
