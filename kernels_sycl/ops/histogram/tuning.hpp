#pragma once

#include "runtime/tuning.hpp"

namespace sa {

struct HistogramTuning : Tuning {
  Index group_size = tuned("histogram.group_size", 512, kGroupSize);
  Index pieces_per_unit = tuned("histogram.pieces_per_unit", 4, {1, 64});
  Index shortest_piece = tuned("histogram.shortest_piece", 1 << 15, 1 << 13, {1 << 10, 1 << 24});
  Index few_edges = tuned("histogram.few_edges", 1024, {1, 1 << 14});  // that one group makes
  // Rows that are typically shorter do not get a group each.
  Index shortest_row = tuned("histogram.shortest_row", 16, 64, {1, 1 << 20});
};

}  // namespace sa
