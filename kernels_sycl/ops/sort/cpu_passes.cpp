// On a CPU a chunk is one tile, and one work-item takes it.
#include "group/batch.hpp"
#include "ops/sort/passes.hpp"

namespace sa {
namespace {

// Calls `body(digits_of)`, which takes the lanes of images.
template <class Image, class Body>
SA_INLINE void with_digits(const Pass& pass, Body body) {
  if (!pass.buckets) {
    [[clang::always_inline]] return body([shift = pass.shift, mask = pass.mask](auto images) {
      return convert_lanes<u32>(images >> shift) & mask;
    });
  }
  const Buckets& buckets = *pass.buckets;
  if (buckets.is_direct) {
    [[clang::always_inline]] return body([low = Image(buckets.low)]<class Images>(Images images) {
      return convert_lanes<u32>(images < low ? Images(0)
                                             : smaller(images - low, Images(kDigits - 1)));
    });
  }
  [[clang::always_inline]] body([low = Image(buckets.low), shift = buckets.shift,
                                 last = buckets.last,
                                 table = buckets.table]<class Images>(Images images) {
    const Images entries =
        images < low ? Images(0) : smaller((images - low) >> shift, Images(last));
    return map_lanes(entries, [=](Image entry) -> u32 { return table[entry]; });
  });
}

template <class Bits>
struct CountDigitsAlone {
  using Image = ImageOf<Bits>;
  // Neighbouring keys count in different tables, so equal digits do not wait for each other.
  static constexpr int kTables = 4;

  Pass pass;
  KeyOrder<Image> order;

  using Counts = Histogram<u32, kTables>;
  static SA_INLINE Counts lay_out(LocalMemory& memory) { return Counts(memory); }

  void operator()(const Solo& solo, Counts counts) const {
    const u32 chunk = solo.id();
    if (chunk >= pass.tiling.counts().chunks || !pass.counts()) return;
    const LongRow row = pass.tiling.row(pass.tiling.row_of_chunk(chunk));
    const Range tile = pass.tiling.tile_range(row, chunk - row.first_chunk);
    if (!pass.plans() && pass.stays(row)) return;
    const Bits* keys = static_cast<const Bits*>(pass.counted_keys());
    counts.clear(solo);

    const Image reference = order(keys[row.range.begin]);
    Image varying = 0;
    const KeyOrder<Image> image_of = order;
    // For such buckets, what counts is whether a key differs from its bucket's.
    const u64* expected = pass.buckets && pass.buckets->look_pure ? pass.buckets->images : nullptr;
    u64 strays = 0;
    u8* const noted = pass.digits;
    with_digits<Image>(pass, [&](auto digits_of) {
      Index i = tile.begin;
      Batch<Image> differing = 0;
      for (; i + kBatch <= tile.end; i += kBatch) {
        const auto images = image_of(load_batch<Image>(keys + i));
        differing |= images ^ reference;
        const auto digits = digits_of(images);
        if (noted) store_lanes(noted + i, digits);
#pragma unroll
        for (int j = 0; j < kBatch; ++j) counts.add(solo, digits[j], j % kTables);
        if (!expected) continue;
#pragma unroll
        for (int j = 0; j < kBatch; ++j) strays |= expected[digits[j]] ^ images[j];
      }
      varying = any_bits(differing);
      for (; i < tile.end; ++i) {
        const Image image = image_of(Image{keys[i]});
        varying |= image ^ reference;
        counts.add(solo, digits_of(image));
        if (noted) noted[i] = digits_of(image);
        if (expected) strays |= expected[digits_of(image)] ^ image;
      }
    });

    u32 total = 0;
    for (int digit = 0; digit < kDigits; ++digit) {
      for (int table = 0; table < kTables; ++table) total += counts.table(table)[digit];
      pass.chunk_counts[Index{chunk} * kDigits + digit] = total;
    }
    if (pass.index == 0) pass.varying[chunk] = !expected ? varying : strays ? kMax<u64> : 0;
  }
};

// Sorts a tile by its digit within the cache, and copies each digit's run out. Writing each key
// straight to its place would thrash the cache whenever the 256 places are evenly spaced, as they
// are for consecutive integers.
template <class Bits, class Carried>
struct ScatterAlone {
  using Image = ImageOf<Bits>;
  static constexpr bool kCarries = kCarriedBytes<Carried> > 0;
  static constexpr int kStretch = 32 * kBatch;

  Pass pass;
  KeyOrder<Image> order;

  // A gap after each run, of 1/16 of an average one, keeps the runs here from being evenly spaced.
  static constexpr u32 gap(u32 tile) { return tile / kDigits / 16 + 1; }
  static constexpr u32 slots(u32 tile) { return tile + kDigits * gap(tile); }

  struct Local {
    u32* next;    // slot, for each digit
    u32* places;  // of a stretch
    Bits* keys;
    Carried* items;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory, u32 tile) {
    return {memory.take<u32>(kDigits), memory.take<u32>(kStretch), memory.take<Bits>(slots(tile)),
            memory.take<Carried>(kCarries ? slots(tile) : 0)};
  }
  SA_INLINE Local lay_out(LocalMemory& memory) const { return lay_out(memory, pass.tiling.tile); }

  void operator()(const Solo& solo, Local local) const {
    const u32 chunk = solo.id();
    if (chunk >= pass.tiling.counts().chunks || !pass.route.runs(pass.index)) return;
    const LongRow row = pass.tiling.row(pass.tiling.row_of_chunk(chunk));
    const Range tile = pass.tiling.tile_range(row, chunk - row.first_chunk);
    if (pass.stays(row)) return;
    const Buffer from = pass.route.from(pass.index);
    Buffer to = pass.route.to(pass.index);
    if (pass.buckets && !pass.buckets->wants_keys) to.keys = nullptr;
    const auto [next, places, held_keys, held_items] = local;
    const u32* up_to = pass.chunk_counts + Index{chunk} * kDigits;
    const auto start = [&](int digit) {
      return digit ? up_to[digit - 1] + digit * gap(pass.tiling.tile) : 0;
    };
    for (int digit = 0; digit < kDigits; ++digit) next[digit] = start(digit);
    const int lowest = first_where(0, kDigits - 1, [&](int digit) { return up_to[digit] > 0; });
    const bool has_one_digit = up_to[lowest] == tile.size();

    // Digits, slots and stores each get a loop, so that no load waits for a store's address.
    for (Index first = tile.begin; first < tile.end; first += kStretch) {
      const int count = std::min<Index>(kStretch, tile.end - first);
      const Bits* keys = static_cast<const Bits*>(from.keys) + first;
      if (has_one_digit) {  // whose keys would all wait for one counter
        const u32 slot = std::exchange(next[lowest], next[lowest] + count);
        for (int i = 0; i < count; i += kBatch) store_lanes(places + i, lane_numbers() + slot + i);
      } else if (const u8* noted = pass.digits) {
        in_batches(
            count, [&](int i) { return noted[first + i]; },
            [&](int i, u32 digit) { places[i] = next[digit]++; });
      } else {
        with_digits<Image>(pass, [&, image_of = order](auto digits_of) {
          int done = 0;
          for (; done + kBatch <= count; done += kBatch)
            store_lanes(places + done, digits_of(image_of(load_batch<Image>(keys + done))));
          for (; done < count; ++done) places[done] = digits_of(image_of(keys[done]));
        });
        in_batches(
            count, [&](int i) { return places[i]; },
            [&](int i, u32 digit) { places[i] = next[digit]++; });
      }
      if (to.keys) scatter(held_keys, places, count, [&](int i) { return keys[i]; });
      if constexpr (kCarries) {
        const Index index = first - (pass.absolute_indices ? 0 : row.range.begin);
        if (!from.payload) {
          scatter(held_items, places, count, [&](int i) { return index + i; });
          continue;
        }
        with_width(from.payload_bytes, [&]<class Item>(Item) {
          scatter(held_items, places, count,
                  [&](int i) { return static_cast<const Item*>(from.payload)[first + i]; });
        });
      }
    }

    for (int digit = 0; digit < kDigits; ++digit) {
      const Index position = pass.chunk_starts[Index{chunk} * kDigits + digit];
      const u32 first = start(digit), count = next[digit] - first;
      if (to.keys) copy_run(static_cast<Bits*>(to.keys) + position, held_keys + first, count);
      if constexpr (kCarries) {
        with_width(to.payload_bytes, [&]<class Item>(Item) {
          copy_run(static_cast<Item*>(to.payload) + position, held_items + first, count);
        });
      }
    }
  }

  template <class T, class Read>
  static SA_INLINE void scatter(T* to, const u32* places, int count, Read read) {
    in_batches(
        count, [&](int i) { return std::pair<u32, T>(places[i], read(i)); },
        [&](int, std::pair<u32, T> item) { to[item.first] = item.second; });
  }

  template <class To, class From>
  static SA_INLINE void copy_run(To* to, const From* from, u32 count) {
    u32 i = 0;
    for (; i + kBatch <= count; i += kBatch) store_lanes(to + i, load_batch<From>(from + i));
    for (; i < count; ++i) to[i] = from[i];
  }
};

}  // namespace

void choose_buckets(Launcher& launcher, const SortRequest& request, int count, Buckets* buckets) {
  constexpr u32 kSamplesEach = 64;
  const u32 samples = count * kSamplesEach;
  const u32 entries = std::min<u32>(std::bit_ceil(8 * samples), sizeof(buckets->table));
  const KeyOrder<u64> order(request.order);
  const void* keys = request.keys;
  const int bytes = request.order.dtype.bytes;
  const u32 stride = request.rows.length / samples;
  launch<Solo>(launcher, "sort.choose_buckets", {1, 1}, [=](const Solo&) {
    const auto for_each_sample = [&](auto visit) {
      for (u32 i = 0; i < samples; ++i)
        visit(order(
            load_bits(keys, bytes, i * stride + (u64{(i + 1) * 0x9e3779b9u} * stride >> 32))));
    };
    u64 low = kMax<u64>, high = 0;
    for_each_sample([&](u64 image) { low = std::min(low, image), high = std::max(high, image); });
    u8* table = buckets->table;
    buckets->look_pure = false;
    if ((buckets->is_direct = (low ^ high) < kDigits)) {  // a bucket for each lowest digit
      buckets->low = low - low % kDigits;
      return;
    }
    const int shift = std::max<int>(64 - sycl::clz(high - low) - sycl::ctz(entries), 0);
    // The table first counts the samples. An entry with very many gets a bucket to itself anyway.
    for (u32 i = 0; i < entries; i += kBatch) store_lanes(table + i, Batch<u8>(0));
    for_each_sample([&](u64 image) {
      u8& seen = table[(image - low) >> shift];
      seen += seen < kMax<u8>;
    });
    for (u32 i = 0, before = 0; i < entries; ++i)
      before += std::exchange(table[i], std::min<u32>(before / kSamplesEach, count - 1));
    buckets->low = low;
    buckets->shift = shift;
    buckets->last = entries - 1;
    const auto own = [&](u64 image) -> u64& {
      return buckets->images[table[(image - low) >> shift]];
    };
    u64 strays = 0;
    for (u64& image : buckets->images) image = 0;
    for_each_sample([&](u64 image) { own(image) = image; });
    for_each_sample([&](u64 image) { strays |= own(image) ^ image; });
    buckets->look_pure = strays == 0;
  });
}

void list_buckets(Launcher& launcher, const Pass& pass, int count, Index* offsets,
                  bool wants_keys) {
  launch<Solo>(launcher, "sort.list_buckets", {1, 1}, [=](const Solo&) {
    u64 varying = 0;
    for (u32 chunk = 0; chunk < pass.tiling.most.chunks; ++chunk) varying |= pass.varying[chunk];
    const bool are_sorted = varying < kDigits;
    pass.buckets->wants_keys = wants_keys || !are_sorted;
    // Where the first chunk's keys go is where the buckets begin.
    for (int i = 0; i < count; ++i) offsets[i] = are_sorted ? 0 : pass.chunk_starts[i];
    offsets[count] = are_sorted ? 0 : pass.tiling.length;
  });
}

PassKernels cpu_pass_kernels(Launcher& launcher, Order order, int carried_bytes) {
  return with_widths(
      order.dtype.bytes, carried_bytes, [&]<class Bits, class Carried>(Bits, Carried) {
        using Count = CountDigitsAlone<Bits>;
        using Scatter = ScatterAlone<Bits, Carried>;
        const KeyOrder<ImageOf<Bits>> key_order(order);
        u32 tile = kCpuSortTile;
        const auto lay_out = [&](LocalMemory& memory) { Scatter::lay_out(memory, tile); };
        while (bytes_taken(lay_out) > free_local_bytes(launcher)) tile /= 2;
        return PassKernels{.tile = tile,
                           .count =
                               [=, &launcher](const Pass& pass) {
                                 launch<Solo>(launcher, "sort.count_alone",
                                              {pass.tiling.most.chunks, 1}, Count{pass, key_order});
                               },
                           .scatter =
                               [=, &launcher](const Pass& pass) {
                                 launch<Solo>(launcher, "sort.scatter_alone",
                                              {pass.tiling.most.chunks, 1},
                                              Scatter{pass, key_order});
                               }};
      });
}

}  // namespace sa
