#pragma once

#include "runtime/types.hpp"

namespace sa {

// Group sizes are upper bounds: a kernel's own limit and local memory may lower them.
struct PassTuning {
  int group_size;
  int keys_per_item;
  int resident_groups;
};

// Larger tiles write longer runs, which memory takes faster. NVIDIA's registers hold twice the keys
// that we count on elsewhere.
constexpr PassTuning pass_tuning(std::size_t key_bytes, std::size_t payload_bytes, bool nvidia) {
  const bool wide = key_bytes == 8 || payload_bytes == 8;
  if (!nvidia) return {.group_size = 512, .keys_per_item = wide ? 12 : 16, .resident_groups = 2};
  if (!wide && payload_bytes == 0)
    return {.group_size = 256, .keys_per_item = 32, .resident_groups = 2};
  return {.group_size = 512, .keys_per_item = wide ? 24 : 32, .resident_groups = 1};
}

constexpr PassTuning local_tuning(std::size_t key_bytes) {
  return {.group_size = 1024, .keys_per_item = key_bytes == 8 ? 8 : 16, .resident_groups = 1};
}

struct SortTuning {
  Index tiny_row;  // up to here rows are merge-sorted, many to a group
  int tiny_group_size;
  int count_group_size;
  int chunks_per_unit;  // groups of the counting kernel for each compute unit
  Index cpu_row;        // up to here one CPU work-item sorts a row in its cache
  Index cpu_insertion_row;
  u32 cpu_tile;  // an upper bound: local memory may lower it
};

inline constexpr SortTuning kSortTuning{
    .tiny_row = 256,
    .tiny_group_size = 256,
    .count_group_size = 512,
    .chunks_per_unit = 4,
    .cpu_row = 1 << 16,
    .cpu_insertion_row = 24,
    .cpu_tile = 1 << 15,
};

}  // namespace sa
