#pragma once

#include "runtime/lane.hpp"
#include "runtime/rows.hpp"

namespace sa {

enum class Operator { kSum, kProd, kMin, kMax, kMean, kArgMin, kArgMax };

// Values of shape (elements, columns), and what to make of each segment of them.
struct Reduction {
  const void* values;
  DType dtype;
  Index columns;
  Operator op;
  DType result_dtype;  // but for argmin and argmax, the values count as cast to it first
};

// `results` is (segments, columns) and overlaps no input. Offsets that are not `trusted` are read
// as the running maximum of their values clipped to [0, elements].
void segment_reduce(Stream& stream, const Reduction& reduction, Index elements, Indices offsets,
                    Index segments, bool trusted, void* results);

// A run is a stretch of equal keys.
struct RunsRequest {
  const void* keys;
  DType key_dtype;
  Index elements;
  const Reduction* reduction;  // may be null
  bool counts;
  // If the keys were sorted, where each came from. argmin and argmax then give those positions.
  const Index* origins;
  Index* inverse;  // if not null: filled with the run of each original position; adds `firsts`
  Usm usm;
};

// Each block has an entry, or a row of values, for each run.
struct Runs {
  Index count = 0;
  Block keys;
  Block values;
  Block counts;
  Block firsts;
};

// Waits for the number of runs.
Runs reduce_runs(Stream& stream, const RunsRequest& request);

}  // namespace sa
