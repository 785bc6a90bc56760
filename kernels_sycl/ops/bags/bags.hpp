#pragma once

#include "reducer/reducer.hpp"

namespace sa {

// For each position of a lookup, its row of the stacked tables and its bag. A position that is
// skipped has the row -1 and the bag 0.
struct Reads {
  Indices rows;
  Indices bags;
  Index count;
  // If not 0, each table has so many bags, and they are numbered across the tables first.
  Index batch = 0;
};

// The tables have `table_rows` in all.
void list_reads(Launcher& launcher, const Reads& to, const Gather& lookup, Partition partition,
                Index table_rows);

// For each row that a lookup reads, the sum of its bags' rows of `grad`, whose operator and weights
// are the lookup's. Waits for the number of rows. `make_room` says where they and their sums go.
void bag_gradient(Launcher& launcher, Reduction grad, const Gather& lookup, Partition partition,
                  const std::function<std::pair<void*, void*>(Index)>& make_room);

// The same sums without a wait, into a result with `table_rows`. Or with `listed_rows`, into one
// with a row for each read: those get the rows, ascending, and only the first of equal ones has the
// sum. A skipped read repeats another's row, or is 0.
void spread_rows(Launcher& launcher, Reduction grad, const Reads& reads, Index table_rows,
                 Index* listed_rows);

// Rows of floats, each of which falls into `heads` equal parts.
struct Matrix {
  const void* data;
  Index rows;
};

// For each read and head, the product of its row of `table` with its bag's row of `grad`.
struct DotsRequest {
  Matrix table;
  Matrix grad;
  DType dtype;
  Index heads;
  Index columns;  // of one head
  Reads reads;
  void* results;  // float64 if the rows are, and else float32
};

void row_dots(Launcher& launcher, const DotsRequest& request);

enum class Optimizer : u8 { kSgd, kAdagrad, kRowwiseAdagrad };

struct TableStep {
  void* table;
  DType dtype;
  Index rows;
  Optimizer optimizer;
  float* state;
  RealPerRow rate;
  RealPerRow eps;
  bool is_across;  // whether the gradient's rows come across the tables first
};

// Applies each row's sum as `bag_gradient` defines it. It does not wait.
void update_table(Launcher& launcher, const TableStep& step, Reduction grad, const Gather& lookup,
                  Partition partition);

}  // namespace sa
