#pragma once

#include "core/rows.hpp"
#include "group/convert.hpp"

namespace sa {

inline constexpr Index kMostTokens = kMax<std::int32_t>;
inline constexpr Index kLongestDraft = 4096;
// A row's group ranks up to so many of its greatest logits itself. Top-K finds more.
inline constexpr Index kMostRanked = 256;

// Rows of `length` elements, which start `step` elements apart.
struct SpacedRows {
  const void* data = nullptr;
  DType dtype = {};
  Index length = 0;
  Index step = 0;
};

// Settings that are out of range are clamped. They are one for each sequence, which has `positions`
// neighbouring rows. `allowed` and `uniform` are one for each row.
struct SampleRequest {
  SpacedRows logits;
  Index rows;
  u32 positions = 1;
  const u32* allowed = nullptr;
  Index allowed_step = 0;
  RealPerRow temperature;
  PerRow top_k;
  RealPerRow top_p;
  RealPerRow min_p;
  RealPerRow uniform = {};
  PerRow seed = {};
  PerRow step = {};
  Indices results = {};
};

// What changes the logits of the tokens that a row lists. Others in a list are padding.
struct Penalties {
  SpacedRows biased;
  SpacedRows biases;
  SpacedRows prompt;
  SpacedRows generated;
  RealPerRow repetition;
  RealPerRow presence;
  RealPerRow frequency;

  Index listed() const { return biased.length + prompt.length + generated.length; }
};

// Of the logits as given. With a `count` above kMostRanked those must be dense.
struct LogProbabilities {
  float* of_drawn = nullptr;
  Index count = 0;
  Index* top_tokens = nullptr;
  float* of_top = nullptr;
};

struct Drafts {
  SpacedRows tokens;         // of each sequence
  SpacedRows probabilities;  // of each of those; without them, each was certain
  Index* results;
  Index* accepted;
};

void sample(Launcher& launcher, const SampleRequest& request, const Penalties& penalties,
            const LogProbabilities& reported);
void probabilities(Launcher& launcher, const SampleRequest& request, const Penalties& penalties,
                   float* results);
void verify_draft(Launcher& launcher, const SampleRequest& request, const Drafts& drafts);

}  // namespace sa
