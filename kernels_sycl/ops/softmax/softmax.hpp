#pragma once

#include "reducer/reducer.hpp"

namespace sa {

struct SoftmaxRequest {
  const void* values;  // (rows, columns)
  DType dtype;
  Index columns;
  Partition groups;  // of the rows; with an index, only its two counts hold
  Indices index;     // may be null
  bool is_log;
  void* results;
  bool may_stage;  // whether the results may be written while memory can still run out
};

void softmax(Launcher& launcher, const SoftmaxRequest& request);

}  // namespace sa
