// The objects that several of the plugin's files share. Each card is a platform of its own, so a
// context never has two, and the runtime's default one touches no card that is not used.
#pragma once

#include "serve.hpp"

struct ur_platform_handle_t_ : plugin::Handle {
  ur_device_handle_t device;
};

struct ur_device_handle_t_ : plugin::Handle {
  plugin::Card& card;
  ur_platform_handle_t_ platform;
};

struct ur_context_handle_t_ : plugin::Counted {
  ur_device_handle_t device;
};

// One stream, even for a queue that is out of order.
struct ur_queue_handle_t_ : plugin::Counted {
  ur_queue_handle_t_(ur_context_handle_t context, ur_queue_flags_t flags)
      : context(plugin::retain(context)), flags(flags) {}
  ~ur_queue_handle_t_();

  plugin::Card& card() const { return context->device->card; }
  // Its own is made at the first use. The card must be current.
  plugin::Stream stream();

  const ur_context_handle_t context;
  const ur_queue_flags_t flags;
  std::mutex mutex;
  std::atomic<bool> has_stream = false;
  bool owns_stream = true;
  plugin::Stream native = nullptr;
};

namespace plugin {

// Begins a command: the card is current, and the stream waits for the events.
class Command : Current {
 public:
  Command(ur_queue_handle_t queue, std::uint32_t count, const ur_event_handle_t* events);

  // Makes its event, if the runtime wants one.
  void end(ur_event_handle_t* event) const;

  const ur_queue_handle_t queue;
  const Stream stream;
};

}  // namespace plugin
