#include "call/columns.hpp"

#include <map>

namespace sa {
namespace {

const Array& checked(const Array& keys) {
  require_ordered(keys);
  if (keys.rank() != 1) throw ValueError(keys.name, " has shape ", keys.shape, "; it must be 1-D");
  return keys;
}

// None if the sequence holds numbers, and so is one column.
std::vector<Array> columns_in(const Call& call, const Value& given) {
  static const std::map<std::string_view, const char*> kItems = {{"keys", "a column of keys"},
                                                                 {"left", "a column of left"},
                                                                 {"right", "a column of right"},
                                                                 {"columns", "one of the columns"}};
  std::vector<Array> arrays;
  for (int nth = 0; nth < given.integer; ++nth) {
    const Array column =
        call.caller.describe(call.caller.item(given, nth, kItems.at(given.name)), Use::kRead);
    if (nth == 0 && column.rank() == 0) break;
    arrays.push_back(column);
    if (column.rank() && column.shape[0] != arrays[0].shape[0]) {
      const bool is_plural = std::string_view(given.name) == "columns";
      throw ValueError(is_plural ? "the " : "the columns of ", given.name,
                       " differ in length: column 0 has ", arrays[0].shape[0], " rows, but column ",
                       nth, " has ", column.shape[0]);
    }
  }
  return arrays;
}

}  // namespace

Array keys_of(const Call& call) { return checked(call.array("keys")); }

KeyColumns::KeyColumns(const Call& call, const char* name, bool as_numpy) {
  const Value given = call.value(name);
  if (as_numpy ? given.is_sequence() : given.type == Value::Type::kTuple)
    arrays = columns_in(call, given);
  if (!(is_tuple = !arrays.empty())) {
    Array column = call.array(name);
    const bool has_rows = as_numpy && column.rank() == 2;
    const Index count = has_rows ? column.shape[0] : 1, step = has_rows ? column.strides[0] : 0;
    if (count == 0 || (as_numpy && given.is_sequence() && given.integer == 0))
      throw ValueError(name, " has no columns");
    if (has_rows)
      column.shape = column.shape.without(0), column.strides = column.strides.without(0);
    for (Index nth = 0; nth < count; ++nth, column.data += step) arrays.push_back(column);
  }
  for (const Array& each : arrays) rows = checked(each).size();
}

void KeyColumns::state_results(Call& call) {
  for (const Array& each : arrays) results.push_back(&call.result_of_found_length(*each.element));
}

MovedColumns::MovedColumns(const Call& call) {
  const Value given = call.value("columns");
  if (given.type == Value::Type::kTuple) arrays = columns_in(call, given);
  if (!(is_tuple = !arrays.empty()) && given) arrays = {call.array("columns")};
  for (const Array& each : arrays) {
    if (each.rank() == 0) throw ValueError(each.name, " has shape (); it needs an axis of rows");
    if (each.element->kind == Kind::kObject)
      throw TypeError(each.name, " has dtype ", each.dtype_name(), "; it must be plain data");
    rows = each.shape[0];
  }
}

void MovedColumns::state_results(Call& call, const std::optional<Shape>& outer,
                                 const std::vector<Call::Out>& outs) {
  for (const Array& each : arrays) {
    Shape shape = outer.value_or(Shape{});
    for (int axis = 1; axis < each.rank(); ++axis) shape.push_back(each.shape.at(axis));
    const Call::Out out = outs.empty() ? Call::Out{} : outs[results.size()];
    results.push_back(outer ? &call.result(shape, *each.element, out)
                            : &call.result_of_found_length(*each.element, shape));
  }
}

void MovedColumns::stage(Call& call) {
  for (Array& each : arrays) each = call.dense(each);
}

Array mask_of(const Call& call, const char* name) {
  const Array mask = call.array(name);
  if (!mask.dtype().is_float()) require_real(mask);
  return checked(mask);
}

std::optional<Size> size_of(const Call& call) {
  if (!call.value("size")) return {};
  const Size size = call.integer("size").size();
  if (size.value < 0) throw ValueError("size=", size.value, " is negative");
  return size;
}

void require_comparable(const Array& one, const Array& other) {
  require_ordered(one);
  require_ordered(other);
  const bool has_time = one.element->kind == Kind::kTime || other.element->kind == Kind::kTime;
  if (has_time && one.element->native != other.element->native) {
    throw TypeError(one.name, " has dtype ", one.dtype_name(), ", but ", other.name, " has ",
                    other.dtype_name(), "; times compare only with times of the same unit");
  }
}

}  // namespace sa
