// What the binding uses of dpctl's C API. It is looked up and checked at import, so the build needs
// no dpctl.
#include "bindings/bindings.hpp"

namespace sa {
namespace {

// Py_MemoryObject
struct UsmMemory {
  PyObject head;
  void* methods;
  void* data;
#ifndef SA_ONEAPI_2024
  void* own_allocation;
#endif
  Py_ssize_t bytes;
  PyObject* queue;
  PyObject* owner;
};

// PyUSMArrayObject
struct UsmArray {
  static constexpr int kContiguous = 1;
  static constexpr int kFortranContiguous = 2;
  static constexpr int kWritable = 4;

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

template <class Function>
Function* look_up(const char* module, const char* name, const char* signature) {
  const nb::object capsule = nb::module_::import_(module).attr("__pyx_capi__")[name];
  void* function = PyCapsule_GetPointer(capsule.ptr(), signature);
  if (!function) throw nb::python_error();
  return reinterpret_cast<Function*>(function);
}

// dpctl's references are plain pointers to the SYCL objects.
struct Api {
  sycl::queue* (*const queue_of)(PyObject*) =
      look_up<sycl::queue*(PyObject*)>("dpctl._sycl_queue", "SyclQueue_GetQueueRef",
                                       "DPCTLSyclQueueRef (struct PySyclQueueObject *)");
  sycl::event* (*const event_of)(PyObject*) =
      look_up<sycl::event*(PyObject*)>("dpctl._sycl_event", "SyclEvent_GetEventRef",
                                       "DPCTLSyclEventRef (struct PySyclEventObject *)");
  PyObject* (*const make_event)(sycl::event*) = look_up<PyObject*(sycl::event*)>(
      "dpctl._sycl_event", "SyclEvent_Make", "struct PySyclEventObject *(DPCTLSyclEventRef)");
};

const Api* api;

// Pooled memory, as the owner of an array's.
struct Block {
  Memory memory;
};

nb::object blank_like(PyObject* model) {
  return checked(Py_TYPE(model)->tp_alloc(Py_TYPE(model), 0));
}

// A usm_ndarray's address, shape, type number, whether it is in C order and writable, its queue and
// the type of its memory. Its attributes cost three times as much.
nb::tuple read_array(nb::handle object) {
  const auto& array = *reinterpret_cast<UsmArray*>(object.ptr());
  Shape shape;
  for (int axis = 0; axis < array.rank; ++axis) shape.push_back(array.shape[axis]);
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(array.data), tuple_of(shape),
                        array.type_number, (array.flags & UsmArray::kContiguous) != 0,
                        (array.flags & UsmArray::kWritable) != 0,
                        nb::handle(reinterpret_cast<UsmMemory*>(array.memory)->queue),
                        nb::handle(array.memory).type());
}

}  // namespace

// The array is its model with other memory. dpctl's constructors would cost more than a small
// kernel does, so this fills in the two structs that its headers publish.
nb::object pooled_array(const PyPooling& pooling, nb::handle element, const Shape& shape,
                        Memory block) {
  const nb::object model = pooling.models[element];
  const auto& model_array = *reinterpret_cast<UsmArray*>(model.ptr());
  const auto& model_memory = *reinterpret_cast<UsmMemory*>(model_array.memory);
  std::unique_ptr<Py_ssize_t[], decltype(&PyMem_Free)> sizes(PyMem_New(Py_ssize_t, shape.size()),
                                                             PyMem_Free);
  if (!sizes) throw std::bad_alloc();
  std::ranges::copy(shape, sizes.get());
  const bool in_fortran_order_too =
      shape.product() == 0 || std::ranges::count(shape, 1) + 1 >= std::ssize(shape);
  void* data = block.get();
  nb::object owner = nb::cast(Block{std::move(block)});

  // Neither object can be destroyed half filled in, so nothing that may fail comes between.
  nb::object memory_object = blank_like(model_array.memory);
  auto& memory = *reinterpret_cast<UsmMemory*>(memory_object.ptr());
  memory.methods = model_memory.methods;
  memory.data = data;
  // Exactly the result's, since dpnp copies an array's whole allocation to the host.
  memory.bytes = std::max<Index>(shape.product(), 1) * model_memory.bytes;
  memory.queue = Py_NewRef(model_memory.queue);
  memory.owner = owner.release().ptr();

  nb::object array_object = blank_like(model.ptr());
  auto& array = *reinterpret_cast<UsmArray*>(array_object.ptr());
  array.methods = model_array.methods;
  array.data = data;
  array.rank = shape.size();
  array.shape = sizes.release();
  array.type_number = model_array.type_number;
  array.flags = model_array.flags & ~(in_fortran_order_too ? 0 : UsmArray::kFortranContiguous);
  array.memory = memory_object.release().ptr();
  array.name_space = Py_NewRef(Py_None);
  return pooling.wrap.is_none() ? array_object : pooling.wrap(array_object);
}

const sycl::queue& queue_of(nb::handle queue) { return *api->queue_of(queue.ptr()); }

// Both call compiled code only, so Ctrl-C cannot land in them.
void order_after_pending(Chain& chain, nb::handle order) {
  for (const nb::handle event : nb::list(order.attr(interned("get_submitted_events"))())) {
    order_after(chain, *api->event_of(event.ptr()));
  }
}

void publish_last_step(Chain& chain, nb::handle order) {
  with_last_event(chain, [&](sycl::event& last) {
    order.attr(interned("add_to_submitted_events"))(checked(api->make_event(&last)));
  });
}

void bind_dpctl(nb::module_& module) {
  api = new Api;
  nb::enum_<Usm>(module, "Usm")
      .value("device", Usm::kDevice)
      .value("shared", Usm::kShared)
      .value("host", Usm::kHost);
  nb::class_<Block>(module, "Block");
  module.attr("USM_STRUCT_SIZES") = nb::make_tuple(sizeof(UsmMemory), sizeof(UsmArray));
  module.def("read_array", &read_array);
  nb::class_<PyPooling>(module, "Pooling")
      .def(nb::init<Usm, nb::object, nb::object>(), nb::arg("usm"), nb::arg("models"),
           nb::arg("wrap").none());
}

}  // namespace sa
