#pragma once

#include "core/order.hpp"
#include "core/rows.hpp"

namespace sa {

struct SearchRequest {
  const void* sorted;  // (rows, length)
  Order order;
  Index rows;
  Index length;
  const void* values;  // (rows, count / rows)
  DType dtype;
  Index count;
  bool passes_equal;  // a value goes after the keys that equal it
  Indices results;
};

void search(Launcher& launcher, const SearchRequest& request);

}  // namespace sa
