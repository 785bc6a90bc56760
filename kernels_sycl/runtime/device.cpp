#include "runtime/device.hpp"

#include <string_view>

namespace sa {
namespace {

struct Registry {
  std::mutex mutex;
  std::vector<Device*> devices;
};

Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

// Asked before any kernel is: the runtime may abort when it finds no image for a device.
void require_code(const sycl::device& device) {
  const sycl::backend backend = device.get_backend();
  const std::string target = backend == sycl::backend::ext_oneapi_cuda  ? "nvidia"
                             : backend == sycl::backend::ext_oneapi_hip ? "amd"
                                                                        : "intel";
  if (std::string_view(SA_TARGETS).find(target) != std::string_view::npos) return;
  throw DeviceError("this build has no code for " + device.get_info<sycl::info::device::name>() +
                    " (its targets: " SA_TARGETS "). Install again with '" + target +
                    "' in SYCL_ALGOS_TARGETS.");
}

}  // namespace

Device::Device(const sycl::queue& queue)
    : context(queue.get_context()),
      handle(queue.get_device()),
      name(handle.get_info<sycl::info::device::name>()),
      family(handle.is_cpu()                                          ? Family::kCpu
             : handle.get_backend() == sycl::backend::ext_oneapi_cuda ? Family::kNvidia
                                                                      : Family::kGpu),
      compute_units(handle.get_info<sycl::info::device::max_compute_units>()),
      local_bytes(handle.get_info<sycl::info::device::local_mem_size>()),
      pool(context, handle) {}

Device& Device::of(const sycl::queue& queue) {
  require_code(queue.get_device());
  const std::lock_guard lock(registry().mutex);
  for (Device* device : registry().devices) {
    if (device->context == queue.get_context() && device->handle == queue.get_device()) {
      return *device;
    }
  }
  return *registry().devices.emplace_back(new Device(queue));
}

std::vector<Device*> Device::all() {
  const std::lock_guard lock(registry().mutex);
  return registry().devices;
}

KernelLimits Device::limits(const sycl::kernel_id& id) {
  const std::lock_guard lock(mutex_);
  if (const auto known = limits_.find(id); known != limits_.end()) return known->second;
  if (!sycl::is_compatible({id}, handle)) {
    throw DeviceError(name +
                      " cannot run a kernel of this call: it lacks float64 or 64-bit atomics, or "
                      "its architecture is not in this build (" SA_TARGETS
                      "). Use another dtype or device, or name the architecture in "
                      "SYCL_ALGOS_TARGETS and install again.");
  }
  namespace info = sycl::info::kernel_device_specific;
  const sycl::kernel kernel =
      sycl::get_kernel_bundle<sycl::bundle_state::executable>(context, {handle}, {id})
          .get_kernel(id);
  return limits_[id] = {static_cast<int>(kernel.get_info<info::work_group_size>(handle)),
                        static_cast<int>(kernel.get_info<info::max_sub_group_size>(handle))};
}

}  // namespace sa
