#include "array/array.hpp"
#include "array/walks.hpp"
#include "ops/groups/groups.hpp"

namespace sa {

void group_slots(Launcher& launcher, Indices slots, Index count, Index size, Index align,
                 Index* offsets, Indices order) {
  const Launcher::Phase phase(launcher);
  // What is skipped goes to one more slot.
  Indices sorted{nullptr, size >= kMax<std::int32_t>}, tight = order;
  sorted.data = launcher.scratch<std::byte>(count * sorted.bytes());
  if (align > 1) tight.data = launcher.scratch<std::byte>(count * order.bytes());
  Index* starts = align > 1 ? launcher.scratch<Index>(size + 1) : offsets;
  if (count) {
    const Launcher::Phase of_sort(launcher);
    const Indices capped{launcher.scratch<std::byte>(count * sorted.bytes()), sorted.wide};
    cap(launcher, capped, slots, count, size);
    prepare_sort(
        launcher,
        whole_sort(capped.data, sorted.data, {Kind::kUnsigned, static_cast<u8>(sorted.bytes())},
                   count, {.to = tight.data, .bytes = order.bytes()}, std::bit_width<u64>(size)))();
  }
  for_each_position(launcher, "groups.starts", sorted, count, std::max<Index>(size, 1),
                    [=](Index slot, Index passed) {
                      if (slot == 0) starts[0] = 0;
                      if (slot < size) starts[slot + 1] = passed;
                    });
  if (align == 1) {
    const Index block = worker_block(launcher, count);
    return launch_workers(launcher, "groups.skipped", ceil_div(count, block), [=](auto& workers) {
      const Range mine = block_of(workers.id(), block, {starts[size], count});
      for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size())
        order.set(i, -1);
    });
  }

  Index* lengths = launcher.scratch<Index>(size + 1);
  for_each(launcher, "groups.lengths", size + 1, [=](Index i) {
    lengths[i] = i ? ceil_div(starts[i] - starts[i - 1], align) * align : 0;
  });
  const DType index{Kind::kSigned, 8};
  scan(launcher, {lengths, index, size + 1, 1, Operator::kSum, index, offsets}, {size + 1, 1},
       false);
  for_each_position(launcher, "groups.pad", {offsets + 1}, size, count + size * (align - 1),
                    [=](Index j, Index slot) {
                      const Index i = starts[slot] + j - offsets[slot];
                      order.set(j, slot < size && i < starts[slot + 1] ? tight[i] : -1);
                    });
}

void count_up(Launcher& launcher, Index* numbers, Index count) {
  for_each(launcher, "groups.count_up", count, [=](Index i) { numbers[i] = i; });
}

}  // namespace sa
