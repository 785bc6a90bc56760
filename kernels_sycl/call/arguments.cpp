#include "call/arguments.hpp"

namespace sa {

using Type = Value::Type;

bool Arguments::flag(const Value& given) const {
  if (given.type == Type::kBool || given.type == Type::kInteger) return given.integer != 0;
  throw TypeError(given.name, " must be True or False, not ", caller.repr(given));
}

Value Arguments::integer(const char* name) const {
  Value given = value(name);
  if (given.type != Type::kInteger) given = caller.as_integer(given);
  if (given.type == Type::kInteger) return given;
  throw TypeError(name, " must be an integer, not ", caller.repr(given));
}

int Arguments::axis(int rank) const {
  const Index axis = integer("axis").integer;
  if (axis < -rank || axis >= rank) throw AxisError{axis, rank};
  return axis < 0 ? axis + rank : axis;
}

const Element& Arguments::index_element(const char* name) const {
  const Value given = value(name);
  if (given.text == "int64") return caller.element("int64");
  if (given) {
    const Element& element = caller.element(given);
    if (element.kind == Kind::kSigned && element.bytes >= 4 && !element.is_swapped())
      return element;
  }
  throw TypeError(name, " must be int32 or int64, not ", caller.repr(given));
}

const Element& Arguments::index_element_for(Index rows) const {
  const Element& index = index_element("index_dtype");
  if (rows - 1 <= highest_index(index)) return index;
  throw OverflowError("index_dtype=", index.name, " cannot index ", rows, " rows");
}

Array Arguments::any_integers(const Value& given, Use use) const {
  Array array = caller.describe(given, use);
  // NumPy reads an empty list as floats.
  if (array.size() == 0 && !array.dtype().is_integer()) array.element = &caller.element("int64");
  if (!array.dtype().is_integer()) {
    throw TypeError(given.name, " has dtype ", array.dtype_name(),
                    "; it must have an integer dtype");
  }
  return array;
}

Array Arguments::integers(const char* name, Use use) const {
  const Array array = any_integers(name, use);
  if (array.rank() != 1) throw ValueError(name, " has shape ", array.shape, "; it must be 1-D");
  if (use == Use::kRead) return array;
  if (array.element->kind != Kind::kSigned || array.element->bytes < 4) {
    throw TypeError(name, " is written to, so it must be int32 or int64, not ", array.dtype_name());
  }
  require_writable(array);
  return array;
}

Array Arguments::offsets(const char* parts, Use use) const {
  Array array = integers("offsets", use);
  if (array.size() > 0) return array;
  throw ValueError("offsets is empty; it needs one more entry than there are ", parts);
}

std::vector<Arguments::Out> Arguments::outs(int count) const {
  static constexpr const char* kNames[] = {"out[0]", "out[1]", "out[2]", "an array of out"};
  const Value out = value("out");
  std::vector<Out> all(count);
  if (!out) return all;
  const std::string number = count == 2 ? "two" : text(count);
  if (out.type != Type::kTuple || out.integer != count) {
    throw TypeError("out must be a tuple of ", number, " arrays or Nones, not ",
                    caller.type_name(out));
  }
  for (int nth = 0; nth < count; ++nth) {
    all[nth] = written(caller.item(out, nth, kNames[std::min(nth, 3)]), Use::kWritten);
    for (const Out& earlier : std::span(all).first(nth)) {
      if (earlier && all[nth] && overlap(*earlier, *all[nth]))
        throw ValueError(count == 2 ? "the " : "", "two arrays of out overlap");
    }
  }
  return all;
}

bool Arguments::overlap(const Array& a, const Array& b) const {
  if (!intersect(a.extent(), b.extent())) return false;
  return (a.is_dense() && b.is_dense()) || caller.share_memory(a, b);
}

Arguments::Out Arguments::written(const Value& given, Use use) const {
  if (!given) return {};
  Array array = caller.describe(given, use);
  require_writable(array);
  return array;
}

void Arguments::require_writable(const Array& array) const {
  if (!array.writable) throw ValueError(array.name, " is written to, but it is read-only");
  if (array.is_plainly_spread()) return;
  // Two elements that meet first differ on some axis. Moving both to its start, and to the start of
  // the axes before it, keeps them together.
  Array first = array;
  for (int axis = 0; axis < array.rank(); ++axis) {
    Array others = first;
    first.shape[axis] = 1;
    others.shape[axis] -= 1;
    others.data += array.strides[axis];
    if (!overlap(first, others)) continue;
    throw ValueError(array.name, " is written to, but ",
                     array.strides[axis] ? "its strides make" : "a stride of zero makes",
                     " elements share memory");
  }
}

void require_real(const Array& array) {
  const Kind kind = array.element->kind;
  if (kind == Kind::kBool || kind == Kind::kFloat || array.dtype().is_integer()) return;
  throw TypeError(array.name, " has dtype ", array.dtype_name(),
                  "; it must be bool, an integer, float16, float32 or float64",
                  kind == Kind::kOpaque ? ". For strings, pass integer codes, such as the inverse "
                                          "of np.unique"
                                        : "");
}

void require_ordered(const Array& array) {
  if (!array.dtype().has_nan()) require_real(array);
}

}  // namespace sa
