#pragma once

#include "runtime/tuning.hpp"

namespace sa {

// These set the order of additions, and so the bits.
inline constexpr int kSoloChunk = 128, kTeamChunk = 32;

struct UpdateTuning : Tuning {
  // A squad's share is smaller while there are too few items to fill the device.
  Index items_per_unit = tuned("bags.items_per_unit", 2048, {256, 1 << 14});
  Index largest_share = tuned("bags.largest_share", 16, {1, kTeamChunk});
};

}  // namespace sa
