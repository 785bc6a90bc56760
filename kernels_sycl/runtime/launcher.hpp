// One call's use of a chain: its scratch, its copies and its waits. It needs no SYCL; launches,
// which do, are in launch.hpp.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/errors.hpp"
#include "runtime/settings.hpp"

namespace sycl {
inline namespace _V1 {
class event;
class handler;
class kernel_id;
class queue;
}  // namespace _V1
}  // namespace sycl

namespace sa {

class Chain;

// Letting go of it never waits, so that may happen on any thread. Later work on its chain may then
// use it at once.
using Memory = std::shared_ptr<std::byte>;

// The allocator of the library whose stream a chain borrows.
class Lender {
 public:
  virtual Memory lend(std::size_t bytes) = 0;

 protected:
  ~Lender() = default;
};

struct DeviceFacts {
  std::string name;
  std::string driver;
  Family family;
  int compute_units;  // that each run whole work-groups: cores, SMs, CUs or Xe-cores
  std::size_t local_bytes;
  std::size_t global_bytes;
  bool has_fp64;
  bool addresses_host;
};

// What one compiled kernel allows on one device.
struct KernelLimits {
  int group_size;
  int sub_group_width;
  const void* code;  // what its launches must name, if anything
};

// Whatever it submits runs in order.
class Launcher {
 public:
  Launcher(Chain& chain, const Settings& settings, Lender& lender);

  const DeviceFacts& device() const { return device_; }
  const Settings& settings() const { return settings_; }
  bool gpu_kernels() const { return family_ != Family::kCpu; }
  bool groups_may_wait() const { return family_ == Family::kNvidia; }
  int compute_units() const { return device_.compute_units; }

  template <class Tuned>
  Tuned tuning() const {
    static_cast<void>(kIsListed<Tuned>);
    return {{family_, tuning_, noted_}};
  }

  // Uninitialised memory that lasts until the work of this launcher, or of its Phase, is done.
  template <class T>
  T* scratch(Index count) {
    return reinterpret_cast<T*>(take(count * sizeof(T)));
  }

  // Scratch that no Phase gives back, for a result on its way to the caller.
  std::byte* lasting(std::size_t bytes);

  void fill(void* data, int byte, std::size_t bytes);

  // Zeroed scratch, for counters and flags.
  template <class T>
  T* zeros(Index count) {
    T* data = scratch<T>(count);
    fill(data, 0, count * sizeof(T));
    return data;
  }

  // In every dtype it makes a large number, which is rarely the right one.
  static constexpr int kPoison = 0x7b;
  // If the settings ask for it.
  void poison(void* data, std::size_t bytes);

  // Scratch that is taken while one lives is free for later steps afterwards.
  class Phase {
   public:
    explicit Phase(Launcher& launcher)
        : launcher_(launcher), kept_(launcher.scratch_.size()), room_(launcher.room_) {}
    ~Phase() { launcher_.scratch_.resize(kept_), launcher_.room_ = room_; }

   private:
    Launcher& launcher_;
    std::size_t kept_;
    std::span<std::byte> room_;
  };

  // Copies between any two kinds of memory.
  void transfer(void* to, const void* from, std::size_t bytes);

  void transfer_and_wait(void* to, const void* from, std::size_t bytes);

  // From memory that the device addresses. It waits.
  template <class T>
  std::vector<T> download(const T* data, Index count) {
    std::vector<T> host(count);
    if (!download_by_kernel(host.data(), data, count * sizeof(T)))
      transfer_and_wait(host.data(), data, count * sizeof(T));
    return host;
  }

  // `enqueue` fills one command group.
  void submit(const std::function<void(sycl::handler&)>& enqueue, const void* code = nullptr);
  // The first query for a kernel loads or compiles it.
  KernelLimits limits(const sycl::kernel_id& kernel, bool is_solo) const;

 private:
  bool download_by_kernel(void* to, const void* from, Index bytes);
  std::byte* take(std::size_t bytes);
  std::byte* find_room(std::size_t bytes);

  Chain& chain_;
  Lender& lender_;
  const DeviceFacts& device_;
  const Settings settings_;
  const Family family_;
  const Numbers* const tuning_;
  Numbers* const noted_ = noted_numbers();
  std::vector<Memory> scratch_;
  std::vector<Memory> lasting_;
  std::span<std::byte> room_;  // what is left of the last arena, which is among the scratch
};

}  // namespace sa
