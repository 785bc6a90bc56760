#include "driver.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>

namespace plugin {
namespace {

std::atomic<bool> is_exiting = false, is_forked = false;

std::vector<Card*> find_cards() {
  std::vector<Card*> found;
  try {
    int count;
    driver().start(0);
    driver().count_cards(&count);
    for (int number = 0; number < count; ++number) {
      Card* card = found.emplace_back(new Card);
      driver().find_card(&card->handle, card->number = number);
    }
  } catch (const Failure&) {
    return {};
  }
  // It comes after the driver's own handlers, and so runs before them.
  std::atexit([] { is_exiting = true; });
  pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  return found;
}

}  // namespace

void* find_symbol(const char* name) {
  static void* const library = vendor::open_library();
  return library ? dlsym(library, name) : nullptr;
}

void fail(const char* function, Status status) {
  vendor::forget_error();
  throw Failure{status == kOutOfMemory ? UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                                       : UR_RESULT_ERROR_ADAPTER_SPECIFIC,
                std::string(function) + " gave " + vendor::error_name(status), status};
}

bool is_done(const char* function, Status status) {
  if (status == kNotReady) vendor::forget_error();
  if (status != kSuccess && status != kNotReady) fail(function, status);
  return status == kSuccess;
}

const Driver& driver() {
  static const Driver instance;
  return instance;
}

bool is_driver_gone() { return is_exiting || is_forked; }

int Card::attribute(int which) const {
  int value;
  driver().card_attribute(&value, which, handle);
  return value;
}

const std::vector<Card*>& cards() {
  static const auto& all = *new std::vector(find_cards());
  return all;
}

Current::Current(Card& card) {
  if (is_driver_gone()) {
    throw Failure{UR_RESULT_ERROR_ADAPTER_SPECIFIC,
                  is_forked ? "the GPU's driver was started before this process was forked. Start "
                              "processes with multiprocessing's \"spawn\" method"
                            : "the process is exiting"};
  }
  const std::intptr_t wanted = vendor::token_of(card);
  before_ = vendor::current_token();
  has_changed_ = before_ != wanted;
  if (const Status status = has_changed_ ? vendor::make_current(wanted) : kSuccess)
    fail("choosing the card", status);
  card.is_used.store(true, std::memory_order_relaxed);
}

Current::~Current() {
  if (has_changed_) vendor::make_current(before_);
}

}  // namespace plugin
