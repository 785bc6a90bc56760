#include "array/row_lists.hpp"

#include "array/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {

std::array<RowList, kRowClasses> list_rows(Launcher& launcher, const Rows& rows,
                                           std::array<Index, kRowClasses> floors) {
  std::array<RowList, kRowClasses> lists;
  if (rows.longest <= floors[0]) return lists;
  std::array<Index*, kRowClasses> members{};
  u64* counts = launcher.zeros<u64>(kRowClasses);
  for (int c = 0; c < kRowClasses; ++c) {
    if (rows.longest <= floors[c] || (c + 1 < kRowClasses && floors[c] == floors[c + 1])) continue;
    const Index most = std::min(rows.count, rows.elements() / (floors[c] + 1));
    members[c] = launcher.scratch<Index>(most);
    lists[c] = {most, members[c], counts + c};
  }

  const auto tuning = launcher.tuning<ArrayTuning>();
  const Index block = tuning.listed_block;
  // Some devices lack 64-bit atomics, and a count's low half is nearly always enough.
  const auto list = [&]<class Count>(Count) {
    launch_either(
        launcher, "list_rows", ceil_div(rows.count, block), tuning.group_size, [=](auto& group) {
          const Range mine = block_of(group.id(), block, rows.count);
          const auto for_each_listed = [&](auto visit) {
            for (Index row = mine.begin + group.rank(); row < mine.end; row += group.size()) {
              const Index length = rows.range(row).size();
              int c = -1;
#pragma unroll
              for (const Index floor : floors) c += length > floor;
              if (c >= 0) visit(row, c);
            }
          };
          // One scan counts all classes, in 16 bits each, and one atomic per class reserves their
          // places.
          u64 tally = 0;
          for_each_listed([&](Index, int c) { tally += u64{1} << 16 * c; });
          const Scanned<u64> scanned = group.scan(tally, u64{0}, Plus{});
          Index* next[kRowClasses] = {};
#pragma unroll
          for (int c = 0; c < kRowClasses; ++c) {
            const u64 total = scanned.total >> 16 * c & 0xffff;
            if (total == 0) continue;
            const u64 first =
                group.rank() == 0
                    ? GlobalAtomic<Count>(*reinterpret_cast<Count*>(counts + c)).fetch_add(total)
                    : 0;
            next[c] = members[c] + group.reduce(first, u64{0}, Plus{}) +
                      (scanned.before >> 16 * c & 0xffff);
          }
          for_each_listed([&](Index row, int c) { *next[c]++ = row; });
        });
  };
  rows.count <= kMax<u32> ? list(u32{}) : list(u64{});
  return lists;
}

}  // namespace sa
