#pragma once

#include <atomic>

#include "runtime/device.hpp"

namespace sa {

struct Lane {
  explicit Lane(const sycl::queue& queue) : queue(queue), device(Device::of(queue)) {}

  sycl::event last_event() {
    const std::lock_guard lock(events_mutex);
    return last;
  }

  // `enqueue` fills a command group, which runs after all that the lane knows of.
  template <class Enqueue>
  void submit(Enqueue enqueue) {
    std::vector<sycl::event> before;
    {
      const std::lock_guard lock(events_mutex);
      before = awaited;
    }
    const sycl::event event = queue.submit([&](sycl::handler& handler) {
      handler.depends_on(before);
      enqueue(handler);
    });
    const std::lock_guard lock(events_mutex);
    awaited.erase(awaited.begin(), awaited.begin() + before.size());
    awaited.push_back(last = event);
  }

  static inline std::atomic<u64> opened{0};
  const u64 id = ++opened;
  sycl::queue queue;
  Device& device;

  std::mutex run_mutex;     // held for a whole `run`, which may wait
  std::mutex events_mutex;  // held only to read or write the two below, so finalisers may take it
  sycl::event last;
  std::vector<sycl::event> awaited;  // what the next step depends on
};

}  // namespace sa
