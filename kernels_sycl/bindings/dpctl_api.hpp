// The few functions of dpctl's C API that the binding calls. They are looked up by name and
// signature at import, so the build needs no dpctl.
#pragma once

#include <nanobind/nanobind.h>



namespace sa::dpctl {

namespace nb = nanobind;

template <class Function>
Function* look_up(const char* module, const char* name, const char* signature) {
  const nb::object capsule = nb::module_::import_(module).attr("__pyx_capi__")[name];
  void* function = PyCapsule_GetPointer(capsule.ptr(), signature);
  if (!function) throw nb::python_error();
  return reinterpret_cast<Function*>(function);
}

// dpctl's references are plain pointers to the SYCL objects.
struct Api {
  void* (*queue_of)(PyObject*) = look_up<void*(PyObject*)>(
      "dpctl._sycl_queue", "SyclQueue_GetQueueRef", "DPCTLSyclQueueRef (struct PySyclQueueObject *)");
  void* (*event_of)(PyObject*) = look_up<void*(PyObject*)>(
      "dpctl._sycl_event", "SyclEvent_GetEventRef", "DPCTLSyclEventRef (struct PySyclEventObject *)");
  PyObject* (*make_event)(void*) = look_up<PyObject*(void*)>(
      "dpctl._sycl_event", "SyclEvent_Make", "struct PySyclEventObject *(DPCTLSyclEventRef)");
  PyObject* (*make_memory)(void*, std::size_t, const void*, PyObject*) =
      look_up<PyObject*(void*, std::size_t, const void*, PyObject*)>(
          "dpctl.memory._memory", "Memory_Make",
          "PyObject *(DPCTLSyclUSMRef, size_t, DPCTLSyclQueueRef, PyObject *)");
};

inline nb::object checked(PyObject* result) {
  if (!result) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace sa::dpctl
