// sycl_algos._native. Python has checked every argument; addresses travel as integers.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "array/array.hpp"
#include "bindings/dpctl_api.hpp"
#include "bounds/bounds.hpp"
#include "reduce/reduce.hpp"
#include "runtime/lane.hpp"
#include "sort/sort.hpp"
#include "top_k/top_k.hpp"

namespace sa {
namespace {

using Address = std::uintptr_t;

const Dpctl* api;

template <class T = void>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

// sycl_algos/_dtypes.py makes the codes.
DType dtype_of(int code) { return {static_cast<Kind>(code >> 8), static_cast<u8>(code)}; }

struct PyLane {
  std::shared_ptr<Lane> lane;

  // The GIL is released throughout: dpctl's host tasks take it, and a submission may wait for them.
  template <class Submit>
  void run(Submit submit) const {
    const Settings settings = Settings::from_environment();
    const nb::gil_scoped_release released;
    sa::run(lane, settings, std::ref(submit));
  }

  template <class Submit>
  auto ask(Submit submit) const {
    decltype(submit(std::declval<Stream&>())) answer;
    run([&](Stream& stream) { answer = submit(stream); });
    return answer;
  }
};

void bind_descriptions(nb::module_& module) {
  nb::class_<Indices>(module, "Indices")
      .def("__init__", [](Indices* self, Address data, int bytes) {
        new (self) Indices{pointer(data), bytes == 8};
      });
  nb::class_<PerRow>(module, "PerRow")
      .def("__init__", [](PerRow* self, Index value, Address data, int dtype) {
        new (self) PerRow{value, pointer(data), dtype_of(dtype)};
      });
  nb::class_<Rows>(module, "Rows")
      .def_static("uniform", &Rows::uniform)
      .def_static("windows",
                  [](Index count, Index length, const PerRow& begin, const PerRow& end) {
                    return Rows{count, length, length, {}, true, begin, end};
                  })
      .def_static("segments", [](Index count, Index length, Index longest, const Indices& offsets) {
        return Rows{count, length, longest, offsets, false, {}, {}};
      });
  nb::class_<Order>(module, "Order")
      .def("__init__", [](Order* self, int dtype, bool descending, bool nan_first) {
        new (self) Order{dtype_of(dtype), descending, nan_first};
      });
  nb::class_<Reduction>(module, "Reduction")
      .def("__init__",
           [](Reduction* self, Address values, int dtype, Index columns, int op, int result) {
             new (self) Reduction{pointer(values), dtype_of(dtype), columns, Operator(op),
                                  dtype_of(result)};
           });
  nb::class_<Block>(module, "Block").def_prop_ro("address", [](const Block& block) {
    return reinterpret_cast<Address>(block.data());
  });
}

void bind_runtime(nb::class_<PyLane>& type) {
  type.def("__init__", [](PyLane* self, nb::handle queue) {
    new (self) PyLane{open_lane(api->queue_of(queue.ptr()))};
  });
  type.def("order_after", [](const PyLane& self, const nb::list& events) {
    for (const nb::handle event : events) order_after(*self.lane, api->event_of(event.ptr()));
  });
  type.def("last_event", [](const PyLane& self) {
    nb::object event;
    with_last_event(*self.lane, [&](void* last) { event = api->make_event(last); });
    return event;
  });
  type.def(
      "wait", [](const PyLane& self) { wait(*self.lane); },
      nb::call_guard<nb::gil_scoped_release>());
  type.def(
      "allocate",
      [](const PyLane& self, std::size_t bytes, int usm) {
        return Block(self.lane, bytes, Usm(usm));
      },
      nb::call_guard<nb::gil_scoped_release>());
  type.def("transfer", [](const PyLane& self, Address to, Address from, std::size_t bytes) {
    self.run([&](Stream& stream) { transfer(stream, pointer(to), pointer(from), bytes); });
  });
  type.def("pool_usage", [](const PyLane& self) {
    const PoolUsage usage = pool_usage(*self.lane);
    return std::tuple(usage.in_use, usage.cached, usage.peak_in_use, usage.cache_limit);
  });
  type.def("limit_pool", [](const PyLane& self, std::size_t capacity, std::size_t cache_limit) {
    limit_pool(*self.lane, capacity, cache_limit);
  });
  type.def("refuse_allocation",
           [](const PyLane& self, int nth) { refuse_allocation(*self.lane, nth); });
}

void bind_arrays(nb::class_<PyLane>& type) {
  type.def("copy", [](const PyLane& self, Address to, Address from,
                      const std::vector<std::tuple<Index, Index, Index>>& triples, Index item_bytes,
                      bool only_changes) {
    std::vector<CopyAxis> axes;
    for (const auto& triple : triples) axes.push_back(std::make_from_tuple<CopyAxis>(triple));
    self.run([&](Stream& stream) {
      copy(stream, pointer(to), pointer(from), axes, item_bytes, only_changes);
    });
  });
  type.def("saturate", [](const PyLane& self, Address to, Address from, Index count) {
    self.run([&](Stream& stream) {
      saturate(stream, pointer<std::int32_t>(to), pointer<Index>(from), count);
    });
  });
  type.def("gather", [](const PyLane& self, Address to, Address from, const Indices& positions,
                        Index count, Index item_bytes) {
    self.run([&](Stream& stream) {
      gather(stream, pointer(to), pointer(from), positions, count, item_bytes);
    });
  });
  type.def("any_nan", [](const PyLane& self, Address data, int dtype, const Rows& rows) {
    return self.ask(
        [&](Stream& stream) { return any_nan(stream, pointer(data), dtype_of(dtype), rows); });
  });
  type.def(
      "check_offsets", [](const PyLane& self, const Indices& offsets, Index count, Index limit) {
        const auto verdict =
            self.ask([&](Stream& stream) { return check_offsets(stream, offsets, count, limit); });
        return std::tuple(verdict.first_fault, verdict.fault_value, verdict.longest);
      });
  type.def("repair_offsets", [](const PyLane& self, const Indices& to, const Indices& from,
                                Index count, Index limit) {
    self.run([&](Stream& stream) { repair_offsets(stream, to, from, count, limit); });
  });
}

void bind_primitives(nb::class_<PyLane>& type) {
  type.def("sort", [](const PyLane& self, Address keys, Address sorted_keys, Address payload,
                      Address sorted_payload, Index payload_bytes, const Rows& rows,
                      const Order& order, int begin_bit, int end_bit) {
    self.run([&](Stream& stream) {
      prepare_sort(stream, {pointer(keys),
                            pointer(sorted_keys),
                            {pointer(payload), pointer(sorted_payload), payload_bytes},
                            rows,
                            order,
                            begin_bit,
                            end_bit})();
    });
  });
  type.def("top_k",
           [](const PyLane& self, Address keys, const Rows& rows, const Order& order, Index k,
              int arrangement, Address values, const Indices& indices, const PerRow& index_offset,
              Index fill_index, u64 fill_bits, bool detect_overflow) {
             return self.ask([&](Stream& stream) {
               return top_k(stream, {pointer(keys), rows, order, k, Arrangement(arrangement),
                                     pointer(values), indices, index_offset, fill_index, fill_bits,
                                     detect_overflow});
             });
           });
  type.def(
      "segment_reduce", [](const PyLane& self, const Reduction& reduction, Index elements,
                           const Indices& offsets, Index segments, bool trusted, Address results) {
        self.run([&](Stream& stream) {
          segment_reduce(stream, reduction, elements, offsets, segments, trusted, pointer(results));
        });
      });
  type.def("reduce_runs", [](const PyLane& self, Address keys, int key_dtype, Index elements,
                             std::optional<Reduction> reduction, bool counts, Address origins,
                             Address inverse, int usm) {
    Runs runs = self.ask([&](Stream& stream) {
      return reduce_runs(
          stream, {pointer(keys), dtype_of(key_dtype), elements, reduction ? &*reduction : nullptr,
                   counts, pointer<Index>(origins), pointer<Index>(inverse), Usm(usm)});
    });
    return nb::make_tuple(runs.count, std::move(runs.keys), std::move(runs.values),
                          std::move(runs.counts), std::move(runs.firsts));
  });
  type.def("bounds_check", [](const PyLane& self, const Indices& rows_per_table, Index tables,
                              const Indices& indices, Index count, const Indices& offsets,
                              Index bags, const Indices& batch_offsets, bool allow_trailing,
                              bool repair, bool repair_despite_offsets, Address findings) {
    self.run([&](Stream& stream) {
      bounds_check(stream, {rows_per_table, tables, indices, count, offsets, bags, batch_offsets,
                            allow_trailing, repair, repair_despite_offsets,
                            pointer<BoundsFindings>(findings)});
    });
  });
}

}  // namespace

NB_MODULE(_native, module) {
  // Arrays that a program still holds at exit keep their blocks, and that is no leak.
  nb::set_leak_warnings(false);
  api = new Dpctl;
  nb::exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const OutOfMemory& error) {
      PyErr_SetString(PyExc_MemoryError, error.what());
    }
  });
  bind_descriptions(module);
  nb::class_<PyLane> lane(module, "Lane");
  bind_runtime(lane);
  bind_arrays(lane);
  bind_primitives(lane);
  module.def("array_like",
             [](nb::handle model, const nb::tuple& shape, nb::handle block, Py_ssize_t bytes) {
               return Dpctl::array_like(model, shape, nb::cast<Block&>(block).data(), bytes, block);
             });
  module.def("describe", &Dpctl::describe);
  module.def("empty_pools", &empty_pools, nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace sa
