#include "call/columns.hpp"
#include "call/rows.hpp"
#include "ops/groups/groups.hpp"

namespace sa {
namespace {

const Operation kLexsort("lexsort", [](Call& call) {
  const KeyColumns given(call, true);
  const std::size_t count = given.arrays.size();

  const Value flags = call.value("descending");
  if (flags.is_sequence() && flags.integer != static_cast<Index>(count))
    throw ValueError("descending has ", flags.integer, " flags, but there are ", count, " keys");
  std::vector<Ordering> orderings;
  for (std::size_t nth = 0; nth < count; ++nth) {
    const Value flag = flags.is_sequence() ? call.caller.item(flags, nth, flags.name) : flags;
    orderings.emplace_back(call, given.arrays[nth], *given.arrays[nth].element->native,
                           call.flag(flag));
  }
  const Element& index = call.index_element("index_dtype");
  if (given.rows - 1 > highest_index(index))
    throw OverflowError("index_dtype=", index.name, " cannot index ", given.rows, " rows");
  Result& order = call.result(given.arrays[0].shape, index);

  Launcher& launcher = call.start();
  KeyTable keys{{}, given.rows};
  for (std::size_t nth = count; nth-- > 0;) {
    const Array dense = call.dense(given.arrays[nth]);
    orderings[nth].refuse_nan(call, dense, Rows::uniform(1, given.rows));
    keys.columns.push_back({dense.data, orderings[nth].order});
  }
  lexsort(launcher, keys, as_indices(call.make(order)), call.gives_host_arrays());
});

const Operation kGroup("group", [](Call& call) {
  KeyColumns given(call, false);
  given.state_results(call);
  Result& offsets = call.result_of_found_length(call.caller.element("int64"));
  Result& order = call.result(given.arrays[0].shape, *offsets.element);

  call.start();
  group_columns(call, given, {as_indices(call.make(order))},
                [&](Index groups) { return as_positions(call.make_found(offsets, groups + 1)); });
});

}  // namespace

void group_columns(Call& call, const KeyColumns& given, Grouped wanted,
                   const std::function<Index*(Index)>& room_for_offsets) {
  KeyTable keys{{}, given.rows};
  for (const Array& each : given.arrays)
    keys.columns.push_back({call.dense(each).data, {each.dtype()}});
  group(call.launcher(), keys, wanted, [&](Index count) {
    Groups groups{{}, room_for_offsets(count)};
    for (Result* each : given.results) groups.keys.push_back(call.make_found(*each, count).data);
    return groups;
  });
}

}  // namespace sa
