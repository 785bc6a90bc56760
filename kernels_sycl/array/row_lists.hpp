// Ragged rows, sorted into classes by length so that each class gets the kernel that suits it.
#pragma once

#include <array>

#include "core/rows.hpp"

namespace sa {

// Some rows, in no order; or, without `rows`, all of them.
struct RowList {
  Index most = 0;  // what the host knows of its size
  const Index* rows = nullptr;
  const u64* count = nullptr;

  SA_INLINE Index size() const { return rows ? *count : most; }
  SA_INLINE Index operator[](Index i) const { return rows ? rows[i] : i; }
};

inline constexpr int kRowClasses = 4;

// List c holds the rows longer than floors[c] that are in no later list. The floors must not fall.
std::array<RowList, kRowClasses> list_rows(Launcher& launcher, const Rows& rows,
                                           std::array<Index, kRowClasses> floors);

}  // namespace sa
