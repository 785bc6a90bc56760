#pragma once

#include "core/rows.hpp"
#include "group/convert.hpp"

namespace sa {

enum class Method { kLinear, kLower, kHigher, kMidpoint, kNearest };

struct QuantileRequest {
  const void* keys;
  DType dtype;
  Rows rows;
  RealPerRow shares;  // each in [0, 1], and readable on the host unless they are many
  Index share_count;
  Method method;
  bool skipna;
  void* results;  // (shares, rows)
  DType result_dtype;
  const void* shares_on_device = nullptr;  // if they are `many_shares`
};

// For so many, one sort is faster than a search for each.
bool many_shares(const Launcher& launcher, Index count);

void quantile(Launcher& launcher, const QuantileRequest& request);

}  // namespace sa
