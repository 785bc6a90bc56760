#pragma once

#include "runtime/types.hpp"

namespace sa {

// The order that a call asks for.
struct Order {
  DType dtype;
  bool descending = false;
  bool nan_first = false;  // otherwise NaN comes last, whatever the direction
};

}  // namespace sa
