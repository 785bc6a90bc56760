// Preloaded in front of the OpenCL loader, it makes the CPU device a worse one:
//   FAULT_HIDDEN   an extension that the device then lacks
//   FAULT_SKIPPED  part of the name of kernels that silently do not run
//   FAULT_FAILING  part of the name of kernels whose launch fails
#include <dlfcn.h>

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <string>

namespace {

constexpr unsigned kDeviceExtensions = 0x1030;
constexpr unsigned kKernelFunctionName = 0x1190;
constexpr int kInvalidOperation = -59;

template <class... Arguments>
int forward(const char* name, Arguments... arguments) {
  static void* const loader = dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(loader, name))(arguments...);
}

bool named_by(const char* variable, void* kernel) {
  const char* part = std::getenv(variable);
  if (!part) return false;
  std::string name(1 << 14, '\0');
  forward("clGetKernelInfo", kernel, kKernelFunctionName, name.size(), name.data(), nullptr);
  return name.find(part) != std::string::npos;
}

}  // namespace

extern "C" int clGetDeviceInfo(void* device, unsigned what, size_t size, char* value,
                               size_t* needed) {
  const int status = forward(__func__, device, what, size, value, needed);
  const char* hidden = std::getenv("FAULT_HIDDEN");
  if (status == 0 && what == kDeviceExtensions && value && hidden) {
    if (char* found = std::strstr(value, hidden)) std::memset(found, ' ', std::strlen(hidden));
  }
  return status;
}

extern "C" int clEnqueueNDRangeKernel(void* queue, void* kernel, unsigned rank, void* offset,
                                      void* global, void* local, unsigned waits, void* wait_list,
                                      void* event) {
  if (named_by("FAULT_FAILING", kernel)) return kInvalidOperation;
  if (named_by("FAULT_SKIPPED", kernel)) {
    return forward("clEnqueueMarkerWithWaitList", queue, waits, wait_list, event);
  }
  return forward(__func__, queue, kernel, rank, offset, global, local, waits, wait_list, event);
}
