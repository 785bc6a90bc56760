// A group finds where a running sum reaches a target.
#pragma once

#include "group/team.hpp"

namespace sa {

// The entry at which a running sum reaches its target, and how much of the target it has to give.
struct Reached {
  u32 index;
  u64 rest;  // 0 if the sum ends short
};

// It ends with a barrier, and needs one between the writing of what `amount(i)` reads and itself.
template <class Group, class Amount, class TargetOf>
SA_INLINE Reached reach(const Group& group, Reached& shared, u32 count, Amount amount,
                        TargetOf target_of) {
  const u32 share = ceil_div<u32>(count, group.size());
  const u32 first = std::min(group.rank() * share, count), end = std::min(first + share, count);
  u64 mine = 0;
#pragma unroll 2
  for (u32 i = first; i < end; ++i) mine += amount(i);
  const Scanned<u64> scanned = group.scan(mine, u64{0}, Plus{});
  const u64 target = target_of(scanned.total);
  if (target > scanned.total) {
    group.sync();
    return {count, 0};
  }
  group.sync();
  if (scanned.before < target && target - scanned.before <= mine) {
    Reached found{first, target - scanned.before};
    for (u64 next; found.index + 1 < end && (next = amount(found.index)) < found.rest;
         ++found.index)
      found.rest -= next;
    shared = found;
  }
  group.sync();
  return shared;
}

}  // namespace sa
