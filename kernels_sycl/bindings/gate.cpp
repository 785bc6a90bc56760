// The process may neither exit nor fork while another thread is in the middle of a call. Python
// would end that thread by unwinding it without the GIL, the SYCL runtime would be destroyed under
// it, and a child would inherit locks that nobody releases.
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "bindings/bindings.hpp"

namespace sa {
namespace {

struct Gate {
  std::mutex mutex;  // never held while the GIL is taken
  std::condition_variable changed;
  int inside = 0;          // threads
  std::thread::id keeper;  // that has closed it, and alone may pass
  bool is_final = false;

  bool lets_me_in() const {
    return keeper == std::thread::id() || keeper == std::this_thread::get_id();
  }
};

Gate* gate = new Gate;
thread_local int passages = 0;  // a finaliser may call us within a call

// Without the GIL.
template <class Condition>
void await(std::unique_lock<std::mutex>& lock, Condition condition) {
  PyThreadState* thread = PyEval_SaveThread();
  gate->changed.wait(lock, condition);
  lock.unlock();
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    sleep_for_ever();
  }
  lock.lock();
}

std::unique_lock<std::mutex> when_open() {
  std::unique_lock lock(gate->mutex);
  // Threads that are inside go on, since the keeper waits for them.
  while (!gate->lets_me_in() && passages == 0) await(lock, [] { return gate->lets_me_in(); });
  return lock;
}

void close_gate(bool is_final) {
  std::unique_lock lock = when_open();
  gate->keeper = std::this_thread::get_id();
  gate->is_final |= is_final;
  await(lock, [] { return gate->inside == (passages > 0); });
}

void open_gate() {
  const std::lock_guard lock(gate->mutex);
  if (!gate->is_final) gate->keeper = {};
  gate->changed.notify_all();
}

}  // namespace

Passage::Passage() {
  const std::unique_lock lock = when_open();
  gate->inside += passages++ == 0;
}

Passage::~Passage() {
  const std::lock_guard lock(gate->mutex);
  gate->inside -= --passages == 0;
  if (!gate->lets_me_in()) gate->changed.notify_all();
}

void sleep_for_ever() {
  for (;;) pause();
}

void bind_gate(nb::module_& module) {
  module.def("close_gate", &close_gate, nb::arg("for_good"));
  module.def("open_gate", &open_gate);
  module.def("enter_child", [] {
    // The old one may know of waiting threads that the child has not.
    (gate = new Gate)->inside = passages > 0;
    note_fork();
  });
}

}  // namespace sa
