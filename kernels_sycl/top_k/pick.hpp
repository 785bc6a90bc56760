#pragma once

#include "group/rank.hpp"

namespace sa {

// The digit that the k-th key has, how many keys have a lower one, and how many share it.
template <class Count>
struct Pick {
  u32 digit;
  Count lower;
  Count equal;
};

// One sub-group reads a histogram of at least k keys; k counts from 1.
template <class Count>
SA_INLINE Pick<Count> pick_digit(const SubGroup& sub, const Count* histogram, Count k) {
  const int share = kDigits / sub.width();
  const Count* mine = static_cast<const Count*>(
      __builtin_assume_aligned(histogram + sub.lane() * share, kPackBytes));
  Count sum = 0;
#pragma unroll
  for (int i = 0; i < share; ++i) sum += mine[i];
  const Count upto = sub.inclusive_scan(sum, Plus{});
  Pick<Count> pick{};
  Count lower = upto - sum;
#pragma unroll
  for (int i = 0; i < share; ++i) {
    if (lower < k) pick = {static_cast<u32>(sub.lane() * share + i), lower, mine[i]};
    lower += mine[i];
  }
  return sub.from_lane(pick, sycl::ctz(sub.ballot(upto >= k)));
}

}  // namespace sa
