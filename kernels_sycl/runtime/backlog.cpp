// What pending calls hold. A host task for each call would do this job at many times the cost.
#include <deque>

#include "runtime/chain_state.hpp"

namespace sa {
namespace {

// dpctl polls every pending event on every call, so a long backlog makes each call slow.
constexpr std::size_t kLongestBacklog = 8;

struct Pending {
  sycl::event last_step;
  Held held;
};

struct Backlogs {
  std::mutex mutex;
  std::map<std::shared_ptr<Chain>, std::deque<Pending>> of_chains;  // none is empty
};

Backlogs& backlogs() {
  static Backlogs& instance = *new Backlogs;
  return instance;
}

}  // namespace

bool hold(Chain& chain, Held held) {
  const std::lock_guard lock(backlogs().mutex);
  std::deque<Pending>& backlog = backlogs().of_chains[chain.shared_from_this()];
  backlog.push_back({chain.last_event(), std::move(held)});
  return backlog.size() > kLongestBacklog;
}

void wait_for_oldest(Chain& chain) {
  std::unique_lock lock(backlogs().mutex);
  const auto found = backlogs().of_chains.find(chain.shared_from_this());
  if (found == backlogs().of_chains.end() || found->second.size() <= kLongestBacklog) return;
  sycl::event overdue = found->second.rbegin()[kLongestBacklog].last_step;
  lock.unlock();
  chain.device.attempt([&] { wait_for(overdue, chain.device.handle); });
}

bool holds_anything() {
  const std::lock_guard lock(backlogs().mutex);
  return !backlogs().of_chains.empty();
}

void release_finished() {
  std::vector<Held> released;  // after the lock, since a finaliser may call us
  const std::lock_guard lock(backlogs().mutex);
  auto& of_chains = backlogs().of_chains;
  for (auto entry = of_chains.begin(); entry != of_chains.end();) {
    auto& [chain, backlog] = *entry;
    chain->device.attempt([&] {
      for (; !backlog.empty() && is_finished(backlog.front().last_step); backlog.pop_front()) {
        released.push_back(std::move(backlog.front().held));
      }
    });
    if (backlog.empty()) released.push_back(chain);
    entry = backlog.empty() ? of_chains.erase(entry) : std::next(entry);
  }
}

void wait_for_held() {
  std::vector<std::shared_ptr<Chain>> busy;
  {
    const std::lock_guard lock(backlogs().mutex);
    for (const auto& [chain, backlog] : backlogs().of_chains) busy.push_back(chain);
  }
  for (const std::shared_ptr<Chain>& chain : busy) wait(*chain);
}

}  // namespace sa
