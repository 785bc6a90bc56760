// A threshold guessed from a sample lets one read of a row discard nearly all of it. A bad guess is
// noticed and costs only time.
#pragma once

#include "runtime/types.hpp"

namespace sa {

struct Sample {
  static constexpr u32 kRun = 8;  // neighbours taken together, since memory is read in sectors

  // `count` must be at least 16 runs.
  SA_INLINE Sample(Index count, Index k, Index most)
      : size(std::min(count / 16, most) / kRun * kRun), stride(count / (size / kRun)) {
    // The sample holds about `expected` of the winners. The margin is 3.5 standard deviations, and a
    // run for rows that are in order.
    const float expected = static_cast<float>(k) * size / count;
    rank = expected + 3.5f * __builtin_sqrtf(expected) + kRun + 2;
  }

  // One run from each stride, at a scrambled place so that periodic rows do not fool it.
  SA_INLINE Index position(u32 i) const {
    const u32 run = i / kRun;
    const u32 scrambled = (run + 1) * 0x9e3779b9u;
    const u32 places = std::min<Index>(stride / kRun, kMax<u32>);
    return run * stride + (u64{scrambled} * places >> 32) * kRun + i % kRun;
  }

  // How many keys may pass the threshold when the guess is unluckily generous.
  Index most_candidates() const { return (rank + 4 * __builtin_sqrtf(rank)) * stride / kRun; }

  u32 size;
  Index stride;
  u32 rank;  // the sample's key of this rank is the threshold
};

}  // namespace sa
