// The arguments that are one column of a table, or several of equal length.
#pragma once

#include "array/marks.hpp"
#include "call/call.hpp"

namespace sa {

// One column.
Array keys_of(const Call& call);

struct KeyColumns {
  // Several are a tuple of arrays. `as_numpy` also takes a list of them, or the rows of one array.
  explicit KeyColumns(const Call& call, const char* name = "keys", bool as_numpy = false);
  explicit KeyColumns(const Array& column) : arrays{column}, rows(column.size()) {}

  // For each column, a result with its distinct keys.
  void state_results(Call& call);

  std::vector<Array> arrays;
  std::vector<Result*> results;
  Index rows;
  bool is_tuple = false;
};

// The argument `columns`, whose rows are only moved. So they have any dtype and any further axes.
struct MovedColumns {
  explicit MovedColumns(const Call& call);

  // For each column, a result with `outer` in place of its first axis; or with a found length.
  void state_results(Call& call, const std::optional<Shape>& outer,
                     const std::vector<Call::Out>& outs = {});
  void stage(Call& call);
  static Index row_bytes(const Array& array) {
    return array.shape.without(0).product() * array.element->bytes;
  }

  std::vector<Array> arrays;  // none if the argument is None
  std::vector<Result*> results;
  Index rows = 0;
  bool is_tuple = false;
};

// 1-D, of any real dtype.
Array mask_of(const Call& call, const char* name);
inline Mask as_mask(const Array& dense) { return {dense.data, dense.dtype()}; }

// The argument `size`, if it is given.
std::optional<Size> size_of(const Call& call);

// Throws unless the two can be compared by value.
void require_comparable(const Array& one, const Array& other);

}  // namespace sa
