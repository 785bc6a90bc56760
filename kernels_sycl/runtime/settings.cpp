#include "runtime/settings.hpp"

#include <charconv>
#include <cstdlib>
#include <string_view>

#include "core/errors.hpp"

namespace sa {
namespace {

// Hands a variable that is set to `accept`, which says whether it understood the value.
template <class Accept>
void read_variable(const char* name, const char* expected, Accept accept) {
  const char* value = std::getenv(name);
  if (value && *value && !accept(std::string_view(value))) {
    throw ValueError(name, " is '", value, "'; it must be ", expected);
  }
}

}  // namespace

Settings Settings::from_environment() {
  Settings settings;
  read_variable("SYCL_ALGOS_KERNELS", "'gpu', 'cpu' or 'nvidia'", [&](std::string_view value) {
    if (value == "gpu") settings.family = Family::kGpu;
    if (value == "cpu") settings.family = Family::kCpu;
    if (value == "nvidia") settings.family = Family::kNvidia;
    return settings.family.has_value();
  });
  read_variable("SYCL_ALGOS_MAX_GROUP_SIZE", "64 or more", [&](std::string_view value) {
    const auto [stop, error] = std::from_chars(value.begin(), value.end(), settings.max_group_size);
    return error == std::errc{} && stop == value.end() && settings.max_group_size >= 64;
  });
  read_variable("SYCL_ALGOS_LOG", "'launch' or 'patch'", [&](std::string_view value) {
    return (settings.log_launches = value == "launch") || value == "patch";
  });
  read_variable("SYCL_ALGOS_POISON", "0 or 1", [&](std::string_view value) {
    return (settings.poisons = value == "1") || value == "0";
  });
  return settings;
}

}  // namespace sa
