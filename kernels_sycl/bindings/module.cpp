// sycl_algos._native. `make format` generates its stub.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include "bindings/bindings.hpp"

namespace sa {
namespace {

using namespace nb::literals;

struct PyOperation {
  const Operation& operation;
  nb::object helpers;
};

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    using Type = Error::Type;
    const nb::object device_error = nb::module_::import_("sycl_algos._errors").attr("DeviceError");
    PyErr_SetString(error.type == Type::kType       ? PyExc_TypeError
                    : error.type == Type::kValue    ? PyExc_ValueError
                    : error.type == Type::kOverflow ? PyExc_OverflowError
                    : error.type == Type::kMemory   ? PyExc_MemoryError
                                                    : device_error.ptr(),
                    error.what());
  } catch (const AxisError& error) {
    const nb::object type = nb::module_::import_("numpy.exceptions").attr("AxisError");
    PyErr_SetObject(type.ptr(), type(error.axis, error.rank).ptr());
  }
}

void bind_elements(nb::module_& module) {
  nb::enum_<Kind>(module, "Kind")
      .value("BOOL", Kind::kBool)
      .value("SIGNED", Kind::kSigned)
      .value("UNSIGNED", Kind::kUnsigned)
      .value("FLOAT", Kind::kFloat)
      .value("BFLOAT", Kind::kBfloat)
      .value("TIME", Kind::kTime)
      .value("COMPLEX", Kind::kComplex)
      .value("OPAQUE", Kind::kOpaque)
      .value("OBJECT", Kind::kObject);
  nb::class_<PyElement>(module, "Element", "A dtype. Once made it lasts for the process.")
      .def(
          "__init__",
          [](nb::pointer_and_handle<PyElement> self, std::string name, Kind kind, Index bytes,
             const PyElement* native) {
            register_element(*new (self.p) PyElement{
                {std::move(name), kind, bytes, native ? native : self.p}, self.h.inc_ref().ptr()});
          },
          "name"_a, "kind"_a, "bytes"_a, "native"_a.none(),
          nb::sig("def __init__(self, name: str, kind: Kind, bytes: int, native: Element | None) "
                  "-> None"))
      .def_ro("name", &PyElement::name)
      .def_ro("kind", &PyElement::kind)
      .def_ro("bytes", &PyElement::bytes);
}

void bind_lanes(nb::module_& module) {
  nb::class_<PyLane>(module, "Lane")
      .def_static(
          "share_queue", [](nb::handle queue) { return PyLane{share_queue(queue_of(queue))}; },
          "queue"_a)
      .def_static(
          "borrow_queue",
          [](std::uintptr_t address) {
            return PyLane{borrow_queue(*reinterpret_cast<const sycl::queue*>(address))};
          },
          "address"_a)
      .def_static(
          "borrow_stream",
          [](std::string_view backend, int index, std::uintptr_t stream) {
            return PyLane{borrow_stream(backend, index, stream)};
          },
          "backend"_a, "index"_a, "stream"_a)
      .def_static(
          "new_stream",
          [](std::string_view backend, int index) {
            const auto [lane, stream] = new_stream(backend, index);
            return std::tuple(PyLane{lane}, stream);
          },
          "backend"_a, "index"_a)
      .def(
          "is_on_device_of",
          [](const PyLane& self, nb::handle queue) {
            return is_on_device_of(*self.lane, queue_of(queue));
          },
          "queue"_a)
      .def("pool_usage",
           [](const PyLane& self) {
             const PoolUsage usage = pool_usage(*self.lane);
             return std::tuple(usage.in_use, usage.cached, usage.peak_in_use, usage.cache_limit);
           })
      .def(
          "limit_pool",
          [](const PyLane& self, std::size_t capacity, std::size_t cache_limit) {
            limit_pool(*self.lane, capacity, cache_limit);
          },
          "capacity"_a, "cache_limit"_a)
      .def(
          "refuse_allocation",
          [](const PyLane& self, int nth) { refuse_allocation(*self.lane, nth); }, "nth"_a);

  nb::class_<PyPlace>(module, "Place")
      .def(
          "__init__",
          [](PyPlace* self, const PyLane& lane, bool on_host, bool addresses_host, bool has_scope,
             std::optional<PyPooling> pooling) {
            new (self) PyPlace{lane.lane, on_host, addresses_host, has_scope, std::move(pooling)};
          },
          "lane"_a, "on_host"_a, "addresses_host"_a, "has_scope"_a, "pooling"_a.none());

  module.def("drain", [] {
    const Passage passage;
    {
      const nb::gil_scoped_release released;
      wait_for_held();
    }
    release_finished();
  });
  module.def("empty_pools", &empty_pools, nb::call_guard<Passage, nb::gil_scoped_release>());
}

}  // namespace

NB_MODULE(_native, module) {
  // Elements last for the process, and so may arrays with their blocks. That is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_elements(module);
  bind_dpctl(module);
  bind_lanes(module);
  bind_gate(module);
  nb::class_<PyOperation>(module, "Operation")
      .def(
          "__init__",
          [](PyOperation* self, std::string_view name, nb::object helpers) {
            new (self) PyOperation{Operation::named(name), std::move(helpers)};
          },
          "name"_a, "helpers"_a)
      .def("run", [](const PyOperation& self, const nb::dict& arguments, nb::handle describe) {
        return run(self.operation, self.helpers, arguments, describe);
      });
}

}  // namespace sa
