#include "call/lookup.hpp"
#include "call/values.hpp"
#include "ops/scatter/scatter.hpp"

namespace sa {
namespace {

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
