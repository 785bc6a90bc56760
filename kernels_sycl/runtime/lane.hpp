// What the binding needs of the runtime, declared without SYCL.
#pragma once

#include <functional>
#include <memory>

#include "runtime/settings.hpp"

namespace sa {

struct Lane;

enum class Usm { kDevice, kShared, kHost };

// Pooled memory. Letting go of it never waits, so that may happen on any thread.
class Block {
 public:
  Block() = default;
  Block(std::shared_ptr<Lane> lane, std::size_t bytes, Usm usm);
  Block(Block&& other) noexcept { *this = std::move(other); }
  Block& operator=(Block&& other) noexcept;
  ~Block();

  void* data() const { return data_; }

 private:
  std::shared_ptr<Lane> lane_;
  void* data_ = nullptr;
  std::size_t capacity_ = 0;
  Usm usm_ = Usm::kDevice;
};

struct PoolUsage {
  std::size_t in_use = 0;
  std::size_t cached = 0;
  std::size_t peak_in_use = 0;  // since the last query
  std::size_t cache_limit = 0;
};

// A lane is our work on one queue: a chain in which each step waits for the one before.
// `queue` and `event` below point to a sycl::queue and a sycl::event.
std::shared_ptr<Lane> open_lane(const void* queue);

// Makes the lane's next step wait for `event` too.
void order_after(Lane& lane, const void* event);
void with_last_event(Lane& lane, const std::function<void(void* event)>& use);

// Runs `submit` alone on the lane. It may submit any number of steps.
void run(const std::shared_ptr<Lane>& lane, const Settings& settings,
         const std::function<void(Stream&)>& submit);

// Copies between any two kinds of memory, as one step.
void transfer(Stream& stream, void* to, const void* from, std::size_t bytes);
void wait(Lane& lane);

PoolUsage pool_usage(Lane& lane);
// Makes the pool act as if the device held only `capacity` bytes, and cache `cache_limit` at most.
// Without a cache, blocks have their exact size, so that a memory checker sees every overrun.
void limit_pool(Lane& lane, std::size_t capacity, std::size_t cache_limit);
// Makes the `nth` allocation from now on fail, counted from 1. With 0, none does.
void refuse_allocation(Lane& lane, int nth);
void empty_pools();

}  // namespace sa
