#pragma once

#include "reducer/reducer.hpp"

namespace sa {

// Each of the segments' elements gets its segment's item of 1, 2, 4 or 8 bytes, or 0. If `from` is
// null, it gets the segment's number, or -1. The offsets must ascend.
void repeat(Launcher& launcher, const Partition& segments, void* to, const void* from,
            int item_bytes);

}  // namespace sa
