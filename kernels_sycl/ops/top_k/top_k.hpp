#pragma once

#include "core/order.hpp"
#include "core/rows.hpp"

namespace sa {

enum class Arrangement { kAny, kByRank, kByIndex };

// The first k of each row's stable sort. The outputs are (rows, k) and overlap no input.
struct TopKRequest {
  const void* keys = nullptr;
  Rows rows = {};
  Order order;
  Index k;
  Arrangement arrangement;
  void* values = nullptr;  // may be null
  Indices indices = {};
  PerRow index_offset = {};
  Index fill_index = -1;
  u64 fill_bits = 0;
  bool detect_overflow = false;
  // Above 1, the keys have the shape (rows / step, length, step), and no window.
  Index step = 1;
};

// Whether rows of this length may have a step. Otherwise copying them together is as fast.
bool takes_step(Index length, Index k);

// Indices that their type cannot hold saturate. With `detect_overflow` the call waits, and returns
// whether any did.
bool top_k(Launcher& launcher, const TopKRequest& request);

}  // namespace sa
