// The argument `keys`: one column, or several of equal length.
#pragma once

#include "call/call.hpp"

namespace sa {

// One column.
Array keys_of(const Call& call);

struct KeyColumns {
  // Several are a tuple of arrays. `as_numpy` also takes a list of them, or the rows of one array.
  KeyColumns(const Call& call, bool as_numpy);
  explicit KeyColumns(const Array& column) : arrays{column}, rows(column.size()) {}

  // For each column, a result with its distinct keys.
  void state_results(Call& call);

  std::vector<Array> arrays;
  std::vector<Result*> results;
  Index rows;
  bool is_tuple = false;
};

}  // namespace sa
