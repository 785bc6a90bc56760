#pragma once

#include "array/marks.hpp"
#include "ops/groups/groups.hpp"

namespace sa {

struct GroupByRequest {
  KeyTable keys;
  Mask where;  // may be absent
  Reductions reductions;
  // For so many groups: it sets the reductions' results, and gives the places of the keys.
  std::function<std::vector<void*>(Index)> make_room;
};

// Both wait for the number of groups. The second needs no sort, and does nothing but return false
// if the keys are too far apart or an operator is unsuited. `inverse` may get each row's group.
void group_by(Launcher& launcher, const GroupByRequest& request);
bool group_directly(Launcher& launcher, const GroupByRequest& request, Index* inverse = nullptr);

// An operator that needs groups. `order` has their rows, or is null if the values are in it
// already.
void reduce_whole_groups(Launcher& launcher, const Reduction& reduction, Indices order,
                         const Partition& groups);

}  // namespace sa
