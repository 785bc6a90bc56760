#pragma once

#include <functional>
#include <span>
#include <vector>

#include "core/order.hpp"
#include "core/rows.hpp"
#include "ops/sort/sort.hpp"
#include "reducer/reducer.hpp"

namespace sa {

struct KeyColumn {
  const void* data;
  Order order;
};

// The first column is the most significant.
struct KeyTable {
  std::vector<KeyColumn> columns;
  Index rows;
};

// The stable order of the rows. If it `may_wait`, it launches only the passes that the keys need.
void lexsort(Launcher& launcher, const KeyTable& keys, Indices order, bool may_wait);

struct Groups {
  std::vector<void*> keys;  // for each column, that of each group's first row
  Index* offsets;           // into the order
};

// Either may be absent.
struct Grouped {
  Indices order;
  Payload values = {};  // a word for each row, which is moved into that order
};

// The same order, and its groups of equal rows. It waits for their number, and asks `make_room`
// where that many go.
void group(Launcher& launcher, const KeyTable& keys, Grouped wanted,
           const std::function<Groups(Index)>& make_room);

// Sorts keys by their low `bits`, and has the reductions read their values in that order.
void sort_with_values(Launcher& launcher, const void* keys, void* sorted_keys, DType dtype,
                      int bits, Index count, Reductions reductions);

// The stable order of the rows whose slot is below `size`, and `size + 1` offsets into it. Each
// group is padded with -1 to a multiple of `align`, and so is `order` to its end.
void group_slots(Launcher& launcher, Indices slots, Index count, Index size, Index align,
                 Index* offsets, Indices order);

void count_up(Launcher& launcher, Index* numbers, Index count);

// These two are for entry points. The second makes the results that are the distinct keys.
class Call;
struct KeyColumns;
KeyTable key_table(Call& call, const KeyColumns& given);
std::vector<void*> make_keys(Call& call, const KeyColumns& given, Index groups);

}  // namespace sa
