#include "call/rows.hpp"
#include "ops/top_k/top_k.hpp"

namespace sa {
namespace {

Arrangement arrangement_of(const Call& call) {
  const Value sorted = call.value("sorted");
  if (sorted.type == Value::Type::kBool)
    return sorted.integer ? Arrangement::kByRank : Arrangement::kAny;
  if (sorted.text == "index") return Arrangement::kByIndex;
  throw ValueError("sorted must be True, False or 'index', not ", call.caller.repr(sorted));
}

Size count_of(const Call& call, const Layout& layout, bool pads) {
  const Value k = call.integer("k");
  if (k.integer < 0) throw ValueError("k=", call.caller.repr(k), " is negative");
  if (k.integer > layout.length && !pads) {
    throw ValueError("k=", call.caller.repr(k), " is more than the ", layout.length,
                     " elements along axis ", layout.axis, " of shape ", layout.shape);
  }
  return k.size();
}

Index fill_index_of(const Call& call, const Element& index) {
  const Value fill = call.integer("fill_index");
  if (fill.saturated || fill.integer > highest_index(index) ||
      fill.integer < -highest_index(index) - 1) {
    throw OverflowError("fill_index=", call.caller.repr(fill),
                        " does not fit in index_dtype=", index.name);
  }
  return fill.integer;
}

// The keys in C order, with the rows' axis wherever that needs no copy. It sets the request's step.
Array keys_of(Call& call, const Array& given, const Layout& layout, TopKRequest& request) {
  if (layout.shape.size() > 1 && !request.rows.windowed && takes_step(layout.length, request.k))
    return call.dense(with_axis_in_place(given, layout.axis, request.step));
  return layout.dense(call, given);
}

const Operation kTopK("top_k", [](Call& call) {
  const Array given = call.array("a");
  const bool largest = call.choice<bool>("mode", {{"largest", true}, {"smallest", false}});
  const Ordering ordering(call, given, largest);
  const Element& index = call.index_element("index_dtype");
  const bool check = call.flag("check");
  const bool return_values = call.flag("return_values");
  Layout layout(call, given);
  const bool windowed = call.value("begin") || call.value("end");
  if (windowed && layout.offsets) throw ValueError("begin and end cannot be used with offsets");
  const PerRowArgument begin(call, "begin", layout.outer, 0);
  const PerRowArgument end(call, "end", layout.outer, layout.length);
  const PerRowArgument shift(call, "index_offset", layout.outer, 0);
  if (shift.constant.saturated) {
    throw OverflowError("index_offset=", call.caller.repr(shift.constant),
                        " does not fit in int64");
  }
  const Value fill = call.value("fill_value");
  const Size k = count_of(call, layout, windowed || layout.offsets);
  TopKRequest request{.order = ordering.order,
                      .k = k.value,
                      .arrangement = arrangement_of(call),
                      .fill_index = fill_index_of(call, index),
                      .fill_bits = fill ? call.caller.bits_of(fill, *ordering.element)
                                        : extreme_bits(ordering.order.dtype, !largest)};
  const auto outs = call.outs(2);
  if (outs[0] && !return_values) throw ValueError("out[0] is given, but return_values is False");
  const int axis = layout.offsets ? 1 : layout.axis;
  Result& values =
      call.result({layout.outer.with(axis, k), return_values ? given.element : nullptr, outs[0]});
  Result& indices = call.result(values.shape, index, outs[1]);
  const Index highest = highest_index(index);
  request.detect_overflow =
      check && shift.may_leave(-highest - 1, highest - std::max<Index>(layout.longest() - 1, 0));
  if (request.detect_overflow) {
    call.will_wait(
        "to see whether an index overflows. Pass check=False, or an index_offset of a narrower "
        "dtype.");
  }

  Launcher& launcher = call.start();
  request.rows = layout.rows(call);
  request.rows.windowed = windowed;
  request.rows.begin = begin.on_device(call);
  request.rows.end = end.on_device(call);
  request.index_offset = shift.on_device(call);
  const Array keys = keys_of(call, given, layout, request);
  request.keys = keys.data;
  ordering.refuse_nan(call, keys, request.rows);
  request.indices = as_indices(call.make(indices, axis));
  request.values = call.make(values, axis).data;
  if (top_k(launcher, request)) {
    throw OverflowError("an index, with its index_offset, does not fit in index_dtype=",
                        index.name);
  }
});

}  // namespace
}  // namespace sa
