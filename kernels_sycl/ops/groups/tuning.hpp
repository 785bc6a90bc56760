#pragma once

#include "core/tuning.hpp"
#include "core/types.hpp"

namespace sa {

struct GroupsTuning {
  // For finding the columns' ranges.
  int group_size;  // an upper bound
  int parts_per_unit;
  int shortest_part;
  // Many words of few rows are folded into one before they are sorted.
  Index fewest_folded;
  Index most_folded_rows;
};

inline constexpr Tunings<GroupsTuning> kGroupsTuning{
    .cpu = {.group_size = 1,
            .parts_per_unit = 4,
            .shortest_part = 1 << 16,
            .fewest_folded = 8,
            .most_folded_rows = 2048},
    .gpu = {.group_size = 256,
            .parts_per_unit = 8,
            .shortest_part = 1 << 13,
            .fewest_folded = 8,
            .most_folded_rows = 1 << 15},
};

// Words of all rows together, which keeps their scratch within the promised 16 MiB.
inline constexpr Index kMostFolded = 1 << 18;

}  // namespace sa
