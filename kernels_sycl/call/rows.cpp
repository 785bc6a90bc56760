#include "call/rows.hpp"

#include <charconv>

namespace sa {
namespace {

enum class NanPolicy { kLast, kLargest, kRaise };

OffsetsVerdict check_on_host(PerRow offsets, Index count, Index limit) {
  Index longest = 0;
  for (Index i = 0, previous = 0; i < count; ++i) {
    const Index value = offsets.clamped(i, kMin<Index>, kMax<Index>);
    if (value < previous || value > limit) return {i, value, 0};
    if (i > 0) longest = std::max(longest, value - previous);
    previous = value;
  }
  return {-1, 0, longest};
}

}  // namespace

void require_broadcasts(const Array& array, const Shape& to) {
  const auto fits = [](Index have, Index want) { return have == 1 || have == want; };
  if (array.shape.size() > to.size() ||
      !std::equal(array.shape.begin(), array.shape.end(), to.end() - array.rank(), fits)) {
    throw ValueError(array.name, " has shape ", array.shape, ", which does not broadcast to ", to);
  }
}

void refuse_outside(const char* name, double number, const Interval& allowed) {
  char digits[32];
  const std::string_view shortest(digits, std::to_chars(digits, std::end(digits), number).ptr);
  throw ValueError(name, " holds ", shortest, "; it must lie in ", allowed.holds_low ? "[" : "(",
                   allowed.low, ", ", allowed.high, allowed.holds_high ? "]" : ")");
}

Offsets::Offsets(Call& call, const char* parts, Index length, bool check)
    : array(call.offsets(parts)),
      count(array.shape.at(0) + -1),
      partition_{length, count.value},
      check_(check && !array.on_host) {
  if (check_) call.will_wait("to check offsets. Pass check=False.");
  if (array.on_host)
    accept(check_on_host(as_numbers(array = call.readable(array)), array.size(), length));
}

Partition Offsets::stage(Call& call) {
  partition_.offsets = call.indices(array);
  if (check_) require_valid(call);
  partition_.is_trusted = longest.has_value();
  partition_.longest = longest.value_or(-1);
  return partition_;
}

void Offsets::require_valid(Call& call) {
  accept(check_offsets(call.launcher(), partition_.offsets, array.size(), partition_.elements));
}

void Offsets::accept(OffsetsVerdict verdict) {
  longest = verdict.longest;
  if (verdict.first_fault < 0) return;
  const bool saturated =
      verdict.fault_value == kMax<Index> && array.element->kind == Kind::kUnsigned;
  throw ValueError("offsets[", verdict.first_fault, "] is ", saturated ? "at least " : "",
                   verdict.fault_value, "; offsets must not decrease, and must lie in [0, ",
                   partition_.elements, "]");
}

Layout::Layout(Call& call, const Array& keys) : flattens_(!call.value("axis")) {
  shape = flattens_ ? Shape{keys.shape.elements()} : keys.shape;
  if (!flattens_) axis = call.axis(shape.size());
  length = shape[axis];
  outer = shape.without(axis);
  const bool check = call.flag("check");
  if (!call.value("offsets")) return;
  if (shape.size() != 1) {
    throw ValueError("with offsets, ", keys.name, " must be 1-D, but it has shape ", shape);
  }
  outer = {offsets.emplace(call, "segments", length, check).count};
}

Array Layout::dense(Call& call, const Array& array) const {
  return flattens_ || axis == array.rank() - 1 ? call.dense(array)
                                               : call.dense(array.with_last(axis));
}

Rows Layout::rows(Call& call) {
  if (!offsets) return Rows::uniform(outer.product(), length);
  const Partition segments = repaired(call.launcher(), offsets->stage(call));
  return {segments.count, length, longest(), segments.offsets};
}

Array with_axis_in_place(const Array& array, int axis, Index& step) {
  Array moved = array;
  step = 1;
  for (int place = array.rank(); array.size() > 0 && place-- > 0;
       step *= moved.shape[std::max(place - 1, 0)]) {
    moved.shape = array.shape.without(axis).with(place, array.shape[axis]);
    moved.strides = array.strides.without(axis).with(place, array.strides[axis]);
    if (moved.is_dense()) return moved;
  }
  step = 1;
  return array.with_last(axis);
}

PerRowArgument::PerRowArgument(Call& call, const char* name, const Shape& outer, Index if_absent)
    : constant(call.value(name)), outer_(outer) {
  if (!constant) constant.integer = if_absent;
  if (!constant || constant.type == Value::Type::kInteger) return;
  const Array array = call.caller.describe(constant, Use::kRead);
  constant.integer = 0;
  if (!array.dtype().is_integer() && array.size() > 0) {
    throw TypeError(name, " has dtype ", array.dtype_name(),
                    "; it must be an integer or an integer array");
  }
  require_broadcasts(array, outer);
  if (array.on_host && array.size() == 1) {
    const PerRow::Number number = as_numbers(call.readable(array)).exact(0);
    constant.integer = number.above_int64 ? kMax<Index> : number.low;
    constant.saturated = number.above_int64;
  } else if (array.size() > 0) {
    array_ = array.on_host ? call.readable(array) : array;
  }
}

bool PerRowArgument::may_leave(Index low, Index high) const {
  if (!array_) return constant.integer < low || constant.integer > high;
  const DType dtype = array_->dtype();
  const u64 extremes[] = {extreme_bits(dtype, false), extreme_bits(dtype, true)};
  const auto leaves = [&](const void* data, Index i) {
    const PerRow::Number number = PerRow{0, data, dtype}.exact(i);
    return number.above_int64 || number.low < low || number.low > high;
  };
  if (!array_->on_host) return leaves(&extremes[0], 0) || leaves(&extremes[1], 0);
  for (Index i = array_->size(); i-- > 0;) {
    if (leaves(array_->data, i)) return true;
  }
  return false;
}

void PerRowArgument::require_from(Index low) const {
  if ((array_ && !array_->on_host) || !(constant.saturated || may_leave(low, kMax<Index>))) return;
  throw ValueError(constant.name, " must lie in [", low < 0 ? "-2**63" : text(low), ", 2**63)");
}

bool PerRowArgument::may_be_negative() const {
  return (!array_ || array_->element->kind == Kind::kSigned) && may_leave(0, kMax<Index>);
}

PerRow PerRowArgument::on_device(Call& call) const {
  return array_ ? as_numbers(call.dense(array_->broadcast(outer_)))
                : PerRow{.value = constant.integer};
}

RealArgument::RealArgument(Call& call, const Value& given, const Shape& outer, double if_absent,
                           Interval allowed)
    : constant_(given.type == Value::Type::kReal      ? given.real
                : given.type == Value::Type::kInteger ? given.integer
                                                      : if_absent),
      outer_(outer) {
  require_within(given.name, constant_, allowed);
  if (!given || given.type == Value::Type::kReal || given.type == Value::Type::kInteger) return;
  Array array = call.caller.describe(given, Use::kRead);
  if (!array.dtype().is_float() && !array.dtype().is_integer()) {
    throw TypeError(given.name, " has dtype ", array.dtype_name(),
                    "; it must be a real number or an array of them");
  }
  require_broadcasts(array, outer);
  if (array.on_host) {
    array = call.readable(array);
    const RealPerRow numbers{0, array.data, array.dtype()};
    for (Index i = 0, size = array.size(); i < size; ++i)
      require_within(given.name, constant_ = numbers.at<double>(i), allowed);
  }
  if (array.size() > array.on_host) array_ = array;
}

RealPerRow RealArgument::on_device(Call& call) const {
  if (!array_) return {.bits = __builtin_bit_cast(u64, constant_)};
  return {0, call.dense(array_->broadcast(outer_)).data, array_->dtype()};
}

const Element& viewed_element(const Call& call, const Array& array) {
  const Value view_as = call.value("view_as");
  if (!view_as) return *array.element->native;
  if (view_as.text != "bfloat16")
    throw ValueError("view_as must be None or 'bfloat16', not ", call.caller.repr(view_as));
  if (array.element->bytes != 2) {
    throw TypeError("view_as='bfloat16' needs a 2-byte dtype, but ", array.name, " has dtype ",
                    array.dtype_name());
  }
  return call.caller.element("bfloat16");
}

DType dtype_of_floats(const Call& call, const Array& array, bool is_viewed) {
  const DType dtype = is_viewed ? viewed_element(call, array).dtype() : array.dtype();
  if (dtype.is_float()) return dtype;
  throw TypeError(array.name, " has dtype ", array.dtype_name(),
                  "; it must be float16, bfloat16, float32 or float64");
}

Ordering::Ordering(Call& call, const Array& keys, const Element& read_as, bool descending)
    : element(&read_as), name_(keys.name) {
  if (element->kind != Kind::kBfloat) require_ordered(keys);
  const auto policy = call.choice<NanPolicy>(
      "nan_policy",
      {{"last", NanPolicy::kLast}, {"largest", NanPolicy::kLargest}, {"raise", NanPolicy::kRaise}});
  order = {element->dtype(), descending, descending && policy == NanPolicy::kLargest};
  refuses_nan_ = policy == NanPolicy::kRaise && order.dtype.has_nan();
  if (refuses_nan_) call.will_wait("to look for a NaN. Pass another nan_policy.");
}

void Ordering::refuse_nan(Call& call, const Array& dense, const Rows& rows) const {
  if (!refuses_nan_) return;
  if (any_nan(call.launcher(), dense.data, order.dtype, rows)) {
    throw ValueError(name_, " holds a ", order.dtype.is_float() ? "NaN" : "NaT",
                     ", and nan_policy is 'raise'");
  }
}

}  // namespace sa
