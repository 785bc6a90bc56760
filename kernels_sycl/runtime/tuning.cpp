#include "runtime/tuning.hpp"

#include <atomic>

namespace sa {
namespace {

// A call may be reading any of them, so each stays for the process. The latest comes first.
struct Loaded {
  std::string device;
  Family family;
  Numbers numbers;
  const Loaded* earlier;
};

std::atomic<const Loaded*> latest = nullptr;

}  // namespace

void load_tuning(const std::string& device, Family family, Numbers numbers) {
  latest = new Loaded{device, family, std::move(numbers), latest};
}

const Numbers* loaded_tuning(const std::string& device, Family family) {
  const Loaded* each = latest;
  while (each && (each->family != family || each->device != device)) each = each->earlier;
  return each ? &each->numbers : nullptr;
}

Numbers*& noted_numbers() {
  thread_local Numbers* noted = nullptr;
  return noted;
}

std::map<std::string, Valid>& tunable_numbers() {
  static std::map<std::string, Valid> all;
  return all;
}

}  // namespace sa
