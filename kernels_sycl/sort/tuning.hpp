#pragma once

#include "runtime/types.hpp"

namespace sa {

// Group sizes are upper bounds: a kernel's own limit and local memory may lower them.
struct PassTuning {
  int group_size;
  int keys_per_item;
  int resident_groups;
};

#ifndef TA
#define TA 512, 16, 2
#endif
#ifndef TB
#define TB 512, 16, 2
#endif
#ifndef TC
#define TC 512, 12, 2
#endif
constexpr PassTuning pass_tuning(std::size_t key_bytes, std::size_t payload_bytes) {
  if (key_bytes == 8 || payload_bytes == 8) return {TC};
  if (payload_bytes) return {TB};
  return {TA};
}

constexpr PassTuning local_tuning(std::size_t key_bytes) {
  return {.group_size = 1024, .keys_per_item = key_bytes == 8 ? 8 : 16, .resident_groups = 1};
}

struct SortTuning {
  Index tiny_row;          // up to here rows are merge-sorted, many to a group
  int tiny_group_size;
  int count_group_size;
  int chunks_per_unit;  // groups of the counting kernel for each compute unit
  Index cpu_row;        // up to here one CPU work-item sorts a row in its cache
  Index cpu_insertion_row;
  Index cpu_tile;
};

inline constexpr SortTuning kSortTuning{
    .tiny_row = 256,
    .tiny_group_size = 256,
    .count_group_size = 512,
    .chunks_per_unit = 4,
    .cpu_row = 1 << 16,
    .cpu_insertion_row = 24,
    .cpu_tile = 1 << 16,
};

}  // namespace sa
