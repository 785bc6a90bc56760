#pragma once

#include <dlfcn.h>

#include <string>

namespace sa {

// What a driver last told our plugins on this thread, if that has not been taken yet. The SYCL
// runtime does not pass it on when a copy, a fill or an allocation fails.
inline std::string take_driver_error() {
  std::string message;
  for (const char* name : {"libur_adapter_cuda.so.0", "libur_adapter_hip.so.0"}) {
    void* plugin = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    if (!plugin) continue;
    if (void* take = dlsym(plugin, "sycl_algos_take_failure"))
      message += reinterpret_cast<const char* (*)()>(take)();
    dlclose(plugin);
  }
  return message;
}

}  // namespace sa
