#include "array/array.hpp"
#include "ops/bags/reads.hpp"
#include "runtime/launch.hpp"

namespace sa {

void bag_gradient(Launcher& launcher, Reduction grad, const Gather& lookup, Partition partition,
                  const std::function<std::pair<void*, void*>(Index)>& make_room) {
  const Index count = partition.elements;
  if (count == 0 || partition.count == 0) {
    make_room(0);
    return;
  }
  partition = repaired(launcher, partition);
  const Reads found{
      {launcher.scratch<Index>(count)}, indices_below(launcher, partition.count, count), count};
  const Tally tally = find_reads(launcher, found, lookup, partition, kMax<Index>, true);
  const Reads reads = sort_reads(launcher, found, tally, grad);
  weigh_means(launcher, grad, {reads.rows, reads.bags, tally.count}, lookup, partition,
              kMax<Index>);
  grad.gather.is_trusted = true;
  reduce_runs(launcher, {reads.rows.data, {}, tally.count, {&grad, 1}}, [&](Index runs) {
    const auto [keys, sums] = make_room(runs);
    grad.results = sums;
    return Runs{keys};
  });
}

void spread_rows(Launcher& launcher, Reduction grad, const Reads& given, Index table_rows,
                 Index* listed_rows) {
  const Index count = given.count, size = listed_rows ? count : table_rows;
  if (size == 0) return;
  if (count == 0) return segment_reduce(launcher, {&grad, 1}, {0, size});
  const Reads reads{indices_below(launcher, table_rows, count),
                    indices_below(launcher, grad.rows, count), count};
  cap(launcher, reads.rows, given.rows, count, table_rows);
  cap(launcher, reads.bags, given.bags, count, grad.rows);
  const Indices rows = sort_reads(launcher, reads, {count, table_rows - 1}, grad).rows,
                places = listed_rows ? indices_below(launcher, count, count) : rows;
  if (listed_rows) {
    for_each(launcher, "bags.list_rows", count, [=](Index i) {
      const bool is_read = rows[i] < table_rows;
      places.set(i, is_read ? i : count);
      listed_rows[i] = is_read ? rows[i] : rows[0] < table_rows ? rows[0] : 0;
    });
  }
  if (grad.columns) scatter_sorted(launcher, {&grad, 1}, rows, count, size, places);
}

}  // namespace sa
