#include "runtime/chain.hpp"

#include <sycl/backend.hpp>

#include "runtime/chain_state.hpp"

namespace sa {
namespace {

// Its owner may destroy a stream without telling us, and SYCL would touch it when the queue goes.
std::shared_ptr<Chain> borrow_for_good(const sycl::queue& queue) {
  return *new std::shared_ptr(std::make_shared<Chain>(queue, true));
}

// Calls `body` with a new in-order queue on a CUDA or HIP device. It has the default context, and
// making it makes the device current: a thread that has none cannot ask about the default stream.
template <class Body>
auto with_new_queue(std::string_view name, int index, Body body) {
  const sycl::backend backend =
      name == "hip" ? sycl::backend::ext_oneapi_hip : sycl::backend::ext_oneapi_cuda;
  try {
    // The public make_device and make_queue take the vendors' own types, and so need their headers.
    return body(
        sycl::queue(sycl::detail::make_device(index, backend), sycl::property::queue::in_order()));
  } catch (const sycl::exception& error) {
    throw DeviceError("SYCL cannot use a stream of ", name, " device ", index, ": ", error.what());
  }
}

void* stream_of(const sycl::queue& queue) {
#if SYCL_EXT_ONEAPI_BACKEND_HIP
  constexpr sycl::backend kHip = sycl::backend::ext_oneapi_hip;
  if (queue.get_backend() == kHip) return sycl::get_native<kHip>(queue);
#endif
#ifdef SA_ONEAPI_2024
  throw DeviceError("oneAPI 2024.2 has no streams for ", queue.get_backend());
#else
  return sycl::get_native<sycl::backend::ext_oneapi_cuda>(queue);
#endif
}

}  // namespace

void Chain::submit(const std::function<void(sycl::handler&)>& enqueue) {
  if (borrowed) {
#ifdef SA_ONEAPI_2024
    queue.submit(enqueue);
#else
    sycl::ext::oneapi::experimental::submit(queue,
                                            [&](sycl::handler& handler) { enqueue(handler); });
#endif
    return;
  }
  const std::lock_guard alone(submit_mutex_);
  std::vector<sycl::event> before;
  {
    const std::lock_guard lock(events_mutex_);
    before = awaited_;
  }
  const sycl::event event = queue.submit([&](sycl::handler& handler) {
    handler.depends_on(before);
    enqueue(handler);
  });
  const std::lock_guard lock(events_mutex_);
  awaited_.erase(awaited_.begin(), awaited_.begin() + before.size());
  awaited_.push_back(last_ = event);
}

void Chain::order_after(const sycl::event& event) {
  const std::lock_guard lock(events_mutex_);
  if (std::ranges::find(awaited_, event) == awaited_.end()) awaited_.push_back(event);
}

sycl::event Chain::last_event() {
  const std::lock_guard lock(events_mutex_);
  return last_;
}

// The CPU's driver of 2024 can crash if another thread submits meanwhile.
void Chain::wait_for_queue() {
  const std::lock_guard alone(submit_mutex_);
  queue.wait();
}

std::shared_ptr<Chain> share_queue(const sycl::queue& queue) {
  return std::make_shared<Chain>(queue, false);
}

std::shared_ptr<Chain> borrow_queue(const sycl::queue& queue) {
  if (!queue.is_in_order()) throw DeviceError("the queue of the arrays' library is not in order");
  return borrow_for_good(queue);
}

std::shared_ptr<Chain> borrow_stream(std::string_view backend, int index, std::uintptr_t stream) {
  return with_new_queue(backend, index, [&](const sycl::queue& model) {
    const sycl::device device = model.get_device();
    return borrow_for_good(sycl::detail::make_queue(stream, 0, model.get_context(), &device, true,
                                                    {sycl::property::queue::in_order()}, {},
                                                    model.get_backend()));
  });
}

std::pair<std::shared_ptr<Chain>, std::uintptr_t> new_stream(std::string_view backend, int index) {
  return with_new_queue(backend, index, [](const sycl::queue& queue) {
    return std::pair(borrow_for_good(queue), reinterpret_cast<std::uintptr_t>(stream_of(queue)));
  });
}

void require_alive(const Chain& chain) {
  if (!chain.device.is_lost) return;
  throw DeviceError(
      chain.device.facts.name,
      " was in use when this process was forked, and a GPU cannot be inherited. Start "
      "processes with multiprocessing's \"spawn\" method.");
}

bool is_borrowed(const Chain& chain) { return chain.borrowed; }

const DeviceFacts& device_of(const Chain& chain) { return chain.device.facts; }

bool is_on_device_of(const Chain& chain, const sycl::queue& queue) {
  return chain.device.handle == queue.get_device();
}

void order_after(Chain& chain, const sycl::event& event) { chain.order_after(event); }

void with_last_event(Chain& chain, const std::function<void(sycl::event&)>& use) {
  sycl::event last = chain.last_event();
  use(last);
}

void wait(Chain& chain) {
  chain.device.attempt([&] {
    chain.borrowed ? chain.queue.wait_and_throw()
                   : wait_for(chain.last_event(), chain.device.handle);
  });
}

void wait_for_queue(Chain& chain) {
  chain.device.attempt([&] { chain.wait_for_queue(); });
}

Memory allocate(Chain& chain, std::size_t bytes, Usm usm) {
  const Pool::Allocation block =
      chain.device.attempt([&] { return chain.device.pool.take(bytes, usm, chain.id); });
  return {static_cast<std::byte*>(block.data),
          [block, chain = chain.shared_from_this()](std::byte*) {
            chain->device.pool.give(block, chain->id, chain->last_event());
          }};
}

void trim_pool(Chain& chain) {
  chain.device.attempt([&] { chain.device.pool.trim(); });
}

void note_fork() {
  for (Device* device : Device::all()) device->is_lost = device->facts.family != Family::kCpu;
}

void empty_pools() {
  for (Device* device : Device::all()) {
    if (!device->is_lost) device->attempt([&] { device->pool.empty(); });
  }
}

PoolUsage pool_usage(Chain& chain) { return chain.device.pool.usage(); }

void limit_pool(Chain& chain, std::size_t capacity, std::size_t cache_limit) {
  chain.device.pool.limit(capacity, cache_limit);
}

void refuse_allocation(Chain& chain, int nth) { chain.device.pool.refuse_later(nth); }

}  // namespace sa
