#include "call/columns.hpp"
#include "call/lookup.hpp"

namespace sa {
namespace {

// A complex number's real part, or else the whole element. The integer 0 suits every dtype.
Fill fill_of(const Call& call, const Value& given, const Element& element) {
  if (given.type == Value::Type::kInteger && given.integer == 0) return {};
  if (element.kind == Kind::kOpaque)
    throw TypeError("a column of dtype ", element.name, " takes only fill=0");
  const Element& real = element.kind != Kind::kComplex
                            ? element
                            : call.caller.element(element.bytes == 8 ? "float32" : "float64");
  u64 bits = call.caller.bits_of(given, real);
  for (int filled = element.bytes; filled < 8; filled *= 2) bits |= bits << 8 * filled;
  return {bits, element.bytes > 8 ? 0 : bits};
}

const Operation kTake("take", [](Call& call) {
  MovedColumns columns(call);
  const int count = columns.arrays.size();
  if (count == 0) throw TypeError("columns is None");
  const Array indices = call.any_integers("indices");
  const Value fill = call.value("fill");
  const bool has_fills = fill.type == Value::Type::kTuple, check = call.flag("check");
  if (has_fills && fill.integer != count)
    throw ValueError("fill has ", fill.integer, " values, but there are ", count, " columns");
  if (check) call.will_wait(kToCheckIndices);
  columns.state_results(call, indices.shape,
                        columns.is_tuple ? call.outs(count) : std::vector{call.out()});

  Launcher& launcher = call.start();
  std::vector<Fill> fills;
  for (const Array& each : columns.arrays) {
    const Value own = has_fills ? call.caller.item(fill, fills.size(), "fill") : fill;
    fills.push_back(fill_of(call, own, *each.element->native));
  }
  const Indices positions = call.indices(indices);
  if (check && give_bad_index(call, positions, indices.size(), columns.rows)) return;
  columns.stage(call);
  for (Result* each : columns.results) call.make(*each);
  std::vector<GatheredColumn> moved;
  for (std::size_t nth = 0; const Array& from : columns.arrays) {
    moved.push_back(
        {columns.results[nth]->work.data, from.data, columns.row_bytes(from), fills[nth]});
    ++nth;
  }
  gather(launcher, moved, positions, indices.size(), columns.rows);
});

}  // namespace
}  // namespace sa
