#pragma once

#include <optional>

#include "core/rows.hpp"

namespace sa {

// `count` bins, between given edges or else of equal width.
struct Binning {
  Index count;
  const void* edges = nullptr;                          // on the device
  DType dtype = {};                                     // of those
  std::optional<std::pair<double, double>> range = {};  // without it, that of the finite keys
};

struct HistogramRequest {
  const void* keys;
  DType dtype;
  Rows rows;
  Binning bins;
  const void* weights;       // may be null
  DType result_dtype;        // theirs, or else int64
  void* results;             // (rows, bins)
  bool gives_slots = false;  // instead, each key's place among those, or -1; as int64
};

// It waits only to find a range on a device without fp64.
void histogram(Launcher& launcher, const HistogramRequest& request);

}  // namespace sa
