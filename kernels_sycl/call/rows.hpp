// The arguments that say what a call's rows are and how they are ordered: `axis`, `offsets`,
// per-row arguments, `view_as` and `nan_policy`.
#pragma once

#include "array/array.hpp"
#include "call/call.hpp"
#include "core/order.hpp"
#include "reducer/reducer.hpp"

namespace sa {

// The offsets of segments within `length` elements. On the host they are always checked, as that
// needs no wait.
class Offsets {
 public:
  Offsets(Call& call, const char* parts, Index length, bool check);

  Partition stage(Call& call);
  // Of device offsets, once they are staged. It waits.
  void require_valid(Call& call);

  Array array;
  Size count;
  std::optional<Index> longest;  // known once they have been checked

 private:
  void accept(OffsetsVerdict verdict);

  Partition partition_;
  bool check_;
};

// How an array falls into rows. `shape` and `axis` are those after any flattening.
class Layout {
 public:
  Layout(Call& call, const Array& keys);

  // `array` has the keys' shape.
  Array dense(Call& call, const Array& array) const;
  Rows rows(Call& call);
  // By all that is known so far.
  Index longest() const { return offsets ? offsets->longest.value_or(length) : length; }

  Shape shape;
  int axis = 0;
  Index length;
  Shape outer;  // with an element for each row
  std::optional<Offsets> offsets;

 private:
  bool flattens_;
};

// The array with `axis` moved to where that makes it dense, or else to the end. `step` becomes the
// distance between neighbours along it, in elements.
Array with_axis_in_place(const Array& array, int axis, Index& step);

void require_broadcasts(const Array& array, const Shape& to);

// An integer for each row.
class PerRowArgument {
 public:
  PerRowArgument(Call& call, const char* name, const Shape& outer, Index if_absent);

  // Whether it could lie outside [low, high], by all that is known without the device.
  bool may_leave(Index low, Index high) const;
  // Throws if one on the host is below `low`, or beyond int64.
  void require_from(Index low) const;
  bool may_be_negative() const;
  PerRow on_device(Call& call) const;

  Value constant;  // its `integer` holds for all rows, unless there is an array

 private:
  std::optional<Array> array_;
  const Shape& outer_;
};

// What a real argument may be. It is not NaN.
struct Interval {
  double low;
  double high;
  bool holds_high = true;
  bool holds_low = true;
};

[[noreturn]] void refuse_outside(const char* name, double number, const Interval& allowed);

inline void require_within(const char* name, double number, const Interval& allowed) {
  if (!(number > allowed.low || (allowed.holds_low && number == allowed.low)) ||
      !(number < allowed.high || (allowed.holds_high && number == allowed.high)))
    refuse_outside(name, number, allowed);
}

// A real number for each row. Those on the host must lie in their interval.
class RealArgument {
 public:
  RealArgument(Call& call, const Value& given, const Shape& outer, double if_absent,
               Interval allowed);

  RealPerRow on_device(Call& call) const;

 private:
  double constant_;
  std::optional<Array> array_;
  const Shape& outer_;
};

// What the array's elements are read as, by `view_as`.
const Element& viewed_element(const Call& call, const Array& array);
// Throws unless they are floats.
DType dtype_of_floats(const Call& call, const Array& array, bool is_viewed = true);

class Ordering {
 public:
  Ordering(Call& call, const Array& keys, bool descending)
      : Ordering(call, keys, viewed_element(call, keys), descending) {}
  Ordering(Call& call, const Array& keys, const Element& read_as, bool descending);

  // Under nan_policy="raise" it waits, and throws if a row has one.
  void refuse_nan(Call& call, const Array& dense, const Rows& rows) const;

  const Element* element;  // what the keys are read as
  Order order;

 private:
  const char* name_;
  bool refuses_nan_;
};

}  // namespace sa
