#pragma once

#include "runtime/types.hpp"

namespace sa {

// Group sizes are upper bounds: a kernel's own limit and local memory may lower them.
struct TopKTuning {
  Index largest_local_k;  // above it, selection runs in passes over global memory
  Index largest_network;  // above this k, the radix sort orders the winners
  Index counted_row;      // up to this long, each key counts those before it
  Index largest_buffer;   // candidates that a team holds in local memory
  Index whole_row;        // a row up to this long is held whole, without a sampled threshold
  int group_size;         // when there are rows enough to fill the device
  int keys_per_item;      // but shorter rows get smaller teams
  int largest_group_size;
  int items_per_unit;     // work-items that fill a compute unit
  Index pieces_per_unit;  // few long rows are cut into about this many for each compute unit
  Index shortest_piece;
  Index piece_per_k;       // so that the pieces' winners are a small part of the input
  Index short_ragged_row;  // ragged rows up to this long get small teams of their own
  Index radix_piece;
  Index shortest_radix_piece;  // pieces shrink to this, as long as all their groups run at once
  Index radix_groups_per_unit;
  Index cpu_smallest_buffer;
  Index cpu_buffer_bytes;  // for all work-items together, beyond the size of the results
};

inline constexpr TopKTuning kTopKTuning{
    .largest_local_k = 8192,
    .largest_network = 1024,
    .counted_row = 64,
    .largest_buffer = 16384,
    .whole_row = 1024,
    .group_size = 256,
    .keys_per_item = 64,
    .largest_group_size = 1024,
    .items_per_unit = 1024,
    .pieces_per_unit = 1,
    .shortest_piece = 16384,
    .piece_per_k = 20,
    .short_ragged_row = 4096,
    .radix_piece = 16384,
    .shortest_radix_piece = 4096,
    .radix_groups_per_unit = 4,
    .cpu_smallest_buffer = 4096,
    .cpu_buffer_bytes = 6 << 20,
};

}  // namespace sa
