#pragma once

#include <string>
#include <sycl/sycl.hpp>
#include <unordered_map>

#include "runtime/pool.hpp"

namespace sa {

// What one compiled kernel allows on one device.
struct KernelLimits {
  int group_size;
  int sub_group_width;
};

// One device in one context. It lives until the process ends: the SYCL runtime may be gone by the
// time that static destructors run.
class Device {
 public:
  // Throws DeviceError if this build has no code for the queue's device.
  static Device& of(const sycl::queue& queue);
  static std::vector<Device*> all();

  // The first query for a kernel compiles it.
  KernelLimits limits(const sycl::kernel_id& kernel);

  const sycl::context context;
  const sycl::device handle;
  const std::string name;
  const Family family;
  // Intel's CPU driver of 2024 miscompiles some GPU kernels, whose SPIR-V its successor runs
  // rightly.
  const bool miscompiles_gpu_kernels;
  const int compute_units;
  const std::size_t local_bytes;
  Pool pool;

 private:
  explicit Device(const sycl::queue& queue);

  std::mutex mutex_;
  std::unordered_map<sycl::kernel_id, KernelLimits> limits_;
};

}  // namespace sa
