#pragma once

#include <array>

#include "core/tuning.hpp"
#include "core/types.hpp"

namespace sa {

// How long rows are cut.
struct PieceTuning {
  Index per_unit;  // few long rows are cut into about this many for each compute unit
  Index shortest;
  Index per_k;  // so that the pieces' winners are a small part of the input
};

// Short rows, each of which gets a part of a team.
struct SquadTuning {
  Index counted_row;  // up to this long, each key counts those before it
  int counted_keys_per_item;
  int fewest_items;
  int most_items;
  int group_size;
};

// Group sizes are upper bounds: a kernel's own limit and local memory may lower them.
struct GpuTopKTuning {
  PieceTuning pieces;
  SquadTuning squads;
  Index longest_uncut_bytes;  // one team reads this much in the time that a second launch takes
  Index largest_local_k;      // above it, selection runs in passes over global memory
  Index largest_network;      // above this k, the radix sort orders the winners
  Index largest_buffer;       // candidates that a team holds in local memory
  Index whole_row;            // a row up to this long is held whole, without a sampled threshold
  int group_size;             // when there are rows enough to fill the device
  int keys_per_item;          // but shorter rows get smaller teams
  int fewest_keys_per_item;
  int largest_group_size;
  int items_per_unit;                   // work-items that fill a compute unit
  std::array<Index, 4> ragged_classes;  // the longest row of each, which has its own launch
  Index listed_groups_per_unit;
  Index shortest_radix_piece;
  Index radix_groups_per_unit;  // that run at once
  Index wide_digit_row;         // from this typical length on, a pass counts wide digits
  int wide_digit_bits;
  Index ragged_pieces_per_unit;  // more, since a row that is just short of being cut works alone
};

// Rows that run down the columns of an array.
struct ColumnTuning {
  Index shortest_block;  // of a row, which is first known by its best key alone
  Index most_gathered;   // the winning blocks are at most this part of a row
  Index cost_of_gather;  // of one key, in reads of a block's best
};

inline constexpr ColumnTuning kColumnTuning{
    .shortest_block = 16, .most_gathered = 8, .cost_of_gather = 4};

struct CpuTopKTuning {
  PieceTuning pieces;
  Index items_per_unit;
  Index keys_per_turn;
  Index smallest_buffer;    // and the largest sample
  Index buffer_bytes;       // for all work-items together, beyond the size of the results
  Index shortest_sampled;   // row
  Index largest_counted;    // up to this k, each winner finds its rank by counting those before it
  Index few_to_count;       // up to this many candidates, that also finds the winners
  Index most_stripes;       // of a short row, whose best keys give its threshold
  Index largest_striped;    // up to this k, a long row has stripes too
  Index striped_share;      // over k: they take one in so many of its parts
  Index few_for_histogram;  // up to this many candidates, counting with SIMD finds the k-th faster
};

inline constexpr Tunings<GpuTopKTuning, CpuTopKTuning> kTopKTuning{
    .cpu =
        {
            .pieces = {.per_unit = 4, .shortest = 16384, .per_k = 20},
            .items_per_unit = 4,
            .keys_per_turn = 4096,
            .smallest_buffer = 4096,
            .buffer_bytes = 6 << 20,
            .shortest_sampled = 2048,
            .largest_counted = 128,
            .few_to_count = 48,
            .most_stripes = 128,
            .largest_striped = 16,
            .striped_share = 128,
            .few_for_histogram = 2048,
        },
    .gpu =
        {
            .pieces = {.per_unit = 1, .shortest = 16384, .per_k = 20},
            .squads = {.counted_row = 32,
                       .counted_keys_per_item = 4,
                       .fewest_items = 4,
                       .most_items = 64,
                       .group_size = 64},
            .longest_uncut_bytes = 640 << 10,
            .largest_local_k = 8192,
            .largest_network = 1024,
            .largest_buffer = 16384,
            .whole_row = 1024,
            .group_size = 256,
            .keys_per_item = 128,
            .fewest_keys_per_item = 4,
            .largest_group_size = 1024,
            .items_per_unit = 1024,
            .ragged_classes = {16, 256, 1024, 4096},
            .listed_groups_per_unit = 32,
            .shortest_radix_piece = 4096,
            .radix_groups_per_unit = 4,
            .wide_digit_row = 131072,
            .wide_digit_bits = 11,
            .ragged_pieces_per_unit = 8,
        },
};

}  // namespace sa
