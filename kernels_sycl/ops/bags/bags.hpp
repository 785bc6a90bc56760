#pragma once

#include "reducer/reducer.hpp"

namespace sa {

// For each row that a lookup reads, the sum of its bags' rows of `grad`, whose operator and weights
// are the lookup's. Waits for the number of rows. `make_room` says where they and their sums go.
void bag_gradient(Launcher& launcher, Reduction grad, const Gather& lookup, Partition partition,
                  const std::function<std::pair<void*, void*>(Index)>& make_room);

}  // namespace sa
