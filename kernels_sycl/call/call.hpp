// One call of a primitive: how its arrays get to the kernels and back.
//
// An entry point reads its arguments, states its results and whether it waits, and starts. That is
// where a tracer stops it. It then makes its inputs dense and its results, and submits its kernels.
// Kernels never see an array that they write overlap another that they use: whichever of the two is
// named later is staged in scratch.
#pragma once

#include <list>

#include "call/arguments.hpp"
#include "core/rows.hpp"

namespace sa {

struct Result {
  // The array itself, which the kernels change. Only what they changed is written back.
  static Result in_place(const Array& array) { return {array.shape, array.element, array, true}; }

  Shape shape;
  const Element* element;       // null if the result is None
  std::optional<Array> target;  // the caller's array, once there is one
  bool is_in_place = false;
  Array work = {};  // what the kernels write: dense, with the rows along its last axis
};

class Call : public Arguments {
 public:
  using Arguments::Arguments;

  // Stands for the dtype of a mean of integers, until the device is known.
  static const Element kWidestReal;

  // The results are given in the order in which they are stated.
  Result& result(const Result& stated);
  Result& result(const Shape& shape, const Element& element, const Out& out = {}) {
    return result({shape, &element, out});
  }
  // One with as many rows as the kernels find. The call waits for that number.
  Result& result_of_found_length(const Element& element, const Shape& row = {});
  // `what` says why, and how to avoid it.
  void will_wait(const char* what) { waits_for_ = waits_for_ ? waits_for_ : what; }
  const std::list<Result>& results() const { return results_; }
  bool waits() const { return waits_for_; }

  Launcher& start();
  Launcher& launcher() { return *launcher_; }
  // If so, the call waits in any case.
  bool gives_host_arrays() const { return place_.on_host; }

  Array scratch(const Shape& shape, const Element& element);
  // An input as the kernels need it, copied only if it must be.
  Array dense(const Array& array);
  // The same, but that its rows, along the last axis, need only start `step` elements apart.
  Array spaced(const Array& array, Index& step);
  // As `dense`, widened to int64 unless it is that or int32.
  Indices indices(const Array& array);
  // A host array, dense, for the host to read. The call need not have started.
  Array readable(const Array& array);

  // Gives the result its `work`, whose last axis is the result's `axis`. The kernels can write over
  // the dense input `may_replace`, if the result lies exactly there.
  const Array& make(Result& result, int axis = -1, const Array* may_replace = nullptr);
  // The same for one whose length has now been found.
  const Array& make_found(Result& result, Index length) {
    return result.shape[0] = length, make(result);
  }
  // The kernels will not write to the caller's own array.
  void stage(Result& result);
  void write_back(const Result& result);
  // None and these, in place of the results.
  void give_numbers(std::span<const Index> numbers);
  // After the entry point.
  void deliver();

 private:
  void copy(const Array& to, const Array& from, bool only_changes = false);
  bool is_addressed(const Array& array) const;
  Array staged(const Array& array);
  Array made(const Shape& shape, const Element& element);
  Array host_scratch(const Shape& shape, const Element& element);
  void upload(const Array& to, const Array& from);

  Place place_{};
  std::optional<Launcher> launcher_;
  std::list<Result> results_;
  const char* waits_for_ = nullptr;
  std::vector<Range> read_;     // the caller's memory that kernels use directly
  std::vector<Range> written_;  // likewise
};

inline Indices as_indices(const Array& dense) { return {dense.data, dense.element->bytes == 8}; }
inline Index* as_positions(const Array& dense) { return reinterpret_cast<Index*>(dense.data); }
inline PerRow as_numbers(const Array& dense) { return {0, dense.data, dense.dtype()}; }

// An entry point. Defining one makes it known by its name.
struct Operation {
  Operation(std::string_view name, void (*run)(Call&));
  static const Operation& named(std::string_view name);

  void (*run)(Call&);
};

}  // namespace sa
