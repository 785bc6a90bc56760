#include "ops/repeat/repeat.hpp"

#include "array/walks.hpp"

namespace sa {

void repeat(Launcher& launcher, const Partition& segments, void* to, const void* from,
            int item_bytes) {
  const Launcher::Phase phase(launcher);
  const u64 count = segments.count;
  with_width(item_bytes, [&]<class Bits>(Bits) {
    for_each_position(launcher, "repeat", segments.offsets, count + 1, segments.elements,
                      [=](Index j, Index passed) {
                        const u64 own = passed - 1;
                        Bits item = own < count ? own : from ? 0 : -1;
                        if (own < count && from) item = static_cast<const Bits*>(from)[own];
                        static_cast<Bits*>(to)[j] = item;
                      });
  });
}

}  // namespace sa
