// The arguments that all reductions share: the values, `op`, `dtype`, `skipna`, `ddof`, `view_as`.
#pragma once

#include "call/columns.hpp"
#include "call/rows.hpp"

namespace sa {

class Values {
 public:
  struct Form {
    bool is_any_shape = false;  // otherwise they have an axis of rows, or are absent from a count
    bool is_scanned = false;    // by one plain operator, without `skipna` and `ddof`
    bool is_grouped = false;    // so they may have an operator that needs groups
    bool has_out = false;
    bool is_aggregate = false;  // with one operator, which may take a pair; no `dtype` or `view_as`
  };

  Values(const Call& call, const char* name, Form form)
      : Values(call, call.value(name), call.value("op"), form) {}
  Values(const Call& call, Value given, const Value& op, Form form);

  bool is_given() const { return array.element; }
  bool are_all(bool (*holds)(Operator)) const { return std::ranges::all_of(ops, holds); }
  void require_length(Index count, const char* of_what) const;
  // Of the longest segment, whose positions or count the result's dtype must hold.
  void require_indexable(Index length) const;
  // What a count's dtype holds.
  Index most_counted() const { return asked_ ? highest_index(*asked_) : kMax<Index>; }
  // Reads the argument `weights`, for `count` elements.
  void read_weights(const Call& call, Index count);

  // Each of these states a result for each operator. `into` is the only one, with its own dtype.
  void state(Call& call, const Shape& shape);
  void state_rows(Call& call, Size count) { state(call, row_shape().with(0, count)); }
  void state_found_rows(Call& call);
  void state_combined(Call& call, const Array& into);

  // From here on the call has started. `dense` has these values as (rows, columns).
  void stage(Call& call, const Array& dense, Index rows, Index columns);
  void stage(Call& call, Index rows_if_absent);
  void make_results(Call& call, std::optional<Index> found_rows = {});

  Array array;
  std::vector<Operator> ops;
  std::vector<Reduction> reductions;

 private:
  Shape row_shape() const { return is_given() ? array.shape.without(0) : Shape{}; }
  void require_taken(Operator op) const;
  const Element& element_of(const Call& call, Operator op) const;
  DType viewed(const Element& element) const;

  const Element* viewed_ = nullptr;
  const Element* asked_ = nullptr;
  bool is_into_ = false;  // whether `asked_` is an array's, which `view_as` applies to
  bool is_tuple_;
  bool skipna_;
  Index ddof_;
  std::optional<Array> weights_;
  std::optional<Array> partner_;
  std::vector<Call::Out> outs_;
  std::vector<Result*> results_;
};

// The argument `weights`, if there is one. After `count` it may have the first axes of `row`.
std::optional<Array> weights_of(const Call& call, Index count, const Shape& row = {});

}  // namespace sa
