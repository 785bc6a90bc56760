#pragma once

#include <array>

#include "core/rows.hpp"
#include "runtime/tuning.hpp"

namespace sa {

// How long rows are cut.
struct PieceTuning : Tuning {
  // Few long rows are cut into about so many. A ragged one that is just too short works alone.
  Index per_unit = tuned("top_k.pieces_per_unit", 1, {1, 16});
  Index ragged_per_unit = tuned("top_k.ragged_pieces_per_unit", 4, 8, {1, 16});
  Index shortest = tuned("top_k.shortest_piece", 16384, {8192, 1 << 22});
  // One team reads so much in the time that a second launch takes.
  Index longest_uncut_bytes = tuned("top_k.longest_uncut_bytes", 640 << 10, kThreshold);

  // The spacing that gives each compute unit its share of pieces.
  Index spacing_for(const Rows& rows, Index units) const {
    return ceil_div(rows.elements(), (rows.ragged() ? ragged_per_unit : per_unit) * units);
  }
};

// Short rows, each of which gets a part of a team.
struct SquadTuning : Tuning {
  // Up to this long, each key counts those before it.
  Index counted_row = tuned("top_k.counted_row", 32, {8, 64});
  Index counted_keys_per_item = tuned("top_k.counted_keys_per_item", 4, {1, 16});
  Index fewest_items = tuned("top_k.fewest_squad_items", 4, {1, 32});
  Index group_size = tuned("top_k.squads_group_size", 64, {64, 256});
};

struct GpuTopKTuning : Tuning {
  // Above the first, selection runs in passes; above the second, the radix sort orders the winners.
  Index largest_local_k = tuned("top_k.largest_local_k", 8192, {1024, 8192});
  Index largest_network = tuned("top_k.largest_network", 1024, {64, 4096});
  Index many_rows_per_unit = tuned("top_k.many_rows_per_unit", 8, kPerUnit);
  // A row up to this long is held whole, without a sampled threshold.
  Index whole_row = tuned("top_k.whole_row", 1024, {512, 2048});
  // Registers hold the keys if they are few, or if one in so many of a row that fits them wins.
  Index held_keys_per_unit = tuned("top_k.held_keys_per_unit", 1 << 15, {1, 1 << 17});
  Index held_share = tuned("top_k.held_share", 12, {1, 1024});
  Index held_rows_per_unit =
      tuned("top_k.held_rows_per_unit", 2, {1, 64});  // that would suit squads
  Index shortest_held_piece = tuned("top_k.shortest_held_piece", 1024, {512, 16384});
  // A row that one full team could hold is still cut if at most one in so many of its keys wins.
  Index cut_share = tuned("top_k.cut_share", 128, {16, 1 << 14});
  // Up to so many keys, an item holds fewer of them.
  Index light_keys_per_unit = tuned("top_k.light_keys_per_unit", 4096, {1, 1 << 16});
  // Rows that are far fewer than the compute units take the passes from this k on.
  Index smallest_spread_k = tuned("top_k.smallest_spread_k", 4096, {1024, 16384});
  // While there are rows enough to fill the device, and shorter ones get smaller teams.
  Index group_size = tuned("top_k.group_size", 256, kGroupSize);
  Index keys_per_item = tuned("top_k.keys_per_item", 128, {1, 1024});
  // While there are not.
  Index largest_group_size = tuned("top_k.largest_group_size", 1024, kGroupSize);
  Index fewest_keys_per_item = tuned("top_k.fewest_keys_per_item", 4, {1, 64});
  Index items_per_unit = tuned("top_k.items_per_unit", 1024, {64, 4096});
  Index listed_groups_per_unit = tuned("top_k.listed_groups_per_unit", 32, kPerUnit);
  Index shortest_radix_piece = tuned("top_k.shortest_radix_piece", 4096, {4096, 1 << 20});
  Index radix_items_per_unit = tuned("top_k.radix_items_per_unit", 1024, {256, 2048});  // at once
  // For rows that are fewer than the compute units. Larger teams add up fewer tables of counts.
  Index spread_group_size = tuned("top_k.spread_group_size", 512, kGroupSize);
  // From this typical length on, a pass counts wide digits.
  Index wide_digit_row = tuned("top_k.wide_digit_row", 1 << 17, {1 << 17, kMax<int>});
};

// Few long rows with a large k, whose thresholds a sample brackets.
struct BracketTuning : Tuning {
  Index smallest_k = tuned("top_k.smallest_bracketed_k", 1024, {256, 1 << 20});
  Index shortest_row = tuned("top_k.shortest_bracketed_row", 1 << 15, {1 << 12, 1 << 24});
  Index fewest_units_per_row = tuned("top_k.units_per_bracketed_row", 8, {1, 64});
  // Of a row, on average. Up to the first, half the sample will do.
  Index few_set_aside = tuned("top_k.few_set_aside", 12 << 10, {1, 1 << 20});
  Index most_set_aside = tuned("top_k.most_set_aside", 24 << 10, {1, 1 << 20});
  Index keys_for_each_draw = tuned("top_k.keys_for_each_draw", 1 << 16, {1 << 10, 1 << 20});
  // A compute unit gets a further team for each so many keys, up to the second.
  Index keys_per_group = tuned("top_k.bracket_keys_per_group", 1 << 15, {1 << 12, 1 << 20});
  Index groups_per_unit = tuned("top_k.bracket_groups_per_unit", 2, {1, 8});
  Index group_size = tuned("top_k.bracket_group_size", 512, kGroupSize);
  Index tile = tuned("top_k.bracket_tile", 4096, {1024, 1 << 16});  // a piece has whole ones
};

struct CpuTopKTuning : Tuning {
  Index items_per_unit = tuned("top_k.solos_per_unit", 4, kPerUnit);
  Index keys_per_turn = tuned("top_k.keys_per_turn", 4096, {1, 1 << 20});
};

inline constexpr Index kPiecePerK = 20;  // so that the pieces' winners are few beside the input
inline constexpr Index kMostSquadItems = 64;
inline constexpr Index kLargestBuffer = 16384;  // candidates that a team holds in local memory
inline constexpr int kWideDigitBits = 11;
// The longest ragged row of each class, which has its own launch.
inline constexpr std::array<Index, 4> kRaggedClasses{16, 256, 1024, 4096};

inline constexpr Index kMostBracketedPieces = 512;  // of a row
inline constexpr int kMostContestants = 256;        // in its sample
inline constexpr Index kFewestUnits = 16;           // a smaller device counts as having so many
// The keys that are set aside take at most so many bytes, plus the input's over the share.
inline constexpr Index kAsideBytes = 12 << 20, kAsideShare = 5;

// Rows that run down the columns of an array.
inline constexpr Index kShortestBlock = 16;  // which is first known by its best key alone
inline constexpr Index kMostGathered = 8;    // the winning blocks are at most this part of a row
inline constexpr Index kCostOfGather = 4;    // of one key, in reads of a block's best

// Compiled into the CPU's kernel.
inline constexpr Index kSmallestBuffer = 4096;   // and the largest sample
inline constexpr Index kBufferBytes = 6 << 20;   // of all work-items, beyond the results' size
inline constexpr Index kShortestSampled = 2048;  // row
inline constexpr Index kLargestCounted = 128;    // up to this k, winners are ranked by counting
inline constexpr Index kFewToCount = 48;         // among so many candidates that finds them too
inline constexpr Index kMostStripes = 128;       // of a short row; their best give its threshold
inline constexpr Index kLargestStriped = 16;     // up to this k, a long row has stripes too
inline constexpr Index kStripedShare = 128;      // over k: they take one in so many of its parts
inline constexpr Index kFewForHistogram = 2048;  // among so many, SIMD counts find the k-th faster

}  // namespace sa
