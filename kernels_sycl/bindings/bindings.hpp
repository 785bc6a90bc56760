// What the files of the binding share.
#pragma once

#include <nanobind/nanobind.h>

#include "call/call.hpp"

namespace sa {

namespace nb = nanobind;

struct PyLane {
  std::shared_ptr<Lane> lane;
};

// How a place makes usm_ndarrays.
struct PyPooling {
  Usm usm;
  nb::object models;  // for each Element, a writable array of one, on the place's queue
  nb::object wrap;    // None, or what makes the caller's kind of array from it
};

// The base of sycl_algos._arrays.place.Place, whose methods the caller uses.
struct PyPlace {
  std::shared_ptr<Lane> lane;
  bool on_host;
  bool addresses_host;
  bool has_scope;
  std::optional<PyPooling> pooling;
};

struct PyElement : Element {
  PyObject* self;
};

void register_element(const PyElement& element);

// Runs an entry point on `arguments`, a dict. `helpers` is sycl_algos._arrays, and `describe` is
// its function of that name or one like it.
nb::tuple run(const Operation& operation, nb::handle helpers, nb::handle arguments,
              nb::handle describe);

// dpctl's objects. `order` is its manager of a queue's pending events.
const sycl::queue& queue_of(nb::handle queue);
void order_after_pending(Lane& lane, nb::handle order);
void publish_last_step(Lane& lane, nb::handle order);
// The caller's array over `memory`, in C order.
nb::object pooled_array(const PyPooling& pooling, nb::handle element, const Shape& shape,
                        Memory memory);
void bind_dpctl(nb::module_& module);

// While one lives, the process neither exits nor forks. Make it before letting go of the GIL.
struct Passage {
  Passage();
  Passage(const Passage&) = delete;
  ~Passage();
};
// For a daemon thread that Python has begun to unwind. No destructor could run without the GIL.
[[noreturn]] void sleep_for_ever();
void bind_gate(nb::module_& module);

// A name that lasts for the process, and makes lookups fast. Under the GIL.
nb::handle interned(const char* literal);

inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

inline nb::object tuple_of(const Shape& numbers) {
  nb::object tuple = checked(PyTuple_New(numbers.size()));
  for (std::size_t i = 0; i < numbers.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, nb::int_(numbers[i]).release().ptr());
  return tuple;
}

}  // namespace sa
