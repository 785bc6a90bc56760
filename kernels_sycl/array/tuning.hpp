#pragma once

#include "runtime/tuning.hpp"

namespace sa {

struct ArrayTuning : Tuning {
  Index group_size = tuned("array.group_size", 256, kGroupSize);
  Index offset_chunks_per_unit = tuned("array.offset_chunks_per_unit", 8, kPerUnit);
  // So few offsets are read by the kernel that uses them, which saves a launch.
  Index few_offsets = tuned("array.few_offsets", 8192, {1, 1 << 16});
  Index survey_group_size = tuned("array.survey_group_size", 256, kGroupSize);
  Index range_parts_per_unit = tuned("array.range_parts_per_unit", 4, 8, kPerUnit);
  // What one group takes: keys to look through, rows to sort into classes, and entries to scan.
  Index nan_block = tuned("array.nan_block", 1 << 14, {1 << 10, 1 << 20});
  Index listed_block = tuned("array.listed_block", 1024, {256, 1 << 15});
  Index smallest_scan_block = tuned("array.smallest_scan_block", 1024, {256, 1 << 16});
  Index scan_group_size = tuned("array.scan_group_size", 512, kGroupSize);
  // Each group adds up those before it.
  Index most_scan_blocks = tuned("array.most_scan_blocks", 256, {16, 1024});
};

struct BoundsTuning : Tuning {
  Index group_size = tuned("bounds.group_size", 256, kGroupSize);
  Index single_group_size = tuned("bounds.single_group_size", 512, kGroupSize);
  // A launch costs more than a single group needs for so many offsets.
  Index largest_single_chunk = tuned("bounds.largest_single_chunk", 16384, {1, 1 << 20});
  Index groups_per_unit = tuned("bounds.groups_per_unit", 32, {1, 64});
  Index smallest_block = tuned("bounds.smallest_block", 4096, {1024, 1 << 20});  // of indices
};

}  // namespace sa
