// Reductions over runs of equal keys, whose results' length depends on the data.
#include "ops/groups/groups.hpp"
#include "ops/quantile/quantile.hpp"
#include "ops/reduce/values.hpp"
#include "ops/sort/sort.hpp"

namespace sa {
namespace {

constexpr const char* kForLength =
    "for the length of its result, which depends on the data. Make it outside the graph, or use "
    "segment_reduce with check=False.";

Index* as_positions(const Array& array) { return reinterpret_cast<Index*>(array.data); }

// Has the reductions read their values in the groups' order: narrow ones are moved, and others are
// read through positions.
Grouped regroup(Call& call, Reductions reductions, Index count) {
  Grouped wanted{};
  for (Reduction& each : reductions) {
    if (!each.values || !each.columns) continue;
    const Payload values{.from = each.values, .bytes = each.columns * each.dtype.bytes};
    if (values.fits_a_word() && !finds_index(each.op)) {
      if (!wanted.values.to)
        (wanted.values = values).to = call.stream().scratch<std::byte>(count * values.bytes);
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

void find_medians(Stream& stream, const Reduction& median, const Partition& groups) {
  Rows rows = Rows::uniform(groups.count, groups.elements);
  rows.offsets = groups.offsets;
  const Stream::Phase phase(stream);
  quantile(stream, {median.values,
                    median.dtype,
                    rows,
                    {.bits = __builtin_bit_cast(u64, 0.5)},
                    1,
                    Method::kLinear,
                    median.skipna,
                    median.results,
                    median.result_dtype});
}

// The result is each column's keys, then each operator's values.
void reduce_by_columns(Call& call, const KeyColumns& given, Values& values) {
  const Index count = given.rows;
  values.require_length(count, "keys");
  values.require_indexable(count);

  Stream& stream = call.start();
  call.will_wait(kForLength);
  values.stage(call, count);
  const Grouped wanted = regroup(call, values.reductions, count);
  // Scratch that is taken while the groups are found would not outlast that.
  Partition groups{count, 0, {stream.scratch<Index>(count + 1)}};
  const std::vector<Output> keys = group_columns(call, given, wanted, [&](Index found) {
    groups.count = found;
    return static_cast<Index*>(groups.offsets.data);
  });
  values.make_results(call, groups.count);
  std::vector<Reduction> others;
  for (const Reduction& each : values.reductions)
    each.op == Operator::kMedian ? find_medians(stream, each, groups) : others.push_back(each);
  if (!others.empty()) segment_reduce(stream, others, groups);
  for (const Output& each : keys) call.deliver(each);
  values.deliver(call);
}

void reduce_by_key(Call& call, const Array& given, Values& values, bool groups) {
  const Index count = given.size();
  values.require_length(count, "keys");
  values.require_indexable(count);

  Stream& stream = call.start();
  call.will_wait(kForLength);
  const void* keys = call.dense(given).data;
  values.stage(call, count);
  if (groups) {
    void* sorted = call.scratch({count}, *given.element).data;
    sort_with_values(stream, keys, sorted, given.dtype(), 8 * given.dtype().bytes, count,
                     values.reductions);
    keys = sorted;
  }
  Output first_keys;
  reduce_runs(stream, {keys, given.dtype(), count, values.reductions}, [&](Index runs) {
    first_keys = call.output({runs}, *given.element);
    values.make_results(call, runs);
    return Runs{first_keys.work.data};
  });
  call.deliver(first_keys);
  values.deliver(call);
}

const Operation kReduceBySegment("reduce_by_segment", [](Call& call) {
  const Array keys = keys_of(call);
  Values values(call, "values", {});
  reduce_by_key(call, keys, values, false);
});

const Operation kGroupbyReduce("groupby_reduce", [](Call& call) {
  const KeyColumns keys(call, false);
  Values values(call, "values", {.is_grouped = true});
  keys.is_tuple || values.has_median() ? reduce_by_columns(call, keys, values)
                                       : reduce_by_key(call, keys.arrays[0], values, true);
});

const Operation kRunLengthEncode("run_length_encode", [](Call& call) {
  const Array given = keys_of(call);

  Stream& stream = call.start();
  call.will_wait(kForLength);
  Output first_keys, counts;
  reduce_runs(stream, {call.dense(given).data, given.dtype(), given.size()}, [&](Index runs) {
    first_keys = call.output({runs}, *given.element);
    counts = call.output({runs}, call.caller.element("int64"));
    return Runs{first_keys.work.data, as_positions(counts.work)};
  });
  call.deliver(first_keys);
  call.deliver(counts);
});

const Operation kUniqueAll("unique_all", [](Call& call) {
  const Array given = call.array("a");
  require_ordered(given);

  Stream& stream = call.start();
  call.will_wait(kForLength);
  const Element& index = call.caller.element("int64");
  const Index count = given.size();
  const Array keys = call.scratch({count}, *given.element);
  Index* origins = stream.scratch<Index>(count);
  {
    const Stream::Phase phase(stream);
    prepare_sort(stream, {call.dense(given).data,
                          keys.data,
                          {.to = origins, .bytes = 8},
                          Rows::uniform(1, count),
                          {keys.dtype()},
                          0,
                          8 * keys.dtype().bytes})();
  }
  const Output inverse = call.output(given.shape, index);
  Output values, firsts, counts;
  reduce_runs(stream, {keys.data, keys.dtype(), count, {}, origins, as_positions(inverse.work)},
              [&](Index runs) {
                values = call.output({runs}, *given.element);
                firsts = call.output({runs}, index);
                counts = call.output({runs}, index);
                return Runs{values.work.data, as_positions(counts.work), as_positions(firsts.work)};
              });
  call.deliver(values);
  call.deliver(firsts);
  call.deliver(inverse);
  call.deliver(counts);
});

}  // namespace
}  // namespace sa
