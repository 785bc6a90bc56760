// Reductions over runs of equal keys, whose results' length depends on the data.
#include "call/values.hpp"
#include "ops/group_by/group_by.hpp"

namespace sa {
namespace {

// The results are each column's keys, then each operator's values.
void state_groups(Call& call, KeyColumns& keys, std::span<Values> all) {
  keys.state_results(call);
  for (Values& values : all) {
    values.require_length(keys.rows, "keys");
    values.require_indexable(keys.rows);
    values.state_found_rows(call);
  }
}

void reduce_groups(Call& call, KeyColumns keys, std::span<Values> all,
                   const std::optional<Array>& where = {}) {
  state_groups(call, keys, all);

  Launcher& launcher = call.start();
  std::vector<Reduction> reductions;
  for (Values& values : all) {
    values.stage(call, keys.rows);
    reductions.insert(reductions.end(), values.reductions.begin(), values.reductions.end());
  }
  const auto make_room = [&](Index groups) {
    for (auto next = reductions.begin(); Values& values : all) {
      values.make_results(call, groups);
      for (const Reduction& each : values.reductions) next++->results = each.results;
    }
    return make_keys(call, keys, groups);
  };
  group_by(launcher, {key_table(call, keys), where ? as_mask(call.dense(*where)) : Mask{},
                      reductions, make_room});
}

const Operation kGroupbyReduce("groupby_reduce", [](Call& call) {
  const KeyColumns keys(call);
  Values values(call, "values", {.is_grouped = true});
  reduce_groups(call, keys, {&values, 1});
});

const Operation kAggregate("aggregate", [](Call& call) {
  const KeyColumns keys(call);
  const Value given = call.value("aggregates");
  if (!given.is_sequence())
    throw TypeError("aggregates must be a list or a tuple of (column, op), not ",
                    call.caller.type_name(given));
  if (given.integer == 0) throw ValueError("aggregates is empty");
  std::vector<Values> all;
  for (int nth = 0; nth < given.integer; ++nth) {
    const Value pair = call.caller.item(given, nth, given.name);
    if (!pair.is_sequence() || pair.integer != 2)
      throw TypeError("aggregates[", nth, "] must be a pair (column, op)");
    try {
      all.push_back({call,
                     call.caller.item(pair, 0, "its column"),
                     call.caller.item(pair, 1, "op"),
                     {.is_grouped = true, .is_aggregate = true}});
      all.back().require_length(keys.rows, "keys");
    } catch (const Error& error) {
      throw Error(error.type, text("aggregates[", nth, "]: ", error.what()));
    }
  }
  std::optional<Array> where;
  if (call.value("where") && (where = mask_of(call, "where"))->size() != keys.rows)
    throw ValueError("where has ", where->size(), " rows, but there are ", keys.rows, " keys");
  reduce_groups(call, keys, all, where);
});

const Operation kReduceBySegment("reduce_by_segment", [](Call& call) {
  KeyColumns keys(keys_of(call));
  Values values(call, "values", {});
  state_groups(call, keys, {&values, 1});

  Launcher& launcher = call.start();
  const auto [data, order] = key_table(call, keys).columns[0];
  values.stage(call, keys.rows);
  reduce_runs(launcher, {data, order.dtype, keys.rows, values.reductions}, [&](Index runs) {
    values.make_results(call, runs);
    return Runs{make_keys(call, keys, runs)[0]};
  });
});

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
  const void* dense = call.dense(given).data;
  Index* groups = as_positions(call.make(inverse));
  Reduction labels[] = {{nullptr, {}, count, 1, Operator::kFirst, {}},
                        {nullptr, {}, count, 1, Operator::kCount, {}}};
  const auto make_room = [&](Index found) {
    labels[0].results = call.make_found(firsts, found).data;
    labels[1].results = call.make_found(counts, found).data;
    return std::vector<void*>{call.make_found(values, found).data};
  };
  if (group_directly(launcher, {{{{dense, {given.dtype()}}}, count}, {}, labels, make_room},
                     groups))
    return;
  const Array keys = call.scratch({count}, *given.element);
  Index* origins = launcher.scratch<Index>(count);
  {
    const Launcher::Phase phase(launcher);
    prepare_sort(launcher,
                 whole_sort(dense, keys.data, keys.dtype(), count, {.to = origins, .bytes = 8}))();
  }
  reduce_runs(launcher, {keys.data, keys.dtype(), count, {}, origins, groups}, [&](Index runs) {
    return Runs{call.make_found(values, runs).data, as_positions(call.make_found(counts, runs)),
                as_positions(call.make_found(firsts, runs))};
  });
});

}  // namespace
}  // namespace sa
