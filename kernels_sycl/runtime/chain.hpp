// A chain is our work on one queue: a chain in which each step waits for the one before. This is
// what the rest of the host side needs of it, declared without SYCL.
//
// On a queue that it shares with dpctl, a chain orders its steps by events, takes memory from the
// device's pool, and holds what they use until they are done. On a stream that it borrows from
// another library, the stream orders them, and that library's allocator serves and guards memory.
#pragma once

#include <string_view>

#include "runtime/launcher.hpp"

namespace sa {

enum class Usm { kDevice, kShared, kHost };

std::shared_ptr<Chain> share_queue(const sycl::queue& queue);
// `queue` must be in order.
std::shared_ptr<Chain> borrow_queue(const sycl::queue& queue);
// A CUDA or HIP stream, on the device that its runtime numbers `index`.
std::shared_ptr<Chain> borrow_stream(std::string_view backend, int index, std::uintptr_t stream);

// The same on a new stream, and that stream.
std::pair<std::shared_ptr<Chain>, std::uintptr_t> new_stream(std::string_view backend, int index);

// Throws DeviceError if its device did not survive a fork.
void require_alive(const Chain& chain);
const DeviceFacts& device_of(const Chain& chain);
bool is_borrowed(const Chain& chain);
bool is_on_device_of(const Chain& chain, const sycl::queue& queue);

// Makes the chain's next step wait for `event` too.
void order_after(Chain& chain, const sycl::event& event);
void with_last_event(Chain& chain, const std::function<void(sycl::event&)>& use);
void wait(Chain& chain);
// For all that is on a shared queue, whoever submitted it.
void wait_for_queue(Chain& chain);

// Whatever must live as long as some steps. It is let go with no lock held.
using Held = std::shared_ptr<void>;

// Holds it until the chain's steps so far are done. Returns whether too many calls are pending now;
// the caller should then `wait_for_oldest`.
[[nodiscard]] bool hold(Chain& chain, Held held);
void wait_for_oldest(Chain& chain);
// For all chains.
bool holds_anything();
void release_finished();
void wait_for_held();

// In a forked child, whose parent had nothing pending. A GPU's driver does not survive that.
void note_fork();

struct PoolUsage {
  std::size_t in_use = 0;
  std::size_t cached = 0;
  std::size_t peak_in_use = 0;  // since the last query
  std::size_t cache_limit = 0;
};

Memory allocate(Chain& chain, std::size_t bytes, Usm usm);
// Frees what the pool caches beyond its limit. It waits for no kernel.
void trim_pool(Chain& chain);
void empty_pools();

PoolUsage pool_usage(Chain& chain);
// Makes the pool act as if the device held only `capacity` bytes, and cache `cache_limit` at most.
// Without a cache, blocks have their exact size, so that a memory checker sees every overrun.
void limit_pool(Chain& chain, std::size_t capacity, std::size_t cache_limit);
// Makes the `nth` allocation from now on fail, counted from 1. With 0, none does.
void refuse_allocation(Chain& chain, int nth);

}  // namespace sa
