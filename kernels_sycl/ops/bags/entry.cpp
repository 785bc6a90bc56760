#include "call/lookup.hpp"
#include "call/values.hpp"
#include "ops/bags/bags.hpp"

namespace sa {
namespace {

// The arguments that both directions share. `array` is the table or the gradient.
struct Pooling {
  Pooling(Call& call, const char* name, Operator op)
      : array(call.array(name)),
        dtype(viewed_element(call, array).dtype()),
        op(op),
        lookup(call, true),
        weights(weights_of(call, lookup.indices.size())) {
    if (!dtype.is_float()) {
      throw TypeError(name, " has dtype ", array.dtype_name(),
                      "; it must be float16, bfloat16, float32 or float64");
    }
    if (array.rank() != 2) throw ValueError(name, " has shape ", array.shape, "; it must be 2-D");
    if (weights && op != Operator::kSum) throw ValueError("weights are for op='sum' only");
  }

  Reduction stage(Call& call) const {
    return {.values = call.dense(array).data,
            .dtype = dtype,
            .rows = array.shape[0],
            .columns = array.shape[1],
            .op = op,
            .result_dtype = dtype,
            .weights =
                weights ? RealPerRow{0, call.dense(*weights).data, weights->dtype()} : RealPerRow{},
            .empty_is_zero = true};
  }

  const Array array;
  const DType dtype;
  const Operator op;
  Lookup lookup;
  const std::optional<Array> weights;
};

const Operation kEmbeddingBag("embedding_bag", [](Call& call) {
  const auto op = call.choice<Operator>(
      "op", {{"sum", Operator::kSum}, {"mean", Operator::kMean}, {"max", Operator::kMax}});
  Pooling table(call, "table", op);
  Lookup& lookup = table.lookup;
  Result& pooled = call.result({lookup.offsets.count, table.array.shape.at(1)},
                               *table.array.element->native, call.out());

  Launcher& launcher = call.start();
  if (!lookup.stage(call, table.array.shape[0])) return;
  Reduction reduction = table.stage(call);
  reduction.gather = lookup.gather;
  reduction.results = call.make(pooled).data;
  segment_reduce(launcher, {&reduction, 1}, lookup.partition);
});

const Operation kEmbeddingBagGrad("embedding_bag_grad", [](Call& call) {
  const auto op = call.choice<Operator>("op", {{"sum", Operator::kSum}, {"mean", Operator::kMean}});
  Pooling grad(call, "grad", op);
  Lookup& lookup = grad.lookup;
  if (const Index bags = lookup.offsets.count.value; grad.array.shape[0] != bags)
    throw ValueError("grad has shape ", grad.array.shape, ", but there are ", bags, " bags");
  Result& rows = call.result_of_found_length(call.caller.element("int64"));
  Result& sums =
      call.result_of_found_length(*grad.array.element->native, grad.array.shape.without(0));

  Launcher& launcher = call.start();
  if (!lookup.stage(call, kMax<Index>)) return;
  bag_gradient(launcher, grad.stage(call), lookup.gather, lookup.partition, [&](Index count) {
    return std::pair{call.make_found(rows, count).data, call.make_found(sums, count).data};
  });
});

}  // namespace
}  // namespace sa
