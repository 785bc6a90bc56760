#pragma once

#include <vector>

#include "array/marks.hpp"
#include "reducer/reducer.hpp"

namespace sa {

// Reduces each element into the row of the results that its index names, if that is below `size`.
void scatter_reduce(Launcher& launcher, Reductions reductions, Indices index, Index count,
                    Index size);

// An integer column, as one digit of a slot: each key minus `low`, which wraps.
struct Digit {
  const void* keys;
  int bytes;
  u64 low;
  u32 span;
};

// What a slot holds of one reduction before it is finished.
struct Total {
  u64 bits;
  Index nans;  // that were skipped
};

// Reductions into few slots, in one read and with no sort.
class Bins {
 public:
  static bool suit(const Launcher& launcher, Reductions reductions, Index rows, Index key_bytes,
                   Index size);

  // The first digit is the most significant. `where` may be absent. A row with a digit that is not
  // below its span is a stray, and is skipped.
  Bins(Launcher& launcher, std::span<const Digit> digits, Mask where, Index rows,
       Reductions reductions);

  // To each slot's row of the results, or to its place among the marked ones. Without values,
  // "first" and "last" give positions.
  void write(Reductions reductions, const Marks* places = nullptr) const;
  // Each row's slot, as its place among the marked ones. There must be no stray.
  void write_places(Index* to, const Marks& places) const;

  u32 size = 1;
  Index* counts;  // for each slot, and then whether there was a stray

 private:
  Launcher& launcher_;
  const Digit first_;
  std::span<Digit> others_;  // on the device
  const Index rows_;
  Total* totals_;  // [reduction][slot]
};

}  // namespace sa
