// A layer of the OpenCL loader, for OPENCL_LAYERS. It makes the CPU device a worse one:
//   FAULT_HIDDEN   an extension that the device then lacks
//   FAULT_SKIPPED  part of the name of kernels that silently do not run
//   FAULT_FAILING  part of the name of kernels whose launch fails
//   FAULT_NO_COMPILER  if set, SPIR-V is refused
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

namespace {

// Places in the loader's table of functions, as in Khronos's cl_icd.h.
enum Function {
  kGetDeviceInfo = 3,
  kGetKernelInfo = 39,
  kEnqueueKernel = 59,
  kEnqueueMarker = 105,
  kCreateProgramWithIL = 138
};

constexpr unsigned kDeviceExtensions = 0x1030;
constexpr unsigned kKernelFunctionName = 0x1190;
constexpr unsigned kLayerApiVersion = 0x4240;
constexpr int kInvalidValue = -30;
constexpr int kInvalidOperation = -59;

void* const* next_layer;

template <class... Arguments>
int forward(Function function, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(next_layer[function])(arguments...);
}

bool named_by(const char* variable, void* kernel) {
  const char* part = std::getenv(variable);
  if (!part) return false;
  std::string name(1 << 14, '\0');
  forward(kGetKernelInfo, kernel, kKernelFunctionName, name.size(), name.data(), nullptr);
  return name.find(part) != std::string::npos;
}

int get_device_info(void* device, unsigned what, size_t size, char* value, size_t* needed) {
  const int status = forward(kGetDeviceInfo, device, what, size, value, needed);
  const char* hidden = std::getenv("FAULT_HIDDEN");
  if (status == 0 && what == kDeviceExtensions && value && hidden) {
    if (char* found = std::strstr(value, hidden)) std::memset(found, ' ', std::strlen(hidden));
  }
  return status;
}

int enqueue_kernel(void* queue, void* kernel, unsigned rank, void* offset, void* global,
                   void* local, unsigned waits, void* wait_list, void* event) {
  if (named_by("FAULT_FAILING", kernel)) return kInvalidOperation;
  if (named_by("FAULT_SKIPPED", kernel))
    return forward(kEnqueueMarker, queue, waits, wait_list, event);
  return forward(kEnqueueKernel, queue, kernel, rank, offset, global, local, waits, wait_list,
                 event);
}

void* refuse_spirv(void*, const void*, size_t, int* status) {
  *status = kInvalidOperation;
  return nullptr;
}

}  // namespace

extern "C" int clGetLayerInfo(unsigned what, size_t, unsigned* value, size_t* needed) {
  if (what != kLayerApiVersion) return kInvalidValue;
  if (value) *value = 100;
  if (needed) *needed = sizeof *value;
  return 0;
}

extern "C" int clInitLayer(unsigned count, void* const* next, unsigned* own_count, void*** own) {
  static auto& functions = *new std::vector<void*>(next, next + count);
  next_layer = next;
  functions[kGetDeviceInfo] = reinterpret_cast<void*>(get_device_info);
  functions[kEnqueueKernel] = reinterpret_cast<void*>(enqueue_kernel);
  if (std::getenv("FAULT_NO_COMPILER"))
    functions[kCreateProgramWithIL] = reinterpret_cast<void*>(refuse_spirv);
  *own_count = count;
  *own = functions.data();
  return 0;
}

// The loader of oneAPI 2026 asks for these two instead.
extern "C" int clInitLayerWithProperties(unsigned count, void* const* next, unsigned* own_count,
                                         void*** own, const void*) {
  return clInitLayer(count, next, own_count, own);
}

extern "C" int clDeinitLayer() { return 0; }
