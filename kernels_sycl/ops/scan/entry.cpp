#include "call/values.hpp"

namespace sa {
namespace {

const Operation kScan("scan", [](Call& call) {
  const bool has_offsets = static_cast<bool>(call.value("offsets"));
  const bool has_keys = static_cast<bool>(call.value("keys"));
  if (has_offsets && has_keys) throw TypeError("give either offsets or keys, not both");
  Values values(call, "values",
                {.is_any_shape = !has_offsets && !has_keys, .is_scanned = true, .has_out = true});
  const Array& given = values.array;
  const bool is_exclusive = call.flag("exclusive"), check = call.flag("check");
  const bool flattens = !call.value("axis");
  int axis = flattens ? 0 : call.axis(given.rank());
  if (has_offsets || has_keys) {
    if (flattens ? given.rank() > 1 : axis > 0 && call.integer("axis").integer != -1)
      throw ValueError("with offsets or keys, the rows run along axis 0 of values");
    axis = 0;
  }
  const Array keys = has_keys ? keys_of(call) : Array{};
  if (has_keys) values.require_length(keys.size(), "keys");
  std::optional<Offsets> offsets;
  if (has_offsets) offsets.emplace(call, "segments", given.shape[0], check);
  const Shape shape = flattens ? Shape{given.shape.elements()} : given.shape;
  values.state(call, shape);

  // The kernels take any axis where it lies in C order.
  Launcher& launcher = call.start();
  Index columns = 1;
  for (int later = axis + 1; later < shape.size(); ++later) columns *= shape[later];
  const Index elements = columns ? shape.product() / columns : shape[0];
  const Partition partition = offsets
                                  ? offsets->stage(call)
                                  : Partition{elements, shape[axis] ? elements / shape[axis] : 0};
  const void* runs = has_keys ? call.dense(keys).data : nullptr;
  values.stage(call, call.dense(given), elements, columns);
  values.make_results(call);
  has_keys ? scan_runs(launcher, values.reductions[0], runs, keys.dtype(), is_exclusive)
           : scan(launcher, values.reductions[0], partition, is_exclusive);
});

}  // namespace
}  // namespace sa
