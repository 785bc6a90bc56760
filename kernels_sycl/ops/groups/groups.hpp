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

// `group` for an entry point, which has stated the results that are the keys.
class Call;
struct KeyColumns;
void group_columns(Call& call, const KeyColumns& given, Grouped wanted,
                   const std::function<Index*(Index)>& room_for_offsets);

}  // namespace sa
