#include "ops/select/select.hpp"

#include "group/convert.hpp"
#include "runtime/launch.hpp"

namespace sa {

void pad_selection(Launcher& launcher, const Marks& marks, void* items, int item_bytes, Index size,
                   u64 bits) {
  const Index block = worker_block(launcher, size);
  launch_workers(launcher, "select.pad", ceil_div(size, block), [=](auto& workers) {
    const Range mine = block_of(workers.id(), block, {std::min(*marks.total(), size), size});
    for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size())
      store_bits(items, item_bytes, i, bits);
  });
}

}  // namespace sa
