#pragma once

#include "core/rows.hpp"
#include "group/convert.hpp"

namespace sa {

inline constexpr Index kMostTokens = kMax<std::int32_t>;

// One token for each row of logits. Settings that are out of range are clamped.
struct SampleRequest {
  const void* logits;
  DType dtype;
  Index rows;
  Index tokens;  // in each row
  RealPerRow temperature;
  PerRow top_k;
  RealPerRow top_p;
  RealPerRow min_p;
  RealPerRow uniform;
  Indices results;
};

void sample(Launcher& launcher, const SampleRequest& request);

}  // namespace sa
