#include "call/columns.hpp"
#include "call/lookup.hpp"
#include "ops/groups/groups.hpp"

namespace sa {
namespace {

const Operation kLexsort("lexsort", [](Call& call) {
  const KeyColumns given(call, "keys", true);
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
  Result& order = call.result(given.arrays[0].shape, call.index_element_for(given.rows));

  Launcher& launcher = call.start();
  KeyTable keys{{}, given.rows};
  for (std::size_t nth = count; nth-- > 0;) {
    const Array dense = call.dense(given.arrays[nth]);
    orderings[nth].refuse_nan(call, dense, Rows::uniform(1, given.rows));
    keys.columns.push_back({dense.data, orderings[nth].order});
  }
  lexsort(launcher, keys, as_indices(call.make(order)), call.gives_host_arrays());
});

void group_by_slots(Call& call, Size size, Value align, bool check) {
  const Array slots = call.integers("keys");
  if (Index most;
      __builtin_mul_overflow(size.value, align.integer, &most) || most > kMax<Index> / 16)
    throw MemoryError("cannot allocate ", size.value, " groups of ", align.integer, " rows");
  if (check) call.will_wait(kToCheckIndices);
  const Element& index = call.caller.element("int64");
  Result& keys = call.result({size}, index);
  Result& offsets = call.result({size + 1}, index);
  Result& order = call.result({slots.shape.at(0) + size * (align.size() + -1)}, index);

  Launcher& launcher = call.start();
  const Indices staged = call.indices(slots);
  if (check && give_bad_index(call, staged, slots.size(), size.value)) return;
  count_up(launcher, as_positions(call.make(keys)), size.value);
  group_slots(launcher, staged, slots.size(), size.value, align.integer,
              as_positions(call.make(offsets)), as_indices(call.make(order)));
}

const Operation kGroup("group", [](Call& call) {
  const Value align = call.integer("align");
  if (align.integer < 1) throw ValueError("align=", align.integer, " is below 1");
  const bool check = call.flag("check");
  if (const auto size = size_of(call)) return group_by_slots(call, *size, align, check);
  if (align.integer > 1) throw TypeError("align needs size");
  KeyColumns given(call);
  given.state_results(call);
  Result& offsets = call.result_of_found_length(call.caller.element("int64"));
  Result& order = call.result(given.arrays[0].shape, *offsets.element);

  Launcher& launcher = call.start();
  const KeyTable keys = key_table(call, given);
  group(launcher, keys, {as_indices(call.make(order))}, [&](Index count) {
    return Groups{make_keys(call, given, count), as_positions(call.make_found(offsets, count + 1))};
  });
});

}  // namespace

KeyTable key_table(Call& call, const KeyColumns& given) {
  KeyTable keys{{}, given.rows};
  for (const Array& each : given.arrays)
    keys.columns.push_back({call.dense(each).data, {each.dtype()}});
  return keys;
}

std::vector<void*> make_keys(Call& call, const KeyColumns& given, Index groups) {
  std::vector<void*> keys;
  for (Result* each : given.results) keys.push_back(call.make_found(*each, groups).data);
  return keys;
}

}  // namespace sa
