#include "call/values.hpp"

namespace sa {
namespace {

std::vector<Option<Operator>> operators_that(bool (*holds)(Operator)) {
  std::vector<Option<Operator>> options;
  for (const Operator op : all_operators()) {
    if (holds(op)) options.push_back({facts_of(op).name, op});
  }
  return options;
}

std::string names_of(bool (*holds)(Operator)) {
  const auto options = operators_that(holds);
  std::string names;
  for (const auto& each : options)
    names += text(names.empty()              ? ""
                  : &each == &options.back() ? " and "
                                             : ", ",
                  "'", each.name, "'");
  return names;
}

bool takes_complex(Operator op) { return facts_of(op).takes_complex; }
bool takes_times(Operator op) { return selects(op) || counts(op); }

bool can_hold(const Element& asked, const Element& own, Operator op) {
  if (asked.is_swapped()) return false;
  if (own.kind == Kind::kTime) return &asked == &own;
  if (own.kind == Kind::kComplex) return asked.kind == Kind::kComplex;
  if (asked.dtype().is_float()) return true;
  return facts_of(op).gives != Gives::kReal &&
         (asked.kind == Kind::kBool || asked.dtype().is_integer());
}

}  // namespace

std::optional<Array> weights_of(const Call& call, Index count, const Shape& row) {
  if (!call.value("weights")) return {};
  const Array weights = call.array("weights");
  if (!weights.dtype().is_float()) require_real(weights);
  if (weights.rank() == 0 || weights.shape[0] != count || (weights.rank() > 1 && !row.size()))
    throw ValueError("weights has shape ", weights.shape, ", but the segments have ", count,
                     " elements");
  if (weights.rank() > row.size() + 1 ||
      !std::equal(weights.shape.begin() + 1, weights.shape.end(), row.begin()))
    throw ValueError("weights has shape ", weights.shape, ", but a row of values has ", row);
  return weights;
}

Values::Values(const Call& call, Value given, const Value& op, Form form)
    : skipna_(!form.is_scanned && call.flag("skipna")),
      ddof_(form.is_scanned ? 0 : call.integer("ddof").integer) {
  const bool is_any_shape = form.is_any_shape;
  const char* name = given.name;
  static const auto kAll = operators_that([](Operator) { return true; }),
                    kPlain = operators_that(is_plain);
  is_tuple_ = op.type == Value::Type::kTuple && !form.is_scanned && !form.is_aggregate;
  for (int nth = 0; nth < (is_tuple_ ? op.integer : 1); ++nth) {
    ops.push_back(call.choice<Operator>(is_tuple_ ? call.caller.item(op, nth, "op") : op,
                                        form.is_scanned ? kPlain : kAll));
    const OperatorFacts facts = facts_of(ops.back());
    if (facts.takes_pair && !form.is_aggregate)
      throw ValueError("op='", facts.name, "' is for aggregate only");
    if (facts.needs_groups && !form.is_grouped) {
      throw ValueError("op='", facts.name, "' is for aggregate and groupby_reduce only",
                       ops.back() == Operator::kMedian ? "; use quantile" : "");
    }
  }
  if (ops.empty()) throw ValueError("op is an empty tuple");
  if (ddof_ < 0) throw ValueError("ddof=", ddof_, " is negative");

  if (facts_of(ops[0]).takes_pair) {
    if (!given.is_sequence() || given.integer != 2)
      throw TypeError("op='", facts_of(ops[0]).name, "' takes a pair of columns, (x, y)");
    partner_ = call.caller.describe(call.caller.item(given, 1, name), Use::kRead);
    given = call.caller.item(given, 0, name);
    if (!partner_->dtype().is_float()) require_real(*partner_);
  }
  if (given) {
    array = call.caller.describe(given, Use::kRead);
    viewed_ = form.is_aggregate ? array.element->native : &viewed_element(call, array);
    if (!is_any_shape && array.rank() == 0)
      throw ValueError(name, " has shape (); it must be (n,), or (n, d) with any further axes");
    if (partner_ && partner_->shape != array.shape)
      throw ValueError("the columns of a pair have shapes ", array.shape, " and ", partner_->shape);
  } else if (is_any_shape || !are_all([](Operator each) { return each == Operator::kCount; })) {
    throw TypeError(name, " is None", is_any_shape ? "" : ", which only 'count' allows");
  }
  if (const auto whole = std::ranges::find_if(ops, needs_groups);
      whole != ops.end() && array.rank() != 1) {
    throw ValueError(name, " has shape ", array.shape, "; for a ", facts_of(*whole).name,
                     " it must be (n,)");
  }
  if (const Value dtype = form.is_aggregate ? Value{} : call.value("dtype"))
    asked_ = are_all(counts) ? &call.index_element("dtype") : &call.caller.element(dtype);
  if (asked_ && are_all(tests) && asked_->kind != Kind::kBool)
    throw TypeError("dtype=", asked_->name, ", but '", facts_of(ops[0]).name, "' gives bool");
  for (const Operator each : ops) {
    if (is_given()) require_taken(each);
  }
  if (form.has_out && call.value("out"))
    outs_ = is_tuple_ ? call.outs(ops.size()) : std::vector{call.out()};
}

void Values::require_taken(Operator op) const {
  const Kind kind = viewed_->kind;
  const std::string_view name = facts_of(op).name;
  const auto require = [&](bool (*is_taken)(Operator)) {
    if (is_taken(op)) return;
    throw TypeError(array.name, " has dtype ", array.dtype_name(), ", which takes ",
                    names_of(is_taken), ", not '", name, "'");
  };
  if (kind == Kind::kComplex) {
    require(takes_complex);
    if (skipna_)
      throw TypeError(array.name, " has dtype ", array.dtype_name(),
                      ", which does not take skipna");
  } else if (kind == Kind::kTime) {
    require(takes_times);
  } else if (kind != Kind::kBfloat) {
    require_real(array);
  }
  if (!asked_ || counts(op) || tests(op)) return;
  if (!can_hold(*asked_, *viewed_, op)) {
    throw TypeError("dtype=", asked_->name, " cannot hold the ", name, " of values of dtype ",
                    viewed_->name);
  }
  if (skipna_ && viewed_->dtype().has_nan() && !asked_->dtype().has_nan())
    throw TypeError("skipna cannot find the NaNs once they are cast to dtype=", asked_->name);
}

void Values::require_length(Index count, const char* of_what) const {
  if (is_given() && array.shape[0] != count)
    throw ValueError(array.name, " has shape ", array.shape, ", but there are ", count, " ",
                     of_what);
}

void Values::require_indexable(Index length) const {
  if (asked_ && are_all(counts) && highest_index(*asked_) < length - are_all(finds_index))
    throw OverflowError("dtype=", asked_->name, " cannot index ", length, " elements");
}

void Values::read_weights(const Call& call, Index count) {
  if (!(weights_ = weights_of(call, count, row_shape()))) return;
  if (!are_all([](Operator op) { return op == Operator::kSum; }))
    throw ValueError("weights are for op='sum' only");
  if (asked_ && count && weights_->dtype().is_float() && !asked_->dtype().is_float() &&
      asked_->kind != Kind::kComplex)
    throw TypeError("dtype=", asked_->name, " cannot hold a sum with weights of dtype ",
                    weights_->dtype_name());
}

void Values::state_combined(Call& call, const Array& into) {
  if (is_tuple_ || !are_all(is_plain)) throw ValueError("into is for one of ", names_of(is_plain));
  if (into.rank() != array.rank() || into.shape.without(0) != array.shape.without(0))
    throw ValueError("into has shape ", into.shape, ", but values has shape ", array.shape);
  const Element& element = *into.element->native;
  if (asked_ && asked_ != &element)
    throw TypeError("dtype=", asked_->name, ", but into has dtype ", element.name);
  // As in NumPy, a cast stays within its kind or goes to a wider one.
  const auto breadth = [](DType dtype) {
    return dtype.kind == Kind::kBool       ? 0
           : dtype.kind == Kind::kUnsigned ? 1
           : dtype.kind == Kind::kSigned   ? 2
                                           : 3;
  };
  if (&element != array.element->native && (!can_hold(element, *viewed_, ops[0]) ||
                                            breadth(element.dtype()) < breadth(viewed_->dtype()))) {
    throw TypeError("into has dtype ", element.name, ", which cannot take values of dtype ",
                    viewed_->name);
  }
  asked_ = &element;
  is_into_ = true;
  results_ = {&call.result(Result::in_place(into))};
}

void Values::state(Call& call, const Shape& shape) {
  for (std::size_t nth = 0; nth < ops.size(); ++nth)
    results_.push_back(
        &call.result(shape, element_of(call, ops[nth]), outs_.empty() ? Call::Out{} : outs_[nth]));
}

void Values::state_found_rows(Call& call) {
  for (const Operator op : ops)
    results_.push_back(&call.result_of_found_length(element_of(call, op), row_shape()));
}

const Element& Values::element_of(const Call& call, Operator op) const {
  if (counts(op)) return asked_ && are_all(counts) ? *asked_ : call.caller.element("int64");
  if (tests(op)) return call.caller.element("bool");
  if (asked_) return *asked_;
  if (partner_ && partner_->element->native != viewed_) {
    if (!partner_->dtype().is_float() || !viewed_->dtype().is_float()) return Call::kWidestReal;
    return call.caller.element(viewed_->bytes == 8 || partner_->dtype().bytes == 8 ? "float64"
                                                                                   : "float32");
  }
  if (selects(op) || viewed_->dtype().is_float() || viewed_->kind == Kind::kComplex)
    return *array.element->native;
  if (facts_of(op).gives == Gives::kReal || (weights_ && weights_->dtype().is_float()))
    return Call::kWidestReal;
  const bool is_signed =
      viewed_->kind != Kind::kUnsigned || (weights_ && weights_->dtype().kind == Kind::kSigned);
  return call.caller.element(is_signed ? "int64" : "uint64");
}

// A complex column is two real ones.
DType Values::viewed(const Element& element) const {
  if (element.kind == Kind::kComplex) return {Kind::kFloat, static_cast<u8>(element.bytes / 2)};
  return element.native == array.element->native ? viewed_->dtype() : element.dtype();
}

void Values::stage(Call& call, const Array& dense, Index rows, Index columns) {
  const auto staged = [&](const std::optional<Array>& each) {
    return each ? RealPerRow{0, call.dense(*each).data, each->dtype()} : RealPerRow{};
  };
  const RealPerRow weights = staged(weights_), partner = staged(partner_);
  for (const Operator op : ops) {
    const Element& element = *results_[reductions.size()]->element;
    const bool is_plain_count = op == Operator::kCount && !skipna_;
    reductions.push_back(
        {.values = is_plain_count ? nullptr : dense.data,
         .dtype = is_given() ? viewed(*array.element) : DType{},
         .rows = rows,
         .columns = columns * (element.kind == Kind::kComplex ? 2 : 1),
         .op = op,
         .result_dtype =
             counts(op) || tests(op) || (asked_ && asked_->kind != Kind::kComplex && !is_into_)
                 ? element.dtype()
                 : viewed(element),
         .weights = weights,
         .weight_columns = weights_ && columns ? weights_->shape.without(0).product() : 1,
         .partner = partner,
         .skipna = skipna_,
         .ddof = ddof_,
         .combines = is_into_});
  }
}

void Values::stage(Call& call, Index rows_if_absent) {
  if (!is_given()) return stage(call, {}, rows_if_absent, 1);
  stage(call, call.dense(array), array.shape[0], array.shape.without(0).product());
}

void Values::make_results(Call& call, std::optional<Index> found_rows) {
  for (std::size_t nth = 0; nth < ops.size(); ++nth) {
    Result& result = *results_[nth];
    const bool is_given = result.target.has_value();
    found_rows ? call.make_found(result, *found_rows) : call.make(result);
    // A later operator may yet run out of memory, and `out` must then be untouched.
    if (is_given && nth + 1 < ops.size()) call.stage(result);
    reductions[nth].results = result.work.data;
  }
}

}  // namespace sa
