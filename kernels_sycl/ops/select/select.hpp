#pragma once

#include "array/marks.hpp"

namespace sa {

// Items of 1, 2, 4 or 8 bytes get these bits, from the marks' total up to `size`. That total
// goes to `count`, unless it is null.
void pad_selection(Launcher& launcher, const Marks& marks, void* items, int item_bytes, Index size,
                   u64 bits, Index* count);

}  // namespace sa
