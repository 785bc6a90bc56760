// Reductions over runs of equal keys, whose results' length depends on the data.
#include "call/values.hpp"
#include "ops/groups/groups.hpp"
#include "ops/quantile/quantile.hpp"
#include "ops/sort/sort.hpp"

namespace sa {
namespace {

// Has the reductions read their values in the groups' order: narrow ones are moved, and others are
// read through positions.
Grouped regroup(Call& call, Reductions reductions, Index count) {
  Grouped wanted{};
  for (Reduction& each : reductions) {
    if (!each.values || !each.columns) continue;
    const Payload values{.from = each.values, .bytes = each.columns * each.dtype.bytes};
    if (values.fits_a_word() && !finds_index(each.op)) {
      if (!wanted.values.to)
        (wanted.values = values).to = call.launcher().scratch<std::byte>(count * values.bytes);
      each.values = wanted.values.to;
      continue;
    }
    if (!wanted.order.data) {
      const Element& index = call.caller.element(count > kMax<std::int32_t> ? "int64" : "int32");
      wanted.order = as_indices(call.scratch({count}, index));
    }
    each.gather = {.indices = wanted.order, .is_trusted = true};
  }
  return wanted;
}

void find_medians(Launcher& launcher, const Reduction& median, const Partition& groups) {
  Rows rows = Rows::uniform(groups.count, groups.elements);
  rows.offsets = groups.offsets;
  const Launcher::Phase phase(launcher);
  quantile(launcher, {median.values,
                      median.dtype,
                      rows,
                      {.bits = __builtin_bit_cast(u64, 0.5)},
                      1,
                      Method::kLinear,
                      median.skipna,
                      median.results,
                      median.result_dtype});
}

void reduce_by_columns(Call& call, const KeyColumns& given, Values& values) {
  Launcher& launcher = call.launcher();
  const Index count = given.rows;
  values.stage(call, count);
  const Grouped wanted = regroup(call, values.reductions, count);
  // Scratch that is taken while the groups are found would not outlast that.
  Partition groups{count, 0, {launcher.scratch<Index>(count + 1)}};
  group_columns(call, given, wanted, [&](Index found) {
    groups.count = found;
    return static_cast<Index*>(groups.offsets.data);
  });
  values.make_results(call, groups.count);
  std::vector<Reduction> others;
  for (const Reduction& each : values.reductions)
    each.op == Operator::kMedian ? find_medians(launcher, each, groups) : others.push_back(each);
  if (!others.empty()) segment_reduce(launcher, others, groups);
}

// The results are each column's keys, then each operator's values.
void reduce_by_keys(Call& call, bool groups) {
  KeyColumns given = groups ? KeyColumns(call, false) : KeyColumns(keys_of(call));
  Values values(call, "values", {.is_grouped = groups});
  const Index count = given.rows;
  values.require_length(count, "keys");
  values.require_indexable(count);
  given.state_results(call);
  values.state_found_rows(call);

  Launcher& launcher = call.start();
  if (given.is_tuple || values.has_median()) return reduce_by_columns(call, given, values);
  const Array& column = given.arrays[0];
  const void* keys = call.dense(column).data;
  values.stage(call, count);
  if (groups) {
    void* sorted = call.scratch({count}, *column.element).data;
    sort_with_values(launcher, std::exchange(keys, sorted), sorted, column.dtype(),
                     8 * column.dtype().bytes, count, values.reductions);
  }
  reduce_runs(launcher, {keys, column.dtype(), count, values.reductions}, [&](Index runs) {
    values.make_results(call, runs);
    return Runs{call.make_found(*given.results[0], runs).data};
  });
}

const Operation kReduceBySegment("reduce_by_segment",
                                 [](Call& call) { reduce_by_keys(call, false); });
const Operation kGroupbyReduce("groupby_reduce", [](Call& call) { reduce_by_keys(call, true); });

const Operation kRunLengthEncode("run_length_encode", [](Call& call) {
  const Array given = keys_of(call);
  Result& keys = call.result_of_found_length(*given.element);
  Result& counts = call.result_of_found_length(call.caller.element("int64"));

  Launcher& launcher = call.start();
  reduce_runs(launcher, {call.dense(given).data, given.dtype(), given.size()}, [&](Index runs) {
    return Runs{call.make_found(keys, runs).data, as_positions(call.make_found(counts, runs))};
  });
});

const Operation kUniqueAll("unique_all", [](Call& call) {
  const Array given = call.array("a");
  require_ordered(given);
  const Element& index = call.caller.element("int64");
  Result& values = call.result_of_found_length(*given.element);
  Result& firsts = call.result_of_found_length(index);
  Result& inverse = call.result(given.shape, index);
  Result& counts = call.result_of_found_length(index);

  Launcher& launcher = call.start();
  const Index count = given.size();
  const Array keys = call.scratch({count}, *given.element);
  Index* origins = launcher.scratch<Index>(count);
  {
    const Launcher::Phase phase(launcher);
    prepare_sort(launcher, whole_sort(call.dense(given).data, keys.data, keys.dtype(), count,
                                      {.to = origins, .bytes = 8}))();
  }
  reduce_runs(
      launcher, {keys.data, keys.dtype(), count, {}, origins, as_positions(call.make(inverse))},
      [&](Index runs) {
        return Runs{call.make_found(values, runs).data, as_positions(call.make_found(counts, runs)),
                    as_positions(call.make_found(firsts, runs))};
      });
});

}  // namespace
}  // namespace sa
