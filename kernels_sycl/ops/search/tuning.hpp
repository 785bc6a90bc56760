#pragma once

#include "runtime/tuning.hpp"

namespace sa {

// A guide has a cell for so many keys or values, whichever are fewer, and should stay in a cache.
struct SearchTuning : Tuning {
  Index keys_per_cell = tuned("search.keys_per_cell", 32, 16, {4, 1024});
  Index fewest_cells = tuned("search.fewest_cells", 256, 1 << 15, kThreshold);
  Index most_cells = tuned("search.most_cells", 1 << 19, 1 << 22, {16, 1 << 22});
};

}  // namespace sa
