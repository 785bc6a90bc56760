#include "call/lookup.hpp"
#include "call/values.hpp"
#include "ops/groups/groups.hpp"

namespace sa {
namespace {

void scatter_reduce(Launcher& launcher, Reductions reductions, Indices index, Index count,
                    Index size) {
  if (size == 0 || reductions[0].columns == 0 || (count == 0 && reductions[0].combines)) return;
  if (count == 0) return segment_reduce(launcher, reductions, {0, size});
  std::vector<Reduction> rest;
  for (const Reduction& each : reductions) {
    const Launcher::Phase phase(launcher);
    if (!scatter_unsorted(launcher, each, index, count, size)) rest.push_back(each);
  }
  if (rest.empty()) return;

  // What is skipped goes to one more slot.
  Indices slots{nullptr, size > kMax<std::int32_t>};
  slots.data = launcher.scratch<std::byte>(count * slots.bytes());
  cap(launcher, slots, index, count, size);
  sort_with_values(launcher, slots.data, slots.data,
                   {Kind::kUnsigned, static_cast<u8>(slots.bytes())}, std::bit_width<u64>(size),
                   count, rest);
  scatter_sorted(launcher, rest, slots, count, size);
}

const Operation kScatterReduce("scatter_reduce", [](Call& call) {
  const Array index = call.integers("index");
  Values values(call, "values", {});
  values.require_length(index.size(), "indices");
  values.require_indexable(index.size());
  const bool check = call.flag("check");
  if (check) call.will_wait(kToCheckIndices);
  const Call::Out into = call.updated("into");
  if (into.has_value() == static_cast<bool>(call.value("size")))
    throw TypeError("give either size or into", into ? ", not both" : "");
  into ? values.state_combined(call, *into) : values.state_rows(call, call.integer("size").size());
  const Index size = call.results().front().shape[0];
  if (size < 0) throw ValueError("size=", size, " is negative");

  Launcher& launcher = call.start();
  const Indices slots = call.indices(index);
  if (check && give_bad_index(call, slots, index.size(), size)) return;
  values.stage(call, index.size());
  values.make_results(call);
  scatter_reduce(launcher, values.reductions, slots, index.size(), size);
});

}  // namespace
}  // namespace sa
