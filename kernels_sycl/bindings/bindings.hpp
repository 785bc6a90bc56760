// What the files of the binding share.
#pragma once

#include <nanobind/nanobind.h>

#include "call/call.hpp"

namespace sa {

namespace nb = nanobind;

struct PyChain {
  std::shared_ptr<Chain> chain;
};

// How a place makes usm_ndarrays.
struct PyPooling {
  Usm usm;
  nb::object models;  // for each Element, a writable array of one, on the place's queue
  nb::object wrap;    // None, or what makes the caller's kind of array from it
};

// The base of sycl_algos._arrays.place.Place, whose methods the caller uses.
struct PyPlace {
  std::shared_ptr<Chain> chain;
  bool on_host;
  bool addresses_host;
  bool has_scope;
  std::optional<PyPooling> pooling;
};

struct PyElement : Element {
  PyObject* self;
};

void register_element(const PyElement& element);

// An integer whose value is only an example. Python makes them of a tracer's sizes.
struct PySymbol final : Symbol {
  PySymbol(Index value, nb::object open) : value(value), open(std::move(open)) {}

  const Symbol* combine(Size a, char operation, Size b) const override;

  Index value;
  nb::object open;
  mutable std::list<PySymbol> derived;
};

// Runs an entry point on `arguments`, a dict. `helpers` is sycl_algos._arrays, and `describe` is
// its function of that name or one like it.
nb::tuple run(const Operation& operation, nb::handle helpers, nb::handle arguments,
              nb::handle describe);
// The same up to its start. It gives whether the call would wait, and for each result None or its
// shape, its Element (None for the widest float) and the argument that receives it, if any.
nb::tuple preview(const Operation& operation, nb::handle helpers, nb::handle arguments,
                  nb::handle describe);

// dpctl's objects. `order` is its manager of a queue's pending events.
const sycl::queue& queue_of(nb::handle queue);
void order_after_pending(Chain& chain, nb::handle order);
void publish_last_step(Chain& chain, nb::handle order);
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

inline nb::object object_of(Size size) {
  return size.symbol ? static_cast<const PySymbol*>(size.symbol)->open : nb::int_(size.value);
}

inline nb::object tuple_of(const Shape& sizes) {
  nb::object tuple = checked(PyTuple_New(sizes.size()));
  for (int i = 0; i < sizes.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, object_of(sizes.at(i)).release().ptr());
  return tuple;
}

}  // namespace sa
