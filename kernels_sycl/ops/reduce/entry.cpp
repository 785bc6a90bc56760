#include "call/lookup.hpp"
#include "call/values.hpp"

namespace sa {
namespace {

const Operation kReduce("reduce", [](Call& call) {
  Values values(call, "a", {.is_any_shape = true, .has_out = true});
  const Array& given = values.array;
  const bool flattens = !call.value("axis");
  const int axis = flattens ? 0 : call.axis(given.rank());
  const Shape outer = flattens ? Shape{} : given.shape.without(axis);
  const Index length = flattens ? given.size() : given.shape[axis];
  values.require_indexable(length);
  values.state(call, outer);

  Launcher& launcher = call.start();
  Index step = 1;
  const Array dense = call.dense(flattens ? given : with_axis_in_place(given, axis, step));
  const Index rows = outer.product() / step;
  values.stage(call, dense, rows * length, step);
  values.make_results(call);
  segment_reduce(launcher, values.reductions, {rows * length, rows});
});

void reduce_through_indices(Call& call, Values& values) {
  Lookup lookup(call, false);
  values.require_indexable(lookup.indices.size());
  values.read_weights(call, lookup.indices.size());
  values.state_rows(call, lookup.offsets.count);

  Launcher& launcher = call.start();
  if (!lookup.stage(call, values.is_given() ? values.array.shape[0] : kMax<Index>)) return;
  values.stage(call, kMax<Index>);
  values.make_results(call);
  for (Reduction& each : values.reductions) each.gather = lookup.gather;
  segment_reduce(launcher, values.reductions, lookup.partition);
}

const Operation kSegmentReduce("segment_reduce", [](Call& call) {
  Values values(call, "values", {.has_out = true});
  if (call.value("indices")) return reduce_through_indices(call, values);
  const Index length = values.is_given() ? values.array.shape[0] : values.most_counted();
  Offsets offsets(call, "segments", length, call.flag("check"));
  values.require_indexable(length);
  values.read_weights(call, length);
  values.state_rows(call, offsets.count);

  Launcher& launcher = call.start();
  const Partition partition = offsets.stage(call);
  values.stage(call, length);
  values.make_results(call);
  if (values.is_given()) return segment_reduce(launcher, values.reductions, partition);
  for (const Reduction& each : values.reductions)
    repair_offsets(launcher, {each.results, each.result_dtype.bytes == 8}, partition.offsets,
                   partition.count + 1, length, true);
});

}  // namespace
}  // namespace sa
