#pragma once

#include "runtime/types.hpp"

namespace sa {

struct ReduceTuning {
  int group_size;         // an upper bound: the kernel's own limit and local memory may lower it
  int stage_bytes;        // local memory for a tile's values
  int walk_tile;          // elements that one work-item walks
  int column_walk_bytes;  // with several columns, the bytes of one that a work-item walks
  int fan_in;             // of the tree over the tiles' sums
};

inline constexpr ReduceTuning kReduceTuning{
    .group_size = 256,
    .stage_bytes = 32768,
    .walk_tile = 2048,
    .column_walk_bytes = 2048,
    .fan_in = 64,
};

}  // namespace sa
