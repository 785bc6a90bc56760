#pragma once

#include "core/rows.hpp"
#include "group/convert.hpp"

namespace sa {

// For each request, the k greatest of its beams' scores plus their tokens' log-probabilities.
struct BeamRequest {
  const void* logits;  // (requests, beams, tokens)
  DType dtype;
  Index requests;
  Index beams;
  Index tokens;  // at most kMostTokens
  RealPerRow scores;
  Index k;          // at most beams * tokens
  void* values;     // (requests, k): float64 if the logits are, else float32
  Indices choices;  // beam * tokens + token
};

void beam_step(Launcher& launcher, const BeamRequest& request);

}  // namespace sa
