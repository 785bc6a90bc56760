#pragma once

#include "core/rows.hpp"

namespace sa {

// Python reads this as nine int64, in this order. A position or table is -1 if there is no such
// fault.
struct BoundsFindings {
  Index bad_indices = 0;
  Index bad_offsets = 0;
  Index index_position = -1;  // the first bad index
  Index index_value = 0;
  Index index_table = -1;
  Index index_bag = -1;
  Index offset_position = -1;  // the first bad offset
  Index offset_value = 0;
  Index bad_table = -1;  // the first with a negative row count or bad batch offsets; nothing else
                         // is checked
};

struct BoundsRequest {
  Indices rows_per_table;
  Index tables;
  Indices indices;
  Index count;
  Indices offsets;  // bags + 1 of them
  Index bags;
  Indices batch_offsets;  // tables + 1 of them; if null, the tables share the bags equally
  bool allow_trailing;
  bool repair;
  bool repair_despite_offsets;  // if false, a bad offset leaves everything as it is
  BoundsFindings* findings;
  Index* longest_bag;  // may be null; it means nothing if an offset is bad
};

void bounds_check(Launcher& launcher, const BoundsRequest& request);

}  // namespace sa
