// Whole arrays between the host and a device, for code that is built on the primitives.
#include "call/call.hpp"

namespace sa {
namespace {

// Copies `a` into a dense host array `out`, or into a new array of the kind and place of `like`.
const Operation kCopy("copy", [](Call& call) {
  if (call.value("like")) call.array("like");
  const Array array = call.array("a");
  const Call::Out out = call.out();
  call.will_wait("to copy between the host and the device.");
  Launcher& launcher = call.start();
  const Array from = array.on_host ? call.readable(array) : call.dense(array);
  const Array to = out ? *out : call.caller.make(array.shape, *array.element->native);
  launcher.transfer_and_wait(to.data, from.data, from.bytes());
  call.caller.give(to.object);
});

}  // namespace
}  // namespace sa
