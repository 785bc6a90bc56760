#include "ops/select/select.hpp"

#include "group/convert.hpp"
#include "runtime/launch.hpp"

namespace sa {

void pad_selection(Launcher& launcher, const Marks& marks, void* items, int item_bytes, Index size,
                   u64 bits, Index* count) {
  // There is seldom much to pad, and idle groups take time too.
  const Index block =
      std::max(worker_block(launcher, size), ceil_div<Index>(size, 4 * launcher.compute_units()));
  launch_workers(
      launcher, "select.pad", std::max<Index>(ceil_div(size, block), 1), [=](auto& workers) {
        if (count && workers.id() == 0 && workers.rank() == 0) *count = *marks.total();
        const Range mine = block_of(workers.id(), block, {std::min(*marks.total(), size), size});
        for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size())
          store_bits(items, item_bytes, i, bits);
      });
}

}  // namespace sa
