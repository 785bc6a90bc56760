#include "call/columns.hpp"
#include "ops/search/search.hpp"

namespace sa {
namespace {

const Operation kSearchsorted("searchsorted", [](Call& call) {
  const Array sorted = call.array("a");
  Array values = call.array("v");
  if (values.size() == 0 && sorted.element->kind == Kind::kTime) values.element = sorted.element;
  require_comparable(sorted, values);
  if (sorted.rank() == 0) throw ValueError("a has shape (); it needs an axis to search along");
  const int last = sorted.rank() - 1;
  const Shape outer = sorted.shape.without(last);
  if (last && (values.rank() != sorted.rank() || values.shape.without(last) != outer)) {
    throw ValueError("a has shape ", sorted.shape, ", but v has ", values.shape,
                     "; they may differ only in the last axis, unless a is 1-D");
  }
  const bool passes_equal = call.choice<bool>("side", {{"left", false}, {"right", true}});
  const Order order{sorted.dtype(), call.flag("descending")};
  const Index length = sorted.shape[last];
  Result& places = call.result(values.shape, call.index_element_for(length + 1), call.out());

  Launcher& launcher = call.start();
  search(launcher,
         {call.dense(sorted).data, order, outer.product(), length, call.dense(values).data,
          values.dtype(), values.size(), passes_equal, as_indices(call.make(places))});
});

}  // namespace
}  // namespace sa
