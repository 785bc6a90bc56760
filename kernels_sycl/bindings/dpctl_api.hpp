// What the binding uses of dpctl's C API. It is looked up and checked at import, so the build needs
// no dpctl.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>

namespace sa {

namespace nb = nanobind;

class Dpctl {
 public:
  Dpctl() {
    require_size("dpctl.memory", "MemoryUSMDevice", sizeof(Memory));
    require_size("sycl_algos._dpctl", "usm_ndarray", sizeof(Array));
  }

  // dpctl's references are plain pointers to the SYCL objects.
  void* (*const queue_of)(PyObject*) =
      look_up<void*(PyObject*)>("dpctl._sycl_queue", "SyclQueue_GetQueueRef",
                                "DPCTLSyclQueueRef (struct PySyclQueueObject *)");
  void* (*const event_of)(PyObject*) =
      look_up<void*(PyObject*)>("dpctl._sycl_event", "SyclEvent_GetEventRef",
                                "DPCTLSyclEventRef (struct PySyclEventObject *)");

  nb::object make_event(void* event) const { return checked(make_event_(event)); }

  // A C-ordered usm_ndarray over `data`, which `owner` keeps alive. Its dtype, queue and kind of
  // memory are those of `model`, a writable array with one element. dpctl's constructors would cost
  // more than a small kernel does, so this fills in the two structs that its headers publish.
  static nb::object array_like(nb::handle model, const nb::tuple& shape, void* data,
                               Py_ssize_t bytes, nb::handle owner) {
    const auto& model_array = *reinterpret_cast<Array*>(model.ptr());
    const auto& model_memory = *reinterpret_cast<Memory*>(model_array.memory);
    nb::object memory_object = blank_like(model_array.memory);
    auto& memory = *reinterpret_cast<Memory*>(memory_object.ptr());
    memory.methods = model_memory.methods;
    memory.data = data;
    memory.bytes = bytes;
    memory.queue = Py_NewRef(model_memory.queue);
    memory.owner = Py_NewRef(owner.ptr());

    nb::object array_object = blank_like(model.ptr());
    auto& array = *reinterpret_cast<Array*>(array_object.ptr());
    array.methods = model_array.methods;
    array.data = data;
    array.type_number = model_array.type_number;
    array.memory = memory_object.release().ptr();
    array.name_space = Py_NewRef(Py_None);
    array.shape = PyMem_New(Py_ssize_t, shape.size());
    if (!array.shape) throw std::bad_alloc();
    for (const nb::handle size : shape) array.shape[array.rank++] = nb::cast<Py_ssize_t>(size);
    const auto axes_with = [&](Py_ssize_t size) {
      return std::count(array.shape, array.shape + array.rank, size);
    };
    const bool in_fortran_order_too = axes_with(0) > 0 || axes_with(1) >= array.rank - 1;
    array.flags = model_array.flags & ~(in_fortran_order_too ? 0 : kFortranContiguous);
    return array_object;
  }

  // A usm_ndarray's address, shape, type number, and whether it is in C order.
  static nb::tuple describe(nb::handle array_object) {
    const auto& array = *reinterpret_cast<Array*>(array_object.ptr());
    const nb::object shape = checked(PyTuple_New(array.rank));
    for (int axis = 0; axis < array.rank; ++axis) {
      PyTuple_SET_ITEM(shape.ptr(), axis, nb::int_(array.shape[axis]).release().ptr());
    }
    return nb::make_tuple(reinterpret_cast<std::uintptr_t>(array.data), shape, array.type_number,
                          (array.flags & kContiguous) != 0);
  }

 private:
  static constexpr int kContiguous = 1;
  static constexpr int kFortranContiguous = 2;

  // Py_MemoryObject
  struct Memory {
    PyObject head;
    void* methods;
    void* data;
#ifndef SA_DPCTL_0_17
    void* own_allocation;
#endif
    Py_ssize_t bytes;
    PyObject* queue;
    PyObject* owner;
  };

  // PyUSMArrayObject
  struct Array {
    PyObject head;
    void* methods;
    void* data;
    int rank;
    Py_ssize_t* shape;
    Py_ssize_t* strides;  // null in C order
    int type_number;
    int flags;
    PyObject* memory;
    PyObject* name_space;
    PyObject* weak_references;
  };

  static nb::object checked(PyObject* result) {
    if (!result) throw nb::python_error();
    return nb::steal(result);
  }

  static nb::object blank_like(PyObject* model) {
    return checked(Py_TYPE(model)->tp_alloc(Py_TYPE(model), 0));
  }

  static void require_size(const char* module, const char* type, std::size_t size) {
    if (nb::cast<std::size_t>(nb::module_::import_(module).attr(type).attr("__basicsize__")) !=
        size) {
      throw nb::import_error(
          "sycl_algos does not know this dpctl's arrays; install sycl_algos again");
    }
  }

  template <class Function>
  static Function* look_up(const char* module, const char* name, const char* signature) {
    const nb::object capsule = nb::module_::import_(module).attr("__pyx_capi__")[name];
    void* function = PyCapsule_GetPointer(capsule.ptr(), signature);
    if (!function) throw nb::python_error();
    return reinterpret_cast<Function*>(function);
  }

  PyObject* (*const make_event_)(void*) = look_up<PyObject*(void*)>(
      "dpctl._sycl_event", "SyclEvent_Make", "struct PySyclEventObject *(DPCTLSyclEventRef)");
};

}  // namespace sa
