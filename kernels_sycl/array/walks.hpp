// Loops on the device that keep or multiply rows.
#pragma once

#include "array/marks.hpp"
#include "group/batch.hpp"
#include "group/offsets.hpp"
#include "runtime/launch.hpp"

namespace sa {

// Calls `store(place, load(row))` for the first `most` marked rows.
template <class Load, class Store>
void for_each_marked(Launcher& launcher, const char* name, const Marks& marks, Index most,
                     Load load, Store store) {
  launch_workers(launcher, name, most ? marks.tiles : 0, [=]<class Group>(const Group& workers) {
    const Marks::Word* words = marks.words + workers.id() * Marks::kTileWords;
    const Index origin = workers.id() * Marks::kTileRows, start = marks.starts[workers.id()];
    const u32 room = std::clamp<Index>(most - start, 0, Marks::kTileRows);
    if constexpr (std::is_same_v<Group, Solo>) {
      for (u32 nth = 0, place = 0; nth < Marks::kTileWords && place < room; ++nth) {
        for (u32 rest = words[nth].bits; rest && place < room; rest &= rest - 1)
          store(start + place++, load(origin + nth * Marks::kWordRows + sycl::ctz(rest)));
      }
    } else {
      for (u32 first = workers.rank(); first < Marks::kTileRows; first += kBatch * workers.size()) {
        u32 places[kBatch];
        decltype(load(0)) loaded[kBatch] = {};
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          const u32 row = first + i * workers.size();
          const Marks::Word word = words[row / Marks::kWordRows % Marks::kTileWords];
          places[i] = word.has(row) && row < Marks::kTileRows ? word.place_of(row) : room;
        }
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (places[i] < room) loaded[i] = load(origin + (first + i * workers.size()));
        }
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (places[i] < room) store(start + places[i], loaded[i]);
        }
      }
    }
  });
}

// Calls `visit(j, passed)` for each j below `size`, where `passed` of the `count` ascending
// `offsets` are at most j. So j lies in segment `passed - 1`.
template <class Visit>
void for_each_position(Launcher& launcher, const char* name, Indices offsets, Index count,
                       Index size, Visit visit) {
  constexpr Index kLargestBlock = 2048, kFewEmpty = 4, kMostUnguidedPerUnit = 768;
  const auto passed_by = [=](Index j, Index low, Index high) {
    return first_where(low, high, [&](Index i) { return offsets[i] > j; });
  };
  // A GPU that has an item for each position lets it search all offsets.
  const Index unguided = kMostUnguidedPerUnit * launcher.compute_units();
  const bool is_guided = !launcher.gpu_kernels() || size > unguided;
  const Index block = launcher.gpu_kernels() ? std::min(worker_block(launcher, size), kLargestBlock)
                                             : kLargestBlock;
  const Index blocks = ceil_div(size, block);
  Index* starts = is_guided ? launcher.scratch<Index>(blocks + 1) : nullptr;
  for_each(launcher, "positions.starts", is_guided && blocks ? blocks + 1 : 0,
           [=](Index nth) { starts[nth] = passed_by(nth * block, 0, count); });
  launch_workers(launcher, name, blocks, [=]<class Group>(const Group& workers) {
    const Range mine = block_of(workers.id(), block, size);
    Index passed = starts ? starts[workers.id()] : 0;
    const Index most = starts ? starts[workers.id() + 1] : count;
    if constexpr (std::is_same_v<Group, Solo>) {
      for (Index j = mine.begin; j < mine.end;) {
        for (int tries = 0; passed < most && offsets[passed] <= j; ++tries)
          passed = tries < kFewEmpty ? passed + 1 : passed_by(j, passed, most);
        for (const Index stop = passed < most ? std::min(offsets[passed], mine.end) : mine.end;
             j < stop; ++j)
          visit(j, passed);
      }
    } else {
      for (Index j = mine.begin + workers.rank(); j < mine.end; j += workers.size()) {
        passed =
            starts ? passed_by(j, passed, most) : first_above(workers, offsets, {passed, most}, j);
        visit(j, passed);
      }
    }
  });
}

}  // namespace sa
