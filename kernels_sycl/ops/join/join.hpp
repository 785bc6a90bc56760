#pragma once

#include "ops/groups/groups.hpp"

namespace sa {

enum class How { kInner, kLeft, kSemi, kAnti };

inline constexpr Index kMostRightRows = kMax<std::int32_t> - 1;

struct Pairs {
  Indices left;
  Indices right;  // null for kSemi and kAnti
};

// It waits for the number of pairs, and asks `make_room` where that many go.
void join(Launcher& launcher, const KeyTable& left, const KeyTable& right, How how,
          const std::function<Pairs(Index)>& make_room);

}  // namespace sa
