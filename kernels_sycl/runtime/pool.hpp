#pragma once

#include <map>
#include <mutex>
#include <sycl/sycl.hpp>

#include "runtime/chain.hpp"
#include "runtime/events.hpp"

namespace sa {

// Memory of one device in one context, kept for reuse because allocating costs more than most
// kernels do. Nothing waits, allocates or frees device memory while the lock is held.
class Pool {
 public:
  static constexpr std::size_t kAlignment = 256;

  struct Allocation {
    void* data;
    std::size_t bytes;
    Usm usm;
  };

  Pool(sycl::context context, sycl::device device);

  Allocation take(std::size_t bytes, Usm usm, u64 chain);
  // The same chain may reuse the memory at once, since its steps are ordered; other chains may once
  // `last_use` has finished.
  void give(Allocation allocation, u64 chain, sycl::event last_use);

  // Frees the oldest idle blocks until the cache is within its limit. It waits for no kernel.
  void trim();
  // Frees every cached block, after its last use.
  void empty();

  PoolUsage usage();
  void limit(std::size_t capacity, std::size_t cache_limit);
  void refuse_later(int nth);

 private:
  struct Cached {
    Allocation allocation;
    u64 chain;
    u64 age;
    sycl::event last_use;
  };
  using Cache = std::multimap<std::pair<Usm, std::size_t>, Cached>;

  void* allocate(std::size_t bytes, Usm usm);
  void count_in_use(std::size_t bytes);

  const sycl::context context_;
  const sycl::device device_;
  const std::size_t device_bytes_;
  const std::size_t largest_block_;
  std::mutex mutex_;
  Cache cache_;
  PoolUsage usage_;
  std::size_t capacity_ = kMax<std::size_t>;
  int takes_until_refusal_ = 0;
  u64 clock_ = 0;
};

}  // namespace sa
