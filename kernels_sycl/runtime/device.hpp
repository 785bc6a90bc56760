#pragma once

#include <string>
#include <sycl/sycl.hpp>
#include <unordered_map>

#include "runtime/architecture.hpp"
#include "runtime/pool.hpp"

namespace sa {

// One device in one context. It lives until the process ends: the SYCL runtime may be gone by the
// time that static destructors run.
class Device {
 public:
  // Throws DeviceError if this build has no code for the queue's device.
  static Device& of(const sycl::queue& queue);
  static std::vector<Device*> all();

  // The first query for a kernel loads or compiles it.
  KernelLimits limits(const sycl::kernel_id& kernel, bool is_solo);

  // Runs `body`, and turns SYCL's errors into ours.
  template <class Body>
  decltype(auto) attempt(Body body) const {
    try {
      return body();
    } catch (const sycl::exception& error) {
      fail(error);
    }
  }

  const sycl::context context;
  const sycl::device handle;
  const DeviceFacts facts;
  // Intel's CPU driver of 2024 miscompiles some GPU kernels, whose SPIR-V its successor runs
  // rightly.
  const bool miscompiles_gpu_kernels;
  Pool pool;
  // Host memory that a kernel can write, made at its first use. One download at a time holds it.
  struct {
    std::mutex mutex;
    u8* data = nullptr;
  } mailbox;
  bool is_lost = false;  // to a fork

 private:
  explicit Device(const sycl::queue& queue);

  [[noreturn]] void fail(const sycl::exception& error) const;

  const Architecture architecture_;
  std::mutex mutex_;
  std::unordered_map<sycl::kernel_id, KernelLimits> limits_;
};

}  // namespace sa
