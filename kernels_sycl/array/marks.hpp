// A bit for each row, with enough counts to give any row's place among the marked ones at once.
#pragma once

#include "core/rows.hpp"

namespace sa {

// It holds for the rows that are not zero.
struct Mask {
  const void* data = nullptr;
  DType dtype;

  // The bits that count: a float's sign does not.
  SA_INLINE u64 magnitude() const { return kMax<u64> >> (64 - 8 * dtype.bytes + dtype.is_float()); }
};

struct Marks {
  static constexpr int kWordRows = 32, kTileWords = 256, kTileRows = kWordRows * kTileWords;

  struct alignas(8) Word {
    u32 bits;
    u32 before;  // in its tile

    SA_INLINE bool has(u32 row) const { return bits >> row % kWordRows & 1; }
    SA_INLINE u32 place_of(u32 row) const {
      return before + __builtin_popcount(bits & ((1u << row % kWordRows) - 1));
    }
  };

  const Word* words;    // of whole tiles
  const Index* starts;  // of each tile, and then the total
  Index tiles;

  SA_INLINE const Index* total() const { return starts + tiles; }
  // -1 if it is not marked.
  SA_INLINE Index place_of(Index row) const {
    const Word word = words[static_cast<u64>(row) / kWordRows];
    return word.has(row) ? starts[static_cast<u64>(row) / kTileRows] + word.place_of(row) : -1;
  }
};

// Marks the rows for which the mask holds; or with `inverts`, the others.
Marks mark(Launcher& launcher, Mask mask, Index rows, bool inverts = false);

// Both write for the first `most` marked rows: their numbers, or their items of 1, 2, 4 or 8 bytes.
void list_marked(Launcher& launcher, const Marks& marks, Indices to, Index most);
void keep_marked(Launcher& launcher, const Marks& marks, void* to, const void* from, int item_bytes,
                 Index most);

}  // namespace sa
