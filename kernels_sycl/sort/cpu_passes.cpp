// On a CPU a chunk is one tile, and one work-item takes it.
#include "group/batch.hpp"
#include "sort/passes.hpp"

namespace sa {
namespace {

template <class Bits>
struct CountDigitsAlone {
  using Image = ImageOf<Bits>;
  // Neighbouring keys count in different tables, so equal digits do not wait for each other.
  static constexpr int kTables = 4;

  Pass pass;
  KeyOrder<Image> order;

  void operator()(Solo& solo) const {
    const u32 chunk = solo.id();
    if (chunk >= pass.tiling.counts().chunks || !pass.counts()) return;
    const LongRow row = pass.tiling.row(pass.tiling.row_of_chunk(chunk));
    const Range tile = pass.tiling.tile_range(row, chunk - row.first_chunk);
    const Bits* keys = static_cast<const Bits*>(pass.counted_keys());
    u32* counts = solo.take<u32>(kTables * kDigits);
    for (int i = 0; i < kTables * kDigits; ++i) counts[i] = 0;

    const Image reference = order(keys[row.range.begin]);
    Image varying = 0;
    order.specialised([&](auto image_of) {
      Index i = tile.begin;
      for (; i + kBatch <= tile.end; i += kBatch) {
        const auto images = image_of(load_batch<Image>(keys + i));
        varying |= any_bits(images ^ reference);
        const auto digits = images >> pass.shift & pass.mask;
#pragma unroll
        for (int j = 0; j < kBatch; ++j) ++counts[j % kTables * kDigits + digits[j]];
      }
      for (; i < tile.end; ++i) {
        const Image image = image_of(Image{keys[i]});
        varying |= image ^ reference;
        ++counts[pass.digit(image)];
      }
    });

    u32 total = 0;
    for (int digit = 0; digit < kDigits; ++digit) {
      for (int table = 0; table < kTables; ++table) total += counts[table * kDigits + digit];
      pass.chunk_counts[Index{chunk} * kDigits + digit] = total;
    }
    if (pass.index == 0) pass.varying[chunk] = varying;
  }
};

// Holds back a line of elements for each digit. Writing each key straight to its place would thrash
// the cache whenever the 256 places are evenly spaced, as they are for consecutive integers.
template <class Bits, class Carried>
struct ScatterAlone {
  using Image = ImageOf<Bits>;
  static constexpr bool kCarries = kCarriedBytes<Carried> > 0;

  Pass pass;
  KeyOrder<Image> order;
  u32 line;  // elements buffered for each digit

  static std::size_t local_bytes(u32 line) {
    return local_size<Index>(kDigits) + local_size<u32>(kDigits) +
           kDigits * line * (sizeof(Bits) + kCarriedBytes<Carried>);
  }

  void operator()(Solo& solo) const {
    const u32 chunk = solo.id();
    if (chunk >= pass.tiling.counts().chunks || !pass.route.runs(pass.index)) return;
    const LongRow row = pass.tiling.row(pass.tiling.row_of_chunk(chunk));
    const Range tile = pass.tiling.tile_range(row, chunk - row.first_chunk);
    const Buffer from = pass.route.from(pass.index);
    const Buffer to = pass.route.to(pass.index);
    const Bits* keys = static_cast<const Bits*>(from.keys);
    const Index first_index = pass.absolute_indices ? 0 : row.range.begin;
    Index* next = solo.take<Index>(kDigits);
    u32* ends = solo.take<u32>(kDigits);
    Bits* held_keys = solo.take<Bits>(kDigits * line);
    Carried* held_items = solo.take<Carried>(0);
    for (int digit = 0; digit < kDigits; ++digit) {
      next[digit] = pass.chunk_starts[Index{chunk} * kDigits + digit];
      ends[digit] = digit * line;
    }

    const auto flush = [&](u32 digit, u32 count) {
      const u32 first = ends[digit] = digit * line;
      if (to.keys) copy_run(static_cast<Bits*>(to.keys) + next[digit], held_keys + first, count);
      if constexpr (kCarries) {
        with_width(to.payload_bytes, [&]<class Item>(Item) {
          copy_run(static_cast<Item*>(to.payload) + next[digit], held_items + first, count);
        });
      }
      next[digit] += count;
    };
    const auto hold = [&](Index i, u32 digit) {
      const u32 slot = ends[digit]++;
      held_keys[slot] = keys[i];
      if constexpr (kCarries) {
        held_items[slot] = from.payload ? load_bits(from.payload, from.payload_bytes, i) : i - first_index;
      }
      if (((slot + 1) & (line - 1)) == 0) [[unlikely]] flush(digit, line);
    };

    // The digits of a stretch are found first, several to an instruction.
    constexpr int kStretch = 32 * kBatch;
    for (Index first = tile.begin; first < tile.end; first += kStretch) {
      const int count = std::min<Index>(kStretch, tile.end - first);
      u32 digits[kStretch];
      int i = 0;
      for (; i + kBatch <= count; i += kBatch) {
        store_batch(digits + i, order(load_batch<Image>(keys + first + i)) >> pass.shift & pass.mask);
      }
      for (; i < count; ++i) digits[i] = pass.digit(order(Image{keys[first + i]}));
#pragma unroll 4
      for (i = 0; i < count; ++i) hold(first + i, digits[i]);
    }
    for (int digit = 0; digit < kDigits; ++digit) flush(digit, ends[digit] - digit * line);
  }

  template <class To, class From>
  static SA_INLINE void copy_run(To* to, const From* from, u32 count) {
    u32 i = 0;
    for (; i + kBatch <= count; i += kBatch) store_batch(to + i, load_batch<From>(from + i));
    for (; i < count; ++i) to[i] = from[i];
  }
};

}  // namespace

PassKernels cpu_pass_kernels(Stream& stream, Order order, int carried_bytes) {
  return with_widths(order.dtype.bytes, carried_bytes, [&]<class Bits, class Carried>(Bits, Carried) {
    using Count = CountDigitsAlone<Bits>;
    using Scatter = ScatterAlone<Bits, Carried>;
    const KeyOrder<ImageOf<Bits>> key_order(order);
    u32 line = tune("T_LINE", 64);
    while (line > 1 && Scatter::local_bytes(line) > stream.local_bytes()) line /= 2;
    return PassKernels{
        .tile = static_cast<u32>(tune("T_CTILE", kSortTuning.cpu_tile)),
        .count =
            [=, &stream](const Pass& pass) {
              stream.launch<Solo>("sort.count_alone",
                                  {pass.tiling.most.chunks, 1, local_size<u32>(Count::kTables * kDigits)},
                                  Count{pass, key_order});
            },
        .scatter =
            [=, &stream](const Pass& pass) {
              stream.launch<Solo>("sort.scatter_alone",
                                  {pass.tiling.most.chunks, 1, Scatter::local_bytes(line)},
                                  Scatter{pass, key_order, line});
            }};
  });
}

}  // namespace sa
