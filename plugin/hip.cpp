// From the reference of HIP 6 and 7.
#include <dlfcn.h>

#include <cstdlib>

#include "driver.hpp"

namespace plugin::vendor {

const Facts kFacts{.backend = UR_BACKEND_HIP,
                   .api = "HIP",
                   .company = "AMD Corporation",
                   .pci_id = 0x1002,
                   .target = UR_DEVICE_BINARY_TARGET_AMDGCN,
                   .compute_units = 63,
                   .group_size = 56,
                   .local_bytes = 74,
                   .sub_group_width = 87,
                   .kilohertz = 5,
                   .cache_bytes = 19,
                   .has_shared = 24};

// One that is loaded comes first: PyTorch brings its own, and its streams mean nothing to another.
void* open_library() {
  const char* root = std::getenv("ROCM_PATH");
  const std::pair<std::string, int> places[] = {
      {"", RTLD_NOLOAD}, {"", 0}, {std::string(root ? root : "/opt/rocm") + "/lib/", 0}};
  for (const auto& [folder, flag] : places) {
    for (const char* name : {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"}) {
      if (void* library = dlopen((folder + name).c_str(), RTLD_NOW | flag)) return library;
    }
  }
  return nullptr;
}

std::string error_name(Status status) {
  static const auto get = reinterpret_cast<const char* (*)(Status)>(find_symbol("hipGetErrorName"));
  return get(status);
}

void forget_error() {
  static const Entry<Status()> take("hipGetLastError");
  take.attempt();
}

std::string version_text(int version) {
  return std::to_string(version / 10'000'000) + "." + std::to_string(version / 100'000 % 100);
}

std::string architecture(const Card& card) {
  // hipDeviceProp_tR0600
  struct alignas(8) Properties {
    char before[1160];
    char architecture[256];
    char after[56];
  };
  static const Entry<Status(Properties*, int)> get("hipGetDevicePropertiesR0600");
  Properties properties;
  get(&properties, card.number);
  return properties.architecture;
}

std::intptr_t token_of(Card& card) { return card.number; }

std::intptr_t current_token() {
  static const Entry<Status(int*)> get("hipGetDevice");
  int number;
  get(&number);
  return number;
}

Status make_current(std::intptr_t token) {
  static const Entry<Status(int)> set("hipSetDevice");
  return set.attempt(token);
}

void copy(void* to, const void* from, std::size_t bytes, Stream stream) {
  constexpr int kByTheAddresses = 4;
  static const Entry<Status(void*, const void*, std::size_t, int, Stream)> copy("hipMemcpyAsync");
  copy(to, from, bytes, kByTheAddresses, stream);
}

// A kernel may use all of it unasked.
void allow_local_bytes(Function, int) {}

bool may_start_early(Module) { return false; }
void launch_early(Function, const Grid&, void**) {
  throw Failure{UR_RESULT_ERROR_UNSUPPORTED_FEATURE};
}

}  // namespace plugin::vendor
