#include "call/lookup.hpp"
#include "call/values.hpp"
#include "ops/bags/bags.hpp"

namespace sa {
namespace {

DType floats_of(const Call& call, const Array& array) {
  const DType dtype = dtype_of_floats(call, array);
  if (array.rank() != 2)
    throw ValueError(array.name, " has shape ", array.shape, "; it must be 2-D");
  return dtype;
}

// The arguments that both directions share. `array` is the table or the gradient.
struct Pooling {
  Pooling(Call& call, const char* name, Operator op)
      : array(call.array(name)),
        dtype(floats_of(call, array)),
        op(op),
        lookup(call, true),
        weights(weights_of(call, lookup.indices.size())) {
    if (weights && op != Operator::kSum) throw ValueError("weights are for op='sum' only");
  }

  static Pooling of_gradient(Call& call) {
    const Pooling grad(
        call, "grad",
        call.choice<Operator>("op", {{"sum", Operator::kSum}, {"mean", Operator::kMean}}));
    if (const Index bags = grad.lookup.offsets.count.value; grad.array.shape[0] != bags)
      throw ValueError("grad has shape ", grad.array.shape, ", but there are ", bags, " bags");
    return grad;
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

void pool(Call& call, bool is_across) {
  const auto op = call.choice<Operator>(
      "op", {{"sum", Operator::kSum}, {"mean", Operator::kMean}, {"max", Operator::kMax}});
  Pooling table(call, "table", op);
  Lookup& lookup = table.lookup;
  if (is_across && (lookup.offsets.count.value > kMax<u32> || table.array.shape[1] == 1))
    throw ValueError("it takes several columns, and under 2**32 bags");
  Result& pooled = call.result({lookup.offsets.count, table.array.shape.at(1)},
                               *table.array.element->native, call.out());

  Launcher& launcher = call.start();
  if (!lookup.stage(call, table.array.shape[0])) return;
  Reduction reduction = table.stage(call);
  reduction.gather = lookup.gather;
  reduction.results = call.make(pooled).data;
  if (const Index tables = lookup.gather.tables.count; is_across && tables > 1)
    lookup.partition.batch = lookup.partition.count / tables;
  segment_reduce(launcher, {&reduction, 1}, lookup.partition);
}

const Operation kEmbeddingBag("embedding_bag", [](Call& call) { pool(call, false); });
const Operation kPoolTables("pool_tables", [](Call& call) { pool(call, true); });

const Operation kEmbeddingBagGrad("embedding_bag_grad", [](Call& call) {
  Pooling grad = Pooling::of_gradient(call);
  Lookup& lookup = grad.lookup;
  Result& rows = call.result_of_found_length(call.caller.element("int64"));
  Result& sums =
      call.result_of_found_length(*grad.array.element->native, grad.array.shape.without(0));

  Launcher& launcher = call.start();
  if (!lookup.stage(call, kMax<Index>)) return;
  bag_gradient(launcher, grad.stage(call), lookup.gather, lookup.partition, [&](Index count) {
    return std::pair{call.make_found(rows, count).data, call.make_found(sums, count).data};
  });
});

Call::Out state_of(const Call& call, Optimizer optimizer, const Array& table) {
  const Call::Out state = call.updated("state");
  if (optimizer == Optimizer::kSgd) {
    if (state) throw TypeError("optimizer='sgd' takes no state");
    return state;
  }
  const Shape shape = optimizer == Optimizer::kAdagrad ? table.shape : table.shape.without(1);
  if (!state) throw TypeError("this optimizer needs a float32 state of shape ", shape);
  if (state->dtype() != DType{Kind::kFloat, 4})
    throw TypeError("state has dtype ", state->dtype_name(), "; it must be float32");
  if (state->shape != shape)
    throw ValueError("state has shape ", state->shape, "; it must have ", shape);
  if (call.overlap(*state, table)) throw ValueError("table and state overlap");
  return state;
}

void update(Call& call, bool is_across) {
  const Call::Out table = call.updated("table");
  if (!table) throw TypeError("table is None");
  const DType dtype = floats_of(call, *table);
  Pooling grad = Pooling::of_gradient(call);
  Lookup& lookup = grad.lookup;
  if (grad.array.shape[1] != table->shape[1])
    throw ValueError("grad has shape ", grad.array.shape, ", but table has ", table->shape);
  const auto optimizer =
      call.choice<Optimizer>("optimizer", {{"sgd", Optimizer::kSgd},
                                           {"adagrad", Optimizer::kAdagrad},
                                           {"rowwise_adagrad", Optimizer::kRowwiseAdagrad}});
  const Call::Out state = state_of(call, optimizer, *table);
  if (!call.value("lr")) throw TypeError("lr is None");
  const Shape one;
  const RealArgument rate(call, call.value("lr"), one, 0, {0, kMax<double>}),
      eps(call, call.value("eps"), one, 0, {0, kMax<double>});
  Result& new_table = call.result(Result::in_place(*table));
  Result* new_state = state ? &call.result(Result::in_place(*state)) : nullptr;

  Launcher& launcher = call.start();
  if (!lookup.stage(call, table->shape[0])) return;
  // These come first, so that no input that lies in the table makes a copy of that necessary.
  void* rows = call.make(new_table).data;
  float* held = state ? reinterpret_cast<float*>(call.make(*new_state).data) : nullptr;
  const TableStep step{rows,
                       dtype,
                       table->shape[0],
                       optimizer,
                       held,
                       rate.on_device(call),
                       eps.on_device(call),
                       is_across && lookup.gather.tables.count};
  update_table(launcher, step, grad.stage(call), lookup.gather, lookup.partition);
}

const Operation kEmbeddingBagUpdate("embedding_bag_update",
                                    [](Call& call) { update(call, false); });
const Operation kUpdateTables("update_tables", [](Call& call) { update(call, true); });

// The other three are steps of the gradients.

const Operation kListReads("list_reads", [](Call& call) {
  Lookup lookup(call, true);
  Result& rows = call.result(lookup.indices.shape, call.caller.element("int64"));
  Result& bags = call.result(rows.shape, *rows.element);
  const Index size = call.integer("size").integer;

  Launcher& launcher = call.start();
  if (!lookup.stage(call, size)) return;
  const Reads reads{as_indices(call.make(rows)), as_indices(call.make(bags)),
                    lookup.indices.size()};
  list_reads(launcher, reads, lookup.gather, lookup.partition, size);
});

struct GivenReads {
  explicit GivenReads(const Call& call) : rows(call.integers("rows")), bags(call.integers("bags")) {
    if (rows.shape != bags.shape) throw ValueError("rows and bags differ in length");
  }
  Reads stage(Call& call) const { return {call.indices(rows), call.indices(bags), rows.size()}; }

  const Array rows;
  const Array bags;
};

const Operation kSpreadRows("spread_rows", [](Call& call) {
  const Array grad = call.array("grad");
  const GivenReads reads(call);
  if (!grad.dtype().is_float() || grad.rank() == 0) throw TypeError("grad must be rows of floats");
  const Shape row = grad.shape.without(0);
  const std::optional<Array> weights = weights_of(call, reads.rows.size(), row);
  const Size size = call.integer("size").size();
  const bool is_sparse = call.flag("sparse");
  Result& sums =
      call.result(row.with(0, is_sparse ? reads.rows.shape.at(0) : size), *grad.element->native);
  Result* rows = is_sparse ? &call.result(reads.rows.shape, call.caller.element("int64")) : nullptr;

  Launcher& launcher = call.start();
  Reduction reduction{call.dense(grad).data, grad.dtype(),   grad.shape[0],
                      row.product(),         Operator::kSum, grad.dtype()};
  if (weights && weights->size()) {
    reduction.weights = {0, call.dense(*weights).data, weights->dtype()};
    reduction.weight_columns = weights->shape.without(0).product();
  }
  const Reads staged = reads.stage(call);
  reduction.results = call.make(sums).data;
  spread_rows(launcher, reduction, staged, size.value,
              rows ? as_positions(call.make(*rows)) : nullptr);
});

const Operation kRowDots("row_dots", [](Call& call) {
  const Array table = call.array("table"), grad = call.array("grad");
  const GivenReads reads(call);
  const Index kept = call.integer("kept").integer;
  if (!table.dtype().is_float() || table.dtype() != grad.dtype() || kept < 0 ||
      kept >= table.rank() || grad.rank() == 0 || table.shape.without(0) != grad.shape.without(0))
    throw TypeError("table and grad must have like rows of floats");
  Shape heads, summed;
  for (int axis = 1; axis < table.rank(); ++axis)
    (axis <= kept ? heads : summed).push_back(table.shape.at(axis));
  Result& dots = call.result(heads.with(0, reads.rows.shape.at(0)),
                             call.caller.element(table.dtype().bytes == 8 ? "float64" : "float32"));

  Launcher& launcher = call.start();
  row_dots(launcher, {{call.dense(table).data, table.shape[0]},
                      {call.dense(grad).data, grad.shape[0]},
                      table.dtype(),
                      heads.product(),
                      summed.product(),
                      reads.stage(call),
                      call.make(dots).data});
});

}  // namespace
}  // namespace sa
