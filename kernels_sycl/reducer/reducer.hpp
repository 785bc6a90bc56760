// The one engine for reductions and scans, which the primitives share.
#pragma once

#include <functional>
#include <span>

#include "core/operators.hpp"
#include "core/rows.hpp"
#include "group/convert.hpp"

namespace sa {

// Tables that are stacked in the values, and share the segments in order. Whatever the two arrays
// hold, no table reaches beyond the values.
struct Tables {
  Index count = 0;  // 0 if the values are one table
  Indices rows;
  Indices batch_offsets;  // if null, the tables share the segments equally
};

// Element i is row `indices[i]` of its table. An index that lies outside it is skipped.
struct Gather {
  Indices indices;  // if null, element i is row i
  Tables tables = {};
  bool is_trusted = false;  // none is skipped, and argmin and argmax give the best element's index
};

// Values of shape (rows, columns), and what to make of each segment of their elements.
struct Reduction {
  const void* values;  // may be null for a count
  DType dtype;
  Index rows;
  Index columns;
  Operator op;
  DType result_dtype;       // the values count as cast to it first, unless it holds positions
  void* results = nullptr;  // (segments, columns); it overlaps no input
  Gather gather = {};
  RealPerRow weights = {};   // of the elements of a sum, if it has data
  Index weight_columns = 1;  // each weighs as many neighbouring columns of the values
  RealPerRow partner = {};   // the second column of an operator that takes a pair
  bool skipna = false;
  Index ddof = 0;
  bool empty_is_zero = false;  // for a mean or a maximum
  bool combines = false;       // with what the results hold; for sum, prod, min and max
};

// The dtype that the kernels read: the values' own if the wider accumulator then gives what casting
// first would, else the result's.
DType dtype_read(const Reduction& reduction);

// They have the same elements, so whatever they can share is done once.
using Reductions = std::span<Reduction>;

// Offsets that are not trusted are read as the running maximum of their values clipped to
// [0, elements]. Without offsets, the segments are equally long and cover the elements.
struct Partition {
  Index elements;
  Index count;
  Indices offsets = {};
  bool is_trusted = true;
  // Only for several columns, and under 2^32 segments. If not 0, those come in batches of so many,
  // and the results have each batch's first, then each one's second, and so on.
  u32 batch = 0;
  Index longest = -1;  // of the offsets' segments, if the host knows
};

// With offsets that can be trusted.
Partition repaired(Launcher& launcher, Partition partition);

void segment_reduce(Launcher& launcher, Reductions reductions, const Partition& partition);

// The running sum, product, minimum or maximum within each segment, or each run of equal keys. The
// results have the values' shape. Elements in no segment are copied.
void scan(Launcher& launcher, const Reduction& reduction, const Partition& partition,
          bool is_exclusive);
void scan_runs(Launcher& launcher, const Reduction& reduction, const void* keys, DType key_dtype,
               bool is_exclusive);

// Each has an entry for each run. All but the keys may be null.
struct Runs {
  void* keys;
  Index* counts = nullptr;
  Index* firsts = nullptr;   // from the origins
  Index* offsets = nullptr;  // and one for the end of the last
};

// A run is a stretch of equal keys.
struct RunsRequest {
  const void* keys;
  DType key_dtype;
  Index elements;
  Reductions reductions = {};
  const Index* origins = nullptr;  // if the keys were sorted, where each came from
  Index* inverse = nullptr;        // if not null: filled with the run of each original position
};

// Waits for the number of runs. `make_room` says where that many go, and sets the reductions'
// results.
void reduce_runs(Launcher& launcher, const RunsRequest& request,
                 const std::function<Runs(Index)>& make_room);

// Both reduce each element into the row of the results that its slot names, or skip it if that is
// not below `size`. The first needs no order, and does nothing but return false if it is unsuited.
// With `places`, a run of equal slots goes to the row that its first element has there.
bool scatter_unsorted(Launcher& launcher, const Reduction& reduction, Indices slots, Index count,
                      Index size);
void scatter_sorted(Launcher& launcher, Reductions reductions, Indices slots, Index count,
                    Index size, Indices places = {});
// Whether a GPU's `scatter_unsorted` may take it, in one launch.
bool is_small_scatter(const Launcher& launcher, Index count, Index size);

}  // namespace sa
