// How the plugin meets the loader of the Unified Runtime, which calls through tables of functions.
#pragma once

#include <cstring>
#include <span>
#include <string_view>

#include "driver.hpp"

namespace plugin {

// The header lists the functions in the order of the tables.
enum Slot {
#define _UR_API(name) k_##name,
#include <ur_api_funcs.def>
#undef _UR_API
};
inline constexpr int kSlots = k_urLoaderConfigCreate;

extern void* slots[kSlots];

// The loader finds the tables through the first word of any handle. They are the ones that it had
// us fill, since it has a place among them that the header does not list.
extern void** loaders_tables;

struct Handle {
  void* const* const tables = loaders_tables;
};

struct Counted : Handle {
  std::atomic<std::uint32_t> references = 1;
};

template <class Object>
Object* retain(Object* object) {
  ++object->references;
  return object;
}

template <class Object>
void release(Object* object) {
  if (--object->references == 0) delete object;
}

// Keeps the exception in hand for the runtime to ask about.
ur_result_t note_failure() noexcept;
const Failure& last_failure();

template <Slot kSlot, class Signature>
struct Server;

template <Slot kSlot, class... Parameters>
struct Server<kSlot, ur_result_t(Parameters...)> {
  template <class Body>
  Server(Body) {
    slots[kSlot] = reinterpret_cast<void*>(+[](Parameters... arguments) noexcept {
      try {
        Body{}(arguments...);
        return UR_RESULT_SUCCESS;
      } catch (...) {
        return note_failure();
      }
    });
  }
};

// Assign it a lambda that takes the function's arguments, and throws Failure.
#define SERVE(name) const ::plugin::Server<::plugin::k_##name, decltype(name)> serves_##name

// Where the answer to a query goes.
struct Answer {
  std::size_t room;
  void* value;
  std::size_t* size;

  void bytes(const void* data, std::size_t count) const {
    if (value && room < count) throw Failure{UR_RESULT_ERROR_INVALID_SIZE};
    if (value) std::memcpy(value, data, count);
    if (size) *size = count;
  }

  template <class T>
  void as(const T& answer) const {
    bytes(&answer, sizeof answer);
  }

  void text(const std::string& answer) const { bytes(answer.c_str(), answer.size() + 1); }

  [[noreturn]] static void unknown() { throw Failure{UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION}; }
};

// For the queries that take room for handles, and say how many there are.
template <class Object>
void list(std::span<Object* const> all, std::uint32_t room, Object** found, std::uint32_t* count) {
  for (std::size_t nth = 0; found && nth < std::min<std::size_t>(room, all.size()); ++nth)
    found[nth] = all[nth];
  if (count) *count = all.size();
}

}  // namespace plugin
