#include "runtime/architecture.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <optional>
#include <sstream>

#include "core/errors.hpp"

namespace sa {
namespace {

// SA_TARGETS is as in "intel,nvidia:sm_80,amd:gfx90a:gfx942". Nothing if it lacks the vendor.
std::optional<std::vector<std::string>> built_for(const std::string& vendor) {
  std::istringstream targets(SA_TARGETS);
  for (std::string target; std::getline(targets, target, ',');) {
    std::istringstream parts(target);
    std::vector<std::string> names;
    for (std::string name; std::getline(parts, name, ':');) names.push_back(name);
    if (names[0] == vendor) return std::vector(names.begin() + 1, names.end());
  }
  return {};
}

// A device's version is as in "9.0" or "gfx90a:sramecc+:xnack-".
std::string own_name(const std::string& vendor, std::string version) {
  if (vendor == "amd") return version.substr(0, version.find(':'));
  std::erase(version, '.');
  return vendor == "nvidia" ? "sm_" + version : "";
}

int number_in(const std::string& nvidia) { return std::stoi(nvidia.substr(3)); }

// NVIDIA's images also hold PTX, for sm_80 or their oldest card, which the driver can compile.
bool serves(const std::string& built, const std::string& own) {
  return own.starts_with("sm_") ? std::min(number_in(built), 80) <= number_in(own) : built == own;
}

bool is_recent_intel_driver(const sycl::device& device) {
  std::array<int, 3> version{};
  std::sscanf(device.get_info<sycl::info::device::driver_version>().c_str(), "%d.%d.%d",
              &version[0], &version[1], &version[2]);
  return device.get_platform().get_info<sycl::info::platform::name>() == "Intel(R) OpenCL" &&
         version >= std::array{2025, 20, 10};  // that of oneAPI 2025.3.0
}

#ifndef SA_ONEAPI_2024
// The runtime shows an image's bytes only once it is built, and building is what must be avoided.
struct Opened : sycl::detail::device_image_plain {
  std::string_view bytes() const {
    const auto [begin, end] = ext_oneapi_get_backend_content_view_impl();
    return {reinterpret_cast<const char*>(begin), reinterpret_cast<const char*>(end)};
  }
};

// Code that is labelled for an older processor makes Intel's CPU driver take itself for one, for
// the rest of the process. It would compile dpnp's kernels without AVX-512, and refuse those that
// are cached. So ours gets the driver's own label, and brings the library of functions for AVX2.
void keep_driver_s_instructions(const sycl::context& context, const sycl::device& device) {
  const cl_context own_context = sycl::get_native<sycl::backend::opencl>(context);
  const cl_device_id own_device = sycl::get_native<sycl::backend::opencl>(device);
  void* opencl = dlopen("libOpenCL.so.1", RTLD_LAZY | RTLD_NOLOAD);
  // Each of a driver's objects starts with a pointer to the table of its functions.
  Dl_info driver;
  if (!opencl || !dladdr(**reinterpret_cast<void***>(own_device), &driver)) return;
  const auto functions =
      std::filesystem::path(driver.dli_fname).replace_filename("libocl_svml_l9.so");
  if (!dlopen(functions.c_str(), RTLD_LAZY | RTLD_GLOBAL)) return;
  const auto create = reinterpret_cast<decltype(&clCreateProgramWithBinary)>(
      dlsym(opencl, "clCreateProgramWithBinary"));
  const auto release =
      reinterpret_cast<decltype(&clReleaseProgram)>(dlsym(opencl, "clReleaseProgram"));
  label_machine_code([&](std::span<const char> code) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(code.data());
    const std::size_t size = code.size();
    const cl_program program = create(own_context, 1, &own_device, &size, &bytes, nullptr, nullptr);
    return program && release(program) == CL_SUCCESS;
  });
}
#endif

}  // namespace

Architecture::Architecture([[maybe_unused]] const sycl::context& context,
                           const sycl::device& device) {
  const sycl::backend backend = device.get_backend();
  vendor_ = backend == sycl::backend::ext_oneapi_cuda  ? "nvidia"
            : backend == sycl::backend::ext_oneapi_hip ? "amd"
                                                       : "intel";
  name_ = own_name(vendor_, device.get_info<sycl::info::device::version>());
  const auto built = built_for(vendor_);
  const auto is_served = [&](const std::string& each) { return serves(each, name_); };
  if (!built || (!name_.empty() && std::ranges::none_of(*built, is_served))) {
    throw DeviceError("this build has no code for ", device.get_info<sycl::info::device::name>(),
                      advice(), ".");
  }
  takes_machine_code_ = device.is_cpu() && is_recent_intel_driver(device);
  must_choose_ = vendor_ == "amd" ? built->size() > 1 : device.is_cpu() && !takes_machine_code_;
#ifndef SA_ONEAPI_2024
  static std::once_flag once;
  if (takes_machine_code_) std::call_once(once, keep_driver_s_instructions, context, device);
#endif
}

std::string Architecture::advice() const {
  return " (its targets: " SA_TARGETS "). Install again with '" + vendor_ +
         (name_.empty() ? "" : ":") + name_ + "' in SYCL_ALGOS_TARGETS";
}

// An offload bundle starts with a table of its parts' targets.
bool Architecture::is_own(std::string_view image) const {
  if (name_.empty()) return image.starts_with("\x03\x02\x23\x07");
  return image.substr(0, 256).find("-amdhsa--" + name_) != std::string_view::npos;
}

Code Architecture::code_of(const sycl::kernel_id& kernel, const sycl::context& context,
                           const sycl::device& device) const try {
#ifndef SA_ONEAPI_2024
  // Asking by the kernel alone builds all its images, and a driver refuses the foreign ones.
  if (must_choose_) {
    constexpr auto kUnbuilt = sycl::bundle_state::input;
    return sycl::build(sycl::get_kernel_bundle<kUnbuilt>(
        context, {device}, [&](const sycl::device_image<kUnbuilt>& image) {
          return image.has_kernel(kernel) && is_own(Opened{image}.bytes());
        }));
  }
#endif
  return sycl::get_kernel_bundle<sycl::bundle_state::executable>(context, {device}, {kernel});
} catch (const sycl::exception& error) {
  if (name_.empty() || error.code() != sycl::errc::build) throw;
  throw DeviceError("the driver of ", device.get_info<sycl::info::device::name>(),
                    " cannot load this build's code", advice(), ", or update the driver. ",
                    error.what());
}

}  // namespace sa
