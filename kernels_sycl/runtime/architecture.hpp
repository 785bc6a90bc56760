// Which of a build's architectures a device gets, and the code of a kernel for just that one.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <sycl/sycl.hpp>

namespace sa {

using Code = sycl::kernel_bundle<sycl::bundle_state::executable>;

// Gives the solos' machine code the label of the latest processor for which a driver accepts it.
void label_machine_code(const std::function<bool(std::span<const char>)>& is_accepted);

class Architecture {
 public:
  // Throws DeviceError if this build has no code for the device. That is asked before any kernel
  // is, since the runtime may abort when it finds no image.
  Architecture(const sycl::context& context, const sycl::device& device);

  // Compiles or loads it.
  Code code_of(const sycl::kernel_id& kernel, const sycl::context& context,
               const sycl::device& device) const;

  // Whether it is Intel's CPU driver, of a release that loads the solos' machine code. The
  // runtime would hand that code to any other CPU's driver too, unless a launch names the SPIR-V.
  bool takes_machine_code() const { return takes_machine_code_; }

 private:
  bool is_own(std::string_view image) const;
  std::string advice() const;

  std::string vendor_;
  std::string name_;          // empty for SPIR-V
  bool must_choose_ = false;  // among a kernel's images
  bool takes_machine_code_ = false;
};

}  // namespace sa
