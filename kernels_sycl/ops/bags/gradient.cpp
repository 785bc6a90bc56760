// The gradient of a lookup is a lookup the other way round: the indices are sorted, and each row's
// run of them pools the gradients of their bags.
#include "array/array.hpp"
#include "array/tuning.hpp"
#include "ops/bags/bags.hpp"
#include "ops/sort/sort.hpp"
#include "reducer/segments.hpp"
#include "reducer/source.hpp"

namespace sa {
namespace {

struct Reads {
  Index count = 0;
  Index greatest_row = 0;

  SA_INLINE Reads operator+(Reads other) const {
    return {count + other.count, std::max(greatest_row, other.greatest_row)};
  }
};

// Writes each position's row of the stacked tables, or -1, and its bag. Waits.
Reads list_reads(Launcher& launcher, const Source& source, const Segments& segments, Index* rows,
                 Indices bags) {
  constexpr int kStretch = 8;
  const int size = launcher.tuning<ArrayTuning>().group_size;
  const Index stretches = ceil_div<Index>(segments.elements, kStretch);
  const Index groups = std::min(ceil_div<Index>(stretches, size), OffsetChunks::kMost);
  Reads* reads = launcher.scratch<Reads>(groups);
  launch_either(launcher, "bags.list_reads", groups, size, [=](auto& group) {
    const Range mine = block_of(group.id(), ceil_div(stretches, groups), stretches);
    RowFinder finder(source, mine.begin * kStretch);
    Reads own;
    Index bag = -1, end = segments.offset(0);
    for (Index nth = mine.begin + group.rank(); nth < mine.end; nth += group.size()) {
      const Range stretch = block_of(nth, kStretch, segments.elements);
      for (Index i = stretch.begin; i < stretch.end; ++i) {
        if (i >= end) {
          const bool is_next = bag + 1 < segments.count && segments.offset(bag + 2) > i;
          bag = is_next ? bag + 1 : segments.ending_after(i, {bag + 1, segments.count});
          end = bag < segments.count ? segments.offset(bag + 1) : kMax<Index>;
        }
        Index row[1];
        const bool is_read = finder.find(row, i, 1) && bag >= 0 && bag < segments.count;
        rows[i] = is_read ? row[0] : -1;
        bags.set(i, bag);
        if (is_read) own = own + Reads{1, row[0]};
      }
    }
    own = group.reduce(own, {}, Plus{});
    if (group.rank() == 0) reads[group.id()] = own;
  });
  Reads all;
  for (const Reads& each : launcher.download(reads, groups)) all = all + each;
  return all;
}

template <class Real>
RealPerRow shares_of(Launcher& launcher, const Index* sizes, Indices bags, Index count) {
  Real* shares = launcher.scratch<Real>(count);
  for_each(launcher, "bags.shares", count,
           [=](Index i) { shares[i] = 1 / static_cast<Real>(sizes[bags[i]]); });
  return {0, shares, {Kind::kFloat, sizeof(Real)}};
}

}  // namespace

void bag_gradient(Launcher& launcher, Reduction grad, const Gather& lookup, Partition partition,
                  const std::function<std::pair<void*, void*>(Index)>& make_room) {
  const Index count = partition.elements;
  if (count == 0 || partition.count == 0) {
    make_room(0);
    return;
  }
  partition = repaired(launcher, partition);
  Reduction sizes{.values = nullptr,
                  .dtype = {},
                  .rows = kMax<Index>,
                  .columns = 1,
                  .op = Operator::kCount,
                  .result_dtype = {},
                  .gather = lookup};
  Segments segments{};
  segments.elements = count;
  segments.count = partition.count;
  segments.offsets = partition.offsets;
  Source source{};
  source.indices = lookup.indices;
  source.rows = sizes.rows;
  if ((source.table_count = lookup.tables.count))
    source.tables = list_tables(launcher, segments, sizes);

  const auto indices_below = [&](Index limit) {
    const bool wide = limit > kMax<std::int32_t>;
    return Indices{launcher.scratch<std::byte>(count * (wide ? 8 : 4)), wide};
  };
  Index* rows = launcher.scratch<Index>(count);
  Indices bags = indices_below(partition.count);
  const Reads reads = list_reads(launcher, source, segments, rows, bags);

  // With bits to spare, -1 comes last. Weights must follow their bags, by their positions.
  const Indices moved = grad.weights.data ? indices_below(count) : bags;
  {
    const Launcher::Phase phase(launcher);
    const Payload payload{grad.weights.data ? nullptr : bags.data, moved.data, moved.bytes()};
    prepare_sort(launcher, whole_sort(rows, rows, {Kind::kUnsigned, 8}, count, payload,
                                      std::bit_width<u64>(reads.greatest_row + u64{1})))();
  }
  if (grad.weights.data) {
    const Indices unsorted = std::exchange(bags, indices_below(partition.count));
    const int bytes = grad.weights.dtype.bytes;
    void* weights = launcher.scratch<std::byte>(reads.count * bytes);
    gather(launcher, bags.data, unsorted.data, moved, reads.count, bags.bytes());
    gather(launcher, weights, std::exchange(grad.weights.data, weights), moved, reads.count, bytes);
  }
  if (std::exchange(grad.op, Operator::kSum) == Operator::kMean) {
    Index* of_bags = launcher.scratch<Index>(partition.count);
    sizes.results = of_bags;
    segment_reduce(launcher, {&sizes, 1}, partition);
    grad.weights = (grad.dtype.bytes == 8 ? shares_of<double>
                                          : shares_of<float>)(launcher, of_bags, bags, reads.count);
  }

  grad.gather = {.indices = bags, .is_trusted = true};
  reduce_runs(launcher, {rows, {}, reads.count, {&grad, 1}}, [&](Index runs) {
    const auto [keys, sums] = make_room(runs);
    grad.results = sums;
    return Runs{keys};
  });
}

}  // namespace sa
