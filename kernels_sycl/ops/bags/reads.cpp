#include "ops/bags/reads.hpp"

#include "array/array.hpp"
#include "array/tuning.hpp"
#include "ops/sort/sort.hpp"
#include "reducer/segments.hpp"
#include "reducer/source.hpp"

namespace sa {
namespace {

Reduction counting(const Gather& lookup, Index table_rows) {
  return {.values = nullptr,
          .dtype = {},
          .rows = table_rows,
          .columns = 1,
          .op = Operator::kCount,
          .result_dtype = {},
          .gather = lookup};
}

template <class Real>
RealPerRow shares_of(Launcher& launcher, const Index* sizes, Indices bags, Index count, Index batch,
                     Index tables) {
  Real* shares = launcher.scratch<Real>(count);
  for_each(launcher, "bags.shares", count, [=](Index i) {
    const Index bag = batch ? bags[i] % tables * batch + bags[i] / tables : bags[i];
    shares[i] = 1 / static_cast<Real>(sizes[bag]);
  });
  return {0, shares, {Kind::kFloat, sizeof(Real)}};
}

}  // namespace

Indices indices_below(Launcher& launcher, Index limit, Index count) {
  const bool wide = limit >= kMax<std::int32_t>;
  return {launcher.scratch<std::byte>(count * (wide ? 8 : 4)), wide};
}

Tally find_reads(Launcher& launcher, const Reads& to, const Gather& lookup,
                 const Partition& partition, Index table_rows, bool tallies) {
  Segments segments{};
  segments.elements = to.count;
  segments.count = partition.count;
  segments.offsets = partition.offsets;
  Source source{};
  source.indices = lookup.indices;
  source.rows = table_rows;
  if ((source.table_count = lookup.tables.count))
    source.tables = list_tables(launcher, segments, counting(lookup, table_rows));

  // A GPU's item has to search for its first bag anyway.
  const int stretch_size = launcher.gpu_kernels() && to.count < 1 << 18 ? 1 : 8;
  const int size = launcher.tuning<ArrayTuning>().group_size;
  const Index stretches = ceil_div<Index>(to.count, stretch_size);
  const Index groups = std::min(ceil_div<Index>(stretches, size), OffsetChunks::kMost);
  Tally* parts = launcher.scratch<Tally>(groups);
  launch_either(launcher, "bags.list_reads", groups, size, [=](auto& group) {
    const Range mine = block_of(group.id(), ceil_div(stretches, groups), stretches);
    RowFinder finder(source, mine.begin * stretch_size);
    Tally own;
    Index bag = -1, number = 0, end = segments.offset(0);
    for (Index nth = mine.begin + group.rank(); nth < mine.end; nth += group.size()) {
      const Range stretch = block_of(nth, stretch_size, segments.elements);
      for (Index i = stretch.begin; i < stretch.end; ++i) {
        if (i >= end) {
          const bool is_next = bag + 1 < segments.count && segments.offset(bag + 2) > i;
          bag = is_next ? bag + 1 : segments.ending_after(i, {bag + 1, segments.count});
          end = bag < segments.count ? segments.offset(bag + 1) : kMax<Index>;
          number = to.batch ? bag % to.batch * source.table_count + bag / to.batch : bag;
        }
        Index row[1];
        const bool is_read = finder.find(row, i, 1) && bag >= 0 && bag < segments.count;
        to.rows.set(i, is_read ? row[0] : -1);
        to.bags.set(i, is_read ? number : 0);
        if (is_read) own = own + Tally{1, row[0]};
      }
    }
    own = group.reduce(own, {}, Plus{});
    if (group.rank() == 0) parts[group.id()] = own;
  });
  if (!tallies) return {to.count, table_rows - 1};
  Tally all;
  for (const Tally& each : launcher.download(parts, groups)) all = all + each;
  return all;
}

void list_reads(Launcher& launcher, const Reads& to, const Gather& lookup, Partition partition,
                Index table_rows) {
  if (to.count) find_reads(launcher, to, lookup, repaired(launcher, partition), table_rows, false);
}

Reads sort_reads(Launcher& launcher, const Reads& reads, Tally tally, Reduction& grad) {
  const Index count = reads.count;
  Reads sorted = reads;
  for (Indices* each : {&sorted.rows, &sorted.bags})
    each->data = launcher.scratch<std::byte>(count * each->bytes());
  // With bits to spare, -1 comes last. Weights must follow their bags, by their positions.
  const Indices moved = grad.weights.data ? indices_below(launcher, count, count) : sorted.bags;
  {
    const Launcher::Phase phase(launcher);
    const DType dtype{Kind::kUnsigned, static_cast<u8>(reads.rows.bytes())};
    const Payload payload{grad.weights.data ? nullptr : reads.bags.data, moved.data, moved.bytes()};
    prepare_sort(launcher, whole_sort(reads.rows.data, sorted.rows.data, dtype, count, payload,
                                      std::bit_width<u64>(tally.greatest_row + u64{1})))();
  }
  grad.gather = {.indices = sorted.bags};
  if (!grad.weights.data) return sorted;
  const Index bytes = grad.weights.dtype.bytes * grad.weight_columns;
  void* weights = launcher.scratch<std::byte>(tally.count * bytes);
  gather(launcher, sorted.bags.data, reads.bags.data, moved, tally.count, reads.bags.bytes());
  gather(launcher, weights, std::exchange(grad.weights.data, weights), moved, tally.count, bytes);
  return sorted;
}

void weigh_means(Launcher& launcher, Reduction& grad, const Reads& reads, const Gather& lookup,
                 const Partition& partition, Index table_rows) {
  if (std::exchange(grad.op, Operator::kSum) != Operator::kMean) return;
  Reduction sizes = counting(lookup, table_rows);
  Index* of_bags = launcher.scratch<Index>(partition.count);
  sizes.results = of_bags;
  segment_reduce(launcher, {&sizes, 1}, partition);
  grad.weights =
      (grad.dtype.bytes == 8 ? shares_of<double>
                             : shares_of<float>)(launcher, of_bags, grad.gather.indices,
                                                 reads.count, reads.batch, lookup.tables.count);
}

}  // namespace sa
