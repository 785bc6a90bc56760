// Rows that run down the columns of an array are read once, where they lie, for the best key of
// each block. A row's winners are all in its k best blocks, so only those are copied together.
#include "group/batch.hpp"
#include "ops/top_k/job.hpp"

namespace sa {
namespace {

// Writes the least image of each block, as [row][block].
template <class Bits>
struct BestOfBlocks {
  using Image = ImageOf<Bits>;
  static constexpr Index kStrip = 256;  // columns that one group takes

  const Bits* keys;
  KeyOrder<Image> order;
  Index length;
  Index step;
  Index block;
  Bits* bests;

  Index groups(Index rows) const { return rows / step * (length / block) * ceil_div(step, kStrip); }

  template <class Group>
  void operator()(const Group& group) const {
    const Index strips = ceil_div(step, kStrip), blocks = length / block;
    const Index nth = group.id() / strips % blocks, slab = group.id() / strips / blocks;
    const Range columns = block_of(group.id() % strips, kStrip, step);
    const Bits* first = keys + (slab * length + nth * block) * step + columns.begin;
    Bits* found = bests + (slab * step + columns.begin) * blocks + nth;
    Index column = group.rank();
    if constexpr (std::is_same_v<Group, Solo>) {
      Image least[kStrip];
      column = columns.size() / kBatch * kBatch;
      for (Index c = 0; c < column; ++c) least[c] = kMax<Image>;
      for (Index i = 0; i < block; ++i) {
        for (Index c = 0; c < column; c += kBatch) {
          store_lanes(least + c, smaller(load_batch<Image>(least + c),
                                         order(load_batch<Image>(first + i * step + c))));
        }
      }
      for (Index c = 0; c < column; ++c) found[c * blocks] = least[c];
    }
    for (; column < columns.size(); column += group.size()) {
      Image least = kMax<Image>;
#pragma unroll 8
      for (Index i = 0; i < block; ++i) least = std::min(least, order(first[i * step + column]));
      found[column * blocks] = least;
    }
  }
};

// The columns of a row that are copied together: its winning blocks, then what no block covers.
struct Gathered {
  const Index* winning;  // [row][k], ascending
  Index k;
  Index block;
  Index covered;

  SA_INLINE Index column(Index row, Index position) const {
    const Index nth = position / block;
    return (nth < k ? winning[row * k + nth] * block : covered) + position - nth * block;
  }
};

}  // namespace

bool takes_step(Index length, Index k) {
  return k > 0 && length <= kMax<std::int32_t> && k <= length / (kMostGathered * kShortestBlock);
}

void select_down_columns(Launcher& launcher, const TopKRequest& request, u32* overflowed) {
  const Index rows = request.rows.count, length = request.rows.length, k = request.k;
  const Index step = request.step;
  const int bytes = request.order.dtype.bytes;
  const Index block = std::max<Index>(__builtin_sqrt(length / k / kCostOfGather), kShortestBlock);
  const Index blocks = length / block, kept = k * block + length % block;
  std::byte* bests = launcher.scratch<std::byte>(rows * blocks * bytes);
  std::byte* copied = launcher.scratch<std::byte>(rows * kept * bytes);
  Index* winning = launcher.scratch<Index>(rows * k);
  const Gathered gathered{winning, k, block, blocks * block};

  with_width(bytes, [&]<class Bits>(Bits) {
    const BestOfBlocks<Bits> kernel{static_cast<const Bits*>(request.keys),
                                    KeyOrder<ImageOf<Bits>>(request.order),
                                    length,
                                    step,
                                    block,
                                    reinterpret_cast<Bits*>(bests)};
    launch_workers(launcher, "top_k.best_of_blocks", kernel.groups(rows), kernel);
  });
  top_k(launcher, {.keys = bests,
                   .rows = Rows::uniform(rows, blocks),
                   .order = {.dtype = {Kind::kUnsigned, static_cast<u8>(bytes)}},
                   .k = k,
                   .arrangement = Arrangement::kByIndex,
                   .indices = {winning}});
  const void* keys = request.keys;
  for_each(launcher, "top_k.gather_blocks", rows * k + rows, [=](Index i) {
    const Index row = i / (k + 1), slab = row / step;
    const Range positions = block_of(i - row * (k + 1), block, kept);
    const Index first =
        (slab * length + gathered.column(row, positions.begin)) * step + row - slab * step;
    with_width(bytes, [&]<class Bits>(Bits) {
      Bits* to = reinterpret_cast<Bits*>(copied) + row * kept + positions.begin;
      in_batches(
          positions.size(), [&](int j) { return static_cast<const Bits*>(keys)[first + j * step]; },
          [&](int j, Bits key) { to[j] = key; });
    });
  });

  // The results first hold positions among the copied keys, which are no greater than the columns.
  top_k(launcher, {.keys = copied,
                   .rows = Rows::uniform(rows, kept),
                   .order = request.order,
                   .k = k,
                   .arrangement = request.arrangement,
                   .values = request.values,
                   .indices = request.indices});
  const Indices indices = request.indices;
  const PerRow offsets = request.index_offset;
  for_each(launcher, "top_k.to_columns", rows * k, [=](Index i) {
    const Index row = i / k;
    RowWriter{nullptr, indices, overflowed, i, offsets.exact(row)}.write(
        0, u8{}, gathered.column(row, indices[i]));
  });
}

}  // namespace sa
