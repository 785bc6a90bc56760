// From the reference of CUDA's driver API.
#include <dlfcn.h>

#include "driver.hpp"

namespace plugin::vendor {

const Facts kFacts{.backend = UR_BACKEND_CUDA,
                   .api = "CUDA",
                   .company = "NVIDIA Corporation",
                   .pci_id = 0x10de,
                   .target = UR_DEVICE_BINARY_TARGET_NVPTX64,
                   .compute_units = 16,
                   .group_size = 1,
                   .local_bytes = 97,  // the most that a kernel may opt into
                   .sub_group_width = 10,
                   .kilohertz = 13,
                   .cache_bytes = 38,
                   .has_shared = 83};

void* open_library() { return dlopen("libcuda.so.1", RTLD_NOW); }

std::string error_name(Status status) {
  static const Entry<Status(Status, const char**)> get("cuGetErrorName");
  const char* name;
  return get.attempt(status, &name) == kSuccess ? name : "error " + std::to_string(status);
}

void forget_error() {}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string architecture(const Card& card) {
  constexpr int kMajor = 75, kMinor = 76;
  return std::to_string(card.attribute(kMajor)) + "." + std::to_string(card.attribute(kMinor));
}

// The primary context is the one that PyTorch and CuPy use.
std::intptr_t token_of(Card& card) {
  static const Entry<Status(void**, int)> retain("cuDevicePrimaryCtxRetain");
  if (!card.context) {
    // Two threads may both retain it, which does no harm.
    void* context;
    retain(&context, card.handle);
    card.context = context;
  }
  return reinterpret_cast<std::intptr_t>(card.context.load());
}

std::intptr_t current_token() {
  static const Entry<Status(std::intptr_t*)> get("cuCtxGetCurrent");
  std::intptr_t context;
  get(&context);
  return context;
}

Status make_current(std::intptr_t token) {
  static const Entry<Status(std::intptr_t)> set("cuCtxSetCurrent");
  return set.attempt(token);
}

void copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  static const Entry<Status(void*, const void*, std::size_t, Stream)> copy("cuMemcpyAsync");
  copy(to, from, bytes, stream);
}

void allow_local_bytes(Function function, int bytes) {
  constexpr int kMostDynamicBytes = 8;
  static const Entry<Status(Function, int, int)> set("cuFuncSetAttribute");
  set(function, kMostDynamicBytes, bytes);
}

// build_support/fat_binary.py gives such machine code one more kernel, as a sign.
bool may_start_early(Module module) {
  constexpr int kFirstToCapture = 12'030;
  int version;
  driver().version(&version);
  Function sign;
  return version >= kFirstToCapture &&
         driver().find_function.attempt(&sign, module, "sycl_algos_may_start_early") == kSuccess;
}

void launch_early(Function function, const Grid& grid, void** arguments) {
  constexpr int kProgrammaticSerialization = 6;
  struct Attribute {
    int id;
    alignas(8) int value[16];
  } allowed{kProgrammaticSerialization, {1}};
  const struct Configuration {
    Grid grid;
    Attribute* attributes;
    unsigned count;
  } configuration{grid, &allowed, 1};
  static const Entry<Status(const Configuration*, Function, void**, void**)> launch(
      "cuLaunchKernelEx");
  launch(&configuration, function, arguments, nullptr);
}

}  // namespace plugin::vendor
