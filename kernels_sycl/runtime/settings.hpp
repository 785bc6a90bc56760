#pragma once

#include <optional>

#include "runtime/types.hpp"

namespace sa {

// GPU kernels cooperate in work-groups; CPU kernels give each work-item a long stretch of its own.
// NVIDIA's are the GPU kernels, plus paths on which groups wait for each other.
enum class Family { kGpu, kCpu, kNvidia };

struct Settings {
  std::optional<Family> family;
  int max_group_size = kMax<int>;
  bool log_launches = false;

  // Throws std::invalid_argument for a value that means nothing.
  static Settings from_environment();
};

}  // namespace sa
