// The gradient of a lookup is a lookup the other way round: its reads are sorted by row, and each
// row's run of them pools the gradients of their bags.
#pragma once

#include "ops/bags/bags.hpp"

namespace sa {

Indices indices_below(Launcher& launcher, Index limit, Index count);

// How many reads are not skipped, and a row that none is above.
struct Tally {
  Index count = 0;
  Index greatest_row = 0;

  SA_INLINE Tally operator+(Tally other) const {
    return {count + other.count, std::max(greatest_row, other.greatest_row)};
  }
};

// As `list_reads`, for trusted offsets. Only if it `tallies` does it wait and give the true tally.
Tally find_reads(Launcher& launcher, const Reads& to, const Gather& lookup,
                 const Partition& partition, Index table_rows, bool tallies);

// Sorts the reads by row, the skipped ones last, and makes `grad` gather in that order.
Reads sort_reads(Launcher& launcher, const Reads& reads, Tally tally, Reduction& grad);

// Turns a mean into a weighted sum of the sorted reads.
void weigh_means(Launcher& launcher, Reduction& grad, const Reads& reads, const Gather& lookup,
                 const Partition& partition, Index table_rows);

}  // namespace sa
