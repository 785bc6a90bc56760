// Numbers that are read at a launch, and that a file may replace for one kind of device. None of
// them changes a result. Those that do, and those that are compiled in, are constants instead.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/types.hpp"

namespace sa {

// GPU kernels cooperate in work-groups; CPU kernels give each work-item a long stretch of its own.
// NVIDIA's are the GPU kernels, plus paths on which groups wait for each other.
enum class Family { kGpu, kCpu, kNvidia };

// Every number from `low` to `high` must work, whatever the others are.
struct Valid {
  Index low;
  Index high;
};

// A group's size is an upper bound: a kernel's own limit and local memory may lower it.
inline constexpr Valid kGroupSize{64, 1024}, kPerUnit{1, 256}, kThreshold{1, kMax<int>};

using Numbers = std::map<std::string, Index, std::less<>>;

// What a device of that name reads from now on.
void load_tuning(const std::string& device, Family family, Numbers numbers);
const Numbers* loaded_tuning(const std::string& device, Family family);
// All that any library reads.
std::map<std::string, Valid>& tunable_numbers();

// While it is not null, it gets the numbers that this thread's calls read.
Numbers*& noted_numbers();

// The base of a struct whose members are initialised by `tuned`.
struct Tuning {
  Family family;
  const Numbers* loaded;
  Numbers* noted = nullptr;
  bool lists = false;

  Index tuned(std::string_view name, Index on_cpu, Index on_gpu, Valid valid) const {
    if (lists) tunable_numbers().emplace(name, valid);
    Index number = family == Family::kCpu ? on_cpu : on_gpu;
    if (loaded) {
      if (const auto found = loaded->find(name); found != loaded->end()) number = found->second;
    }
    if (noted) noted->emplace(name, number);
    return number;
  }

  Index tuned(std::string_view name, Index usual, Valid valid) const {
    return tuned(name, usual, usual, valid);
  }
};

template <class Tuned>
inline const bool kIsListed = Tuned{{Family::kGpu, nullptr, nullptr, true}}.lists;

}  // namespace sa
