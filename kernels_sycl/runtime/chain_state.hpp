#pragma once

#include <atomic>

#include "runtime/device.hpp"

namespace sa {

class Chain : public std::enable_shared_from_this<Chain> {
 public:
  Chain(const sycl::queue& queue, bool borrowed)
      : queue(queue), device(Device::of(queue)), borrowed(borrowed) {}

  // `enqueue` fills a command group, which runs after all that the chain knows of.
  void submit(const std::function<void(sycl::handler&)>& enqueue);
  void order_after(const sycl::event& event);
  sycl::event last_event();
  void wait_for_queue();

  static inline std::atomic<u64> opened{0};
  const u64 id = ++opened;
  sycl::queue queue;
  Device& device;
  const bool borrowed;

 private:
  std::mutex submit_mutex_;  // a submission may wait
  std::mutex events_mutex_;  // held only to read or write the two below, so finalisers may take it
  sycl::event last_;
  std::vector<sycl::event> awaited_;  // what the next step depends on
};

}  // namespace sa
