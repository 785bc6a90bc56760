// One call of a primitive: how its arrays get to the kernels and back.
//
// An entry point reads its arguments, starts, makes its inputs dense, plans its outputs, submits
// its kernels and delivers. Kernels never see an array that they write overlap another that they
// use: whichever of the two is named later is staged in scratch.
#pragma once

#include "call/arguments.hpp"
#include "core/rows.hpp"

namespace sa {

struct Output {
  Array work;                   // what the kernels write: dense, with the rows along its last axis
  std::optional<Array> target;  // where that must then go, if anywhere
  void* result;
};

class Call : public Arguments {
 public:
  using Arguments::Arguments;

  // Once all arrays have been read.
  Stream& start();
  Stream& stream() { return *stream_; }
  // If so, the call waits in any case.
  bool gives_host_arrays() const { return place_.on_host; }
  // What a mean of integers has.
  const Element& widest_real() const {
    return caller.element(stream_->device().has_fp64 ? "float64" : "float32");
  }
  // Before any step that makes the host wait. `what` says why, and how to avoid it.
  void will_wait(const char* what);

  Array scratch(const Shape& shape, const Element& element);
  // An input as the kernels need it, copied only if it must be.
  Array dense(const Array& array);
  // The same, widened to int64 unless it is that or int32.
  Indices indices(const Array& array);
  // A host array, dense, for the host to read.
  Array readable(const Array& array);

  // The kernels can write over the dense input `may_replace`, if the result lies exactly there.
  Output output(const Out& out, const Shape& shape, const Element& element, int axis,
                const Array* may_replace = nullptr);
  Output output(const Shape& shape, const Element& element);
  void deliver(const Output& output);

  // An input that the kernels change in place. Only what they changed is written back.
  Output update(const Array& array);
  void write_back(const Output& updated);

 private:
  void copy(const Array& to, const Array& from, bool only_changes = false);
  bool is_addressed(const Array& array) const;
  Array staged(const Array& array);
  Array made(const Shape& shape, const Element& element);
  Array host_scratch(const Shape& shape, const Element& element);
  void upload(const Array& to, const Array& from);

  Place place_{};
  std::optional<Stream> stream_;
  std::vector<Range> read_;     // the caller's memory that kernels use directly
  std::vector<Range> written_;  // likewise
};

inline Indices as_indices(const Array& dense) { return {dense.data, dense.element->bytes == 8}; }
inline PerRow as_numbers(const Array& dense) { return {0, dense.data, dense.dtype()}; }

// An entry point. Defining one makes it known by its name.
struct Operation {
  Operation(std::string_view name, void (*run)(Call&));
  static const Operation& named(std::string_view name);

  void (*run)(Call&);
};

}  // namespace sa
