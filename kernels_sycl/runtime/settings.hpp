#pragma once

#include <optional>

#include "runtime/tuning.hpp"

namespace sa {

struct Settings {
  std::optional<Family> family;
  int max_group_size = kMax<int>;
  bool log_launches = false;
  bool poisons = false;  // new memory, so that a test sees what no kernel wrote

  // Throws ValueError for a value that means nothing.
  static Settings from_environment();
};

}  // namespace sa
