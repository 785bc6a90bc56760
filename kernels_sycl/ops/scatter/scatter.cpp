#include "ops/scatter/scatter.hpp"

#include "array/array.hpp"
#include "ops/groups/groups.hpp"
#include "runtime/launcher.hpp"

namespace sa {

void scatter_reduce(Launcher& launcher, Reductions reductions, Indices index, Index count,
                    Index size) {
  if (size == 0 || reductions[0].columns == 0 || (count == 0 && reductions[0].combines)) return;
  if (count == 0) return segment_reduce(launcher, reductions, {0, size});
  if (!is_small_scatter(launcher, count, size) &&
      Bins::suit(launcher, reductions, count, index.bytes(), size)) {
    const Digit digit{index.data, index.bytes(), 0, static_cast<u32>(size)};
    return Bins(launcher, {&digit, 1}, {}, count, reductions).write(reductions);
  }
  std::vector<Reduction> rest;
  for (const Reduction& each : reductions) {
    const Launcher::Phase phase(launcher);
    if (!scatter_unsorted(launcher, each, index, count, size)) rest.push_back(each);
  }
  if (rest.empty()) return;

  // What is skipped goes to one more slot.
  Indices slots{nullptr, size > kMax<std::int32_t>}, capped = slots;
  for (Indices* each : {&slots, &capped})
    each->data = launcher.scratch<std::byte>(count * slots.bytes());
  cap(launcher, capped, index, count, size);
  sort_with_values(launcher, capped.data, slots.data,
                   {Kind::kUnsigned, static_cast<u8>(slots.bytes())}, std::bit_width<u64>(size),
                   count, rest);
  scatter_sorted(launcher, rest, slots, count, size);
}

}  // namespace sa
