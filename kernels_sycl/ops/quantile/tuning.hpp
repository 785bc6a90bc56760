#pragma once

#include "runtime/tuning.hpp"

namespace sa {

struct QuantileTuning : Tuning {
  Index group_size = tuned("quantile.group_size", 512, kGroupSize);
  // Short rows get smaller teams, and several of them share a group.
  Index keys_per_item = tuned("quantile.keys_per_item", 64, {1, 1024});
  Index keys_per_group = tuned("quantile.keys_per_group", 16384, 1, {1, 1 << 20});
  Index held = tuned("quantile.held", 2048, {256, 2048});  // keys in local memory
  // Up to so many, each finds its rank by counting those before it.
  Index few = tuned("quantile.few", 48, 64, {8, 256});
  // Among such ragged rows, the longer ones get a launch of their own.
  Index short_row = tuned("quantile.short_row", kMax<int>, 1024, {64, kMax<int>});
  Index listed_groups_per_unit = tuned("quantile.listed_groups_per_unit", 4, 8, kPerUnit);
  Index pieces_per_unit = tuned("quantile.pieces_per_unit", 4, {1, 8});  // of few long rows
  Index shortest_piece = tuned("quantile.shortest_piece", 1 << 17, 1 << 14, {1 << 13, 1 << 24});
  // For more quantiles, one sort is faster.
  Index most_selected = tuned("quantile.most_selected", 6, {1, 32});
  // On a GPU that is also so for one short row.
  Index sorted_keys_per_unit = tuned("quantile.sorted_keys_per_unit", 512, {1, 4096});
};

}  // namespace sa
