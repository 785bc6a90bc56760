#include <cmath>

#include "call/columns.hpp"
#include "call/rows.hpp"
#include "group/key_order.hpp"
#include "ops/histogram/histogram.hpp"

namespace sa {
namespace {

constexpr Index kMostBins = Index{1} << 30;

void require_ascending(const std::byte* edges, const Array& given) {
  const DType dtype = given.dtype();
  const KeyOrder<u64> order({dtype});
  u64 previous = 0;
  for (Index i = 0, count = given.size(); i < count; ++i) {
    const u64 image = order(load_bits(edges, dtype.bytes, i));
    if (image > order(extreme_bits(dtype, true))) throw ValueError("bins[", i, "] is not a number");
    if (image < std::exchange(previous, image))
      throw ValueError("bins[", i, "] is below the edge before it; bins must ascend");
  }
}

std::pair<double, double> range_of(const Call& call) {
  const Value given = call.value("range");
  if (given.is_sequence() ? given.integer != 2 : call.array("range").shape != Shape{2})
    throw ValueError("range must be two numbers, not ", call.caller.repr(given));
  const auto end = [&](int nth) {
    const Value number = call.caller.item(given, nth, "range");
    return std::bit_cast<double>(call.caller.bits_of(number, call.caller.element("float64")));
  };
  const double first = end(0), last = end(1);
  if (std::isfinite(first) && std::isfinite(last) && first <= last) return {first, last};
  throw ValueError("range must be finite and ascend, but it is ", call.caller.repr(given));
}

void bin(Call& call, bool gives_slots) {
  const Array keys = call.array("a");
  Layout layout(call, keys);
  Value bins = call.value("bins");
  std::optional<Array> edges;
  if (bins.type != Value::Type::kInteger && (edges = call.array("bins"))->rank() == 0)
    edges.reset(), bins = call.integer("bins");
  if (edges && (edges->rank() != 1 || edges->size() == 0))
    throw ValueError("bins has shape ", edges->shape, "; it must be a count, or 1-D with an edge");
  const Size count = edges ? edges->shape.at(0) + -1 : bins.size();
  if (count.value < !edges || count.value > kMostBins)
    throw ValueError("bins makes ", count.value, " bins; there must be from 1 to ", kMostBins);
  if (edges) {
    require_comparable(keys, *edges);
  } else if (!keys.dtype().is_float()) {
    require_real(keys);
  }
  const bool checks_edges = edges && (edges->on_host || call.flag("check"));
  if (checks_edges && !edges->on_host) call.will_wait("to check bins. Pass check=False.");
  std::optional<Array> weights;
  if (call.value("weights")) {
    if (!(weights = call.array("weights"))->dtype().is_float()) require_real(*weights);
    if (weights->shape != keys.shape)
      throw ValueError("weights has shape ", weights->shape, ", but a has ", keys.shape);
  }
  Result& result =
      call.result(gives_slots ? layout.shape : layout.outer.with(layout.outer.size(), count),
                  weights ? *weights->element->native : call.caller.element("int64"));

  Launcher& launcher = call.start();
  Binning binning{count.value};
  if (edges) {
    const std::byte* dense = call.dense(*edges).data;
    binning = {count.value, dense, edges->dtype()};
    if (checks_edges) {
      require_ascending(edges->on_host ? call.readable(*edges).data
                                       : launcher.download(dense, edges->bytes()).data(),
                        *edges);
    }
  } else if (call.value("range")) {
    binning.range = range_of(call);
  }
  histogram(launcher,
            {layout.dense(call, keys).data, keys.dtype(), layout.rows(call), binning,
             weights ? layout.dense(call, *weights).data : nullptr, result.element->dtype(),
             call.make(result, gives_slots ? layout.axis : -1).data, gives_slots});
}

const Operation kHistogram("histogram", [](Call& call) { bin(call, false); });
// A step of the weights' gradient.
const Operation kHistogramSlots("histogram_slots", [](Call& call) { bin(call, true); });

}  // namespace
}  // namespace sa
