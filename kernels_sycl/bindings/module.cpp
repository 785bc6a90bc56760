// sycl_algos._native. `make format` generates its stub.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>

#include "bindings/bindings.hpp"
#include "core/operators.hpp"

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

template <class... Arguments>
auto on_chain(void (*function)(Chain&, Arguments...)) {
  return [=](const PyChain& self, Arguments... arguments) { function(*self.chain, arguments...); };
}

void bind_chains(nb::module_& module) {
  nb::class_<PyChain>(module, "Chain")
      .def_static(
          "share_queue", [](nb::handle queue) { return PyChain{share_queue(queue_of(queue))}; },
          "queue"_a)
      .def_static(
          "borrow_queue",
          [](std::uintptr_t address) {
            return PyChain{borrow_queue(*reinterpret_cast<const sycl::queue*>(address))};
          },
          "address"_a)
      .def_static(
          "borrow_stream",
          [](std::string_view backend, int index, std::uintptr_t stream) {
            return PyChain{borrow_stream(backend, index, stream)};
          },
          "backend"_a, "index"_a, "stream"_a)
      .def_static(
          "new_stream",
          [](std::string_view backend, int index) {
            const auto [chain, stream] = new_stream(backend, index);
            return std::tuple(PyChain{chain}, stream);
          },
          "backend"_a, "index"_a)
      .def(
          "is_on_device_of",
          [](const PyChain& self, nb::handle queue) {
            return is_on_device_of(*self.chain, queue_of(queue));
          },
          "queue"_a)
      .def("device",
           [](const PyChain& self) {
             const DeviceFacts& device = device_of(*self.chain);
             return std::tuple(device.name, device.driver, device.family);
           })
      .def("pool_usage",
           [](const PyChain& self) {
             const PoolUsage usage = pool_usage(*self.chain);
             return std::tuple(usage.in_use, usage.cached, usage.peak_in_use, usage.cache_limit);
           })
      .def("limit_pool", on_chain(limit_pool), "capacity"_a, "cache_limit"_a)
      .def("refuse_allocation", on_chain(refuse_allocation), "nth"_a);

  nb::class_<PyPlace>(module, "Place")
      .def(
          "__init__",
          [](PyPlace* self, const PyChain& chain, bool on_host, bool addresses_host, bool has_scope,
             std::optional<PyPooling> pooling) {
            new (self) PyPlace{chain.chain, on_host, addresses_host, has_scope, std::move(pooling)};
          },
          "chain"_a, "on_host"_a, "addresses_host"_a, "has_scope"_a, "pooling"_a.none());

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

void bind_tables(nb::module_& module) {
  module.def("partial_operators", [] {
    std::map<std::string_view, std::optional<std::string_view>> all;
    for (const Operator op : all_operators()) {
      const OperatorFacts facts = facts_of(op);
      all[facts.name] = facts.partial ? std::optional(facts_of(*facts.partial).name) : std::nullopt;
    }
    return all;
  });
  nb::enum_<Family>(module, "Family")
      .value("cpu", Family::kCpu)
      .value("gpu", Family::kGpu)
      .value("nvidia", Family::kNvidia);
  module.def("load_tuning", &load_tuning, "device"_a, "family"_a, "numbers"_a);
  module.def(
      "numbers_read_by",
      [](const nb::callable& calls) {
        Numbers read;
        const auto forget = [](Numbers*) { noted_numbers() = nullptr; };
        const std::unique_ptr<Numbers, decltype(forget)> noting(noted_numbers() = &read);
        calls();
        return read;
      },
      "calls"_a);
  module.def("tunable_numbers", [] {
    std::map<std::string, std::tuple<Index, Index>> all;
    for (const auto& [name, valid] : tunable_numbers()) all[name] = {valid.low, valid.high};
    return all;
  });
}

}  // namespace

NB_MODULE(_native, module) {
  // Elements last for the process, and so may arrays with their blocks. That is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_elements(module);
  // Of a NumPy array, whose struct starts with it. Its `ctypes.data` takes a microsecond.
  module.def("address_of", [](nb::handle array) {
    return *reinterpret_cast<const std::uintptr_t*>(array.ptr() + 1);
  });
  bind_dpctl(module);
  bind_chains(module);
  bind_gate(module);
  bind_tables(module);
  nb::class_<PySymbol>(module, "Symbol")
      .def(nb::init<Index, nb::object>(), "value"_a, "open"_a)
      .def("__repr__", [](const PySymbol& self) { return std::to_string(self.value); });
  nb::class_<PyOperation>(module, "Operation")
      .def(
          "__init__",
          [](PyOperation* self, std::string_view name, nb::object helpers) {
            new (self) PyOperation{Operation::named(name), std::move(helpers)};
          },
          "name"_a, "helpers"_a)
      .def("run",
           [](const PyOperation& self, const nb::dict& arguments, nb::handle describe) {
             return run(self.operation, self.helpers, arguments, describe);
           })
      .def("preview", [](const PyOperation& self, const nb::dict& arguments, nb::handle describe) {
        return preview(self.operation, self.helpers, arguments, describe);
      });
}

}  // namespace sa
