// Queues, and the events of their commands.
#include <memory>

#include "handles.hpp"

struct ur_event_handle_t_ : plugin::Counted {
  ur_event_handle_t_(ur_queue_handle_t queue, plugin::Event native)
      : queue(plugin::retain(queue)), native(native) {}

  // Recording it again does not disturb what already waits for it.
  ~ur_event_handle_t_() {
    if (!plugin::is_driver_gone()) {
      const std::lock_guard lock(queue->card().mutex);
      queue->card().idle_events.push_back(native);
    }
    plugin::release(queue);
  }

  const ur_queue_handle_t queue;
  const plugin::Event native;
  std::atomic<bool> is_complete = false;  // as far as anyone has seen
};

ur_queue_handle_t_::~ur_queue_handle_t_() {
  try {
    if (has_stream && owns_stream && !plugin::is_driver_gone()) {
      const plugin::Aside aside(card());
      plugin::driver().destroy_stream(native);
    }
  } catch (const plugin::Failure&) {
    // The card has failed, which whoever used the queue has been told.
  }
  plugin::release(context);
}

plugin::Stream ur_queue_handle_t_::stream() {
  constexpr unsigned kApartFromStreamZero = 1;
  if (has_stream) return native;
  const std::lock_guard lock(mutex);
  if (!has_stream) plugin::driver().create_stream(&native, kApartFromStreamZero);
  has_stream = true;
  return native;
}

namespace plugin {
namespace {

using u32 = std::uint32_t;

const Stream kPerThread = reinterpret_cast<Stream>(2);

Event take_event(Card& card) {
  constexpr unsigned kUntimed = 2;
  Event event;
  if (const std::lock_guard lock(card.mutex); !card.idle_events.empty()) {
    event = card.idle_events.back();
    card.idle_events.pop_back();
    return event;
  }
  driver().create_event(&event, kUntimed);
  return event;
}

bool is_complete(ur_event_handle_t event) {
  if (event->is_complete || is_driver_gone()) return true;
  const Aside aside(event->queue->card());
  if (is_done("asking after an event", driver().query_event.attempt(event->native)))
    event->is_complete = true;
  return event->is_complete;
}

bool is_idle(ur_queue_handle_t queue) {
  if (!queue->has_stream || is_driver_gone()) return true;
  const Aside aside(queue->card());
  return is_done("asking after a stream", driver().query_stream.attempt(queue->native));
}

SERVE(urQueueCreate) = [](auto context, auto, const auto* properties, auto* queue) {
  const ur_queue_flags_t flags = properties ? properties->flags : 0;
  if (flags & (UR_QUEUE_FLAG_PROFILING_ENABLE | UR_QUEUE_FLAG_USE_DEFAULT_STREAM |
               UR_QUEUE_FLAG_SYNC_WITH_DEFAULT_STREAM))
    throw Failure{UR_RESULT_ERROR_UNSUPPORTED_FEATURE};
  *queue = new ur_queue_handle_t_(context, flags);
};

// It asks the driver nothing, so the stream may be one that is being captured.
SERVE(urQueueCreateWithNativeHandle) = [](auto native, auto context, auto, const auto* properties,
                                          auto* queue) {
  *queue = new ur_queue_handle_t_(context, 0);
  (*queue)->native = reinterpret_cast<Stream>(native);
  (*queue)->owns_stream = properties && properties->isNativeHandleOwned;
  (*queue)->has_stream = true;
};

SERVE(urQueueGetNativeHandle) = [](auto queue, auto, auto* native) {
  const Current current(queue->card());
  *native = reinterpret_cast<ur_native_handle_t>(queue->stream());
};

SERVE(urQueueRetain) = [](auto queue) { retain(queue); };
SERVE(urQueueRelease) = [](auto queue) { release(queue); };
// Each command has gone to the driver already.
SERVE(urQueueFlush) = [](auto) {};

SERVE(urQueueFinish) = [](auto queue) {
  if (!queue->has_stream || is_driver_gone()) return;
  const Aside aside(queue->card());
  driver().wait_for_stream(queue->native);
};

SERVE(urQueueGetInfo) = [](auto queue, ur_queue_info_t what, auto... where) {
  const Answer answer{where...};
  switch (what) {
    case UR_QUEUE_INFO_CONTEXT:
      return answer.as(queue->context);
    case UR_QUEUE_INFO_DEVICE:
      return answer.as(queue->context->device);
    case UR_QUEUE_INFO_FLAGS:
      return answer.as(queue->flags);
    case UR_QUEUE_INFO_EMPTY:
      return answer.as<ur_bool_t>(is_idle(queue));
    default:
      Answer::unknown();
  }
};

// On one stream, any command is a barrier.
constexpr auto kMark = [](auto queue, u32 count, const auto* events, auto* event) {
  Command(queue, count, events).end(event);
};
SERVE(urEnqueueEventsWait) = kMark;
SERVE(urEnqueueEventsWaitWithBarrier) = kMark;
SERVE(urEnqueueEventsWaitWithBarrierExt) = [](auto queue, auto, auto... rest) {
  kMark(queue, rest...);
};

SERVE(urEventRetain) = [](auto event) { retain(event); };
SERVE(urEventRelease) = [](auto event) { release(event); };

SERVE(urEventWait) = [](u32 count, const auto* events) {
  for (const ur_event_handle_t event : std::span(events, count)) {
    if (event->is_complete || is_driver_gone()) continue;
    const Aside aside(event->queue->card());
    driver().wait_for_event(event->native);
    event->is_complete = true;
  }
};

SERVE(urEventGetInfo) = [](auto event, ur_event_info_t what, auto... where) {
  const Answer answer{where...};
  switch (what) {
    case UR_EVENT_INFO_COMMAND_QUEUE:
      return answer.as(event->queue);
    case UR_EVENT_INFO_CONTEXT:
      return answer.as(event->queue->context);
    case UR_EVENT_INFO_COMMAND_EXECUTION_STATUS:
      return answer.as(is_complete(event) ? UR_EVENT_STATUS_COMPLETE : UR_EVENT_STATUS_SUBMITTED);
    default:
      Answer::unknown();
  }
};

}  // namespace

Command::Command(ur_queue_handle_t queue, u32 count, const ur_event_handle_t* events)
    : Current(queue->card()), queue(queue), stream(queue->stream()) {
  for (const ur_event_handle_t event : std::span(events, count)) {
    const bool is_in_order = event->queue == queue && stream != kPerThread;
    if (!is_in_order && !event->is_complete) driver().order_after(stream, event->native, 0);
  }
}

void Command::end(ur_event_handle_t* event) const {
  if (!event) return;
  auto made = std::make_unique<ur_event_handle_t_>(queue, take_event(queue->card()));
  driver().record_event(made->native, stream);
  *event = made.release();
}

}  // namespace plugin
