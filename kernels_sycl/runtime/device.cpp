#include "runtime/device.hpp"

#include "runtime/plugins.hpp"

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

// SYCL does not say what a kernel needs, so this names what the device lacks.
DeviceError incompatibility(const sycl::device& device) {
  const std::string opening =
      device.get_info<sycl::info::device::name>() + " cannot run a kernel of this call: ";
  const bool fp64 = device.has(sycl::aspect::fp64);
  const bool atomic64 = device.has(sycl::aspect::atomic64);
  if (fp64 && atomic64) return DeviceError(opening, "the runtime refuses its code.");
  std::string lacks =
      fp64 ? "" : "float64, which sums, products, means and casts in that dtype need";
  if (!fp64 && !atomic64) lacks += ", and ";
  if (!atomic64) lacks += "64-bit atomics, which quantiles, scans and a large k need";
  return DeviceError(opening + "it lacks " + lacks + ". Use other arguments, or another device.");
}

// On Intel's GPUs max_compute_units counts vector engines, of which an Xe-core has 8 or 16.
int compute_units_of(const sycl::device& device) {
  const int reported = device.get_info<sycl::info::device::max_compute_units>();
  if (!device.is_gpu() || !device.has(sycl::aspect::ext_intel_gpu_eu_count_per_subslice))
    return reported;
  const int engines = device.get_info<sycl::ext::intel::info::device::gpu_eu_count_per_subslice>();
  return ceil_div(reported, std::max(engines, 1));
}

DeviceFacts facts_of(const sycl::device& device) {
  const bool is_nvidia = device.get_backend() == sycl::backend::ext_oneapi_cuda;
  return {.name = device.get_info<sycl::info::device::name>(),
          .driver = device.get_info<sycl::info::device::driver_version>(),
          .family = device.is_cpu() ? Family::kCpu
                    : is_nvidia     ? Family::kNvidia
                                    : Family::kGpu,
          .compute_units = compute_units_of(device),
          .local_bytes = device.get_info<sycl::info::device::local_mem_size>(),
          .global_bytes = device.get_info<sycl::info::device::global_mem_size>(),
          .has_fp64 = device.has(sycl::aspect::fp64),
          .addresses_host = device.is_cpu() && device.has(sycl::aspect::usm_system_allocations)};
}

}  // namespace

Device::Device(const sycl::queue& queue)
    : context(queue.get_context()),
      handle(queue.get_device()),
      facts(facts_of(handle)),
      miscompiles_gpu_kernels(
          handle.is_cpu() &&
          handle.get_info<sycl::info::device::driver_version>().starts_with("2024.")),
      pool(context, handle),
      architecture_(context, handle) {}

void Device::fail(const sycl::exception& error) const {
  const std::string cause = take_driver_error();
  if (error.code() == sycl::errc::memory_allocation) throw MemoryError(error.what());
  const bool has_cause = std::string_view(error.what()).find(cause) != std::string_view::npos;
  throw DeviceError("work on ", facts.name, " failed: ", has_cause ? error.what() : cause,
                    ". Run `python -m sycl_algos doctor`; SYCL_ALGOS_LOG=launch names the kernel.");
}

Device& Device::of(const sycl::queue& queue) {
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

KernelLimits Device::limits(const sycl::kernel_id& id, bool is_solo) {
  const std::lock_guard lock(mutex_);
  if (const auto known = limits_.find(id); known != limits_.end()) return known->second;
  if (!sycl::is_compatible({id}, handle)) throw incompatibility(handle);
  // Its launch finds the machine code, whereas a query would compile the SPIR-V as well.
  if (is_solo && architecture_.takes_machine_code()) return limits_[id] = {1, 1, nullptr};
  namespace info = sycl::info::kernel_device_specific;
  const Code code = architecture_.code_of(id, context, handle);
  const sycl::kernel kernel = code.get_kernel(id);
  return limits_[id] = {static_cast<int>(kernel.get_info<info::work_group_size>(handle)),
                        static_cast<int>(kernel.get_info<info::max_sub_group_size>(handle)),
                        is_solo ? new Code(code) : nullptr};
}

}  // namespace sa
