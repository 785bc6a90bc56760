#include "call/columns.hpp"

namespace sa {
namespace {

const Array& checked(const Array& keys) {
  require_ordered(keys);
  if (keys.rank() != 1) throw ValueError(keys.name, " has shape ", keys.shape, "; it must be 1-D");
  return keys;
}

}  // namespace

Array keys_of(const Call& call) { return checked(call.array("keys")); }

KeyColumns::KeyColumns(const Call& call, bool as_numpy) {
  const Value given = call.value("keys");
  if (as_numpy ? given.is_sequence() : given.type == Value::Type::kTuple) {
    for (int nth = 0; nth < given.integer; ++nth) {
      const Array column =
          call.caller.describe(call.caller.item(given, nth, "a column of keys"), Use::kRead);
      if (nth == 0 && column.rank() == 0) break;  // a sequence of numbers is one column
      arrays.push_back(checked(column));
      if (column.size() != arrays[0].size()) {
        throw ValueError("the columns of keys differ in length: column 0 has ", arrays[0].size(),
                         " rows, but column ", nth, " has ", column.size());
      }
    }
  }
  if (!(is_tuple = !arrays.empty())) {
    Array column = call.array("keys");
    const bool has_rows = as_numpy && column.rank() == 2;
    const Index count = has_rows ? column.shape[0] : 1, step = has_rows ? column.strides[0] : 0;
    if (count == 0 || (as_numpy && given.is_sequence() && given.integer == 0))
      throw ValueError("keys has no columns");
    if (has_rows)
      column.shape = column.shape.without(0), column.strides = column.strides.without(0);
    for (Index nth = 0; nth < count; ++nth, column.data += step) arrays.push_back(checked(column));
  }
  rows = arrays[0].size();
}

void KeyColumns::state_results(Call& call) {
  for (const Array& each : arrays) results.push_back(&call.result_of_found_length(*each.element));
}

}  // namespace sa
