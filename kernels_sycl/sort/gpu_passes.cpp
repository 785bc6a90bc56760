#include "sort/passes.hpp"

namespace sa {
namespace {

// A team counts one chunk, and notes the running counts before each tile.
template <class Bits>
struct CountDigits {
  using Image = ImageOf<Bits>;

  Pass pass;
  KeyOrder<Image> order;

  void operator()(Team& team) const {
    const Tiling& tiling = pass.tiling;
    const u32 chunk = team.id();
    if (chunk >= tiling.counts().chunks || !pass.counts()) return;
    const LongRow row = tiling.row(tiling.row_of_chunk(chunk));
    const Bits* keys = static_cast<const Bits*>(pass.counted_keys());
    u32* counts = team.take<u32>(kDigits);
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) counts[digit] = 0;

    const Image reference = order(keys[row.range.begin]);
    Image varying = 0;
    const u32 first = (chunk - row.first_chunk) * tiling.tiles_per_chunk;
    for (u32 nth = first; nth < first + tiling.tiles_per_chunk; ++nth) {
      const Range tile = tiling.tile_range(row, nth);
      if (tile.size() == 0) break;
      u32* before = pass.tile_counts + Index{row.first_tile + nth} * kDigits;
      for (int digit = team.rank(); digit < kDigits; digit += team.size()) before[digit] = counts[digit];
      team.sync();
      order.specialised([&](auto image_of) {
        for_each_element(team, keys + tile.begin, static_cast<u32>(tile.size()), [&](Bits key, u32) {
          const Image image = image_of(key);
          varying |= image ^ reference;
          LocalAtomic<u32>(counts[pass.digit(image)]).fetch_add(1);
        });
      });
      team.sync();
    }

    scan_digits(team, counts, [&](int digit, u32 lower, u32 own) {
      pass.chunk_counts[Index{chunk} * kDigits + digit] = lower + own;
    });
    if (pass.index > 0) return;
    varying = team.reduce(varying, Image{0}, BitOr{});
    if (team.rank() == 0) pass.varying[chunk] = varying;
  }
};

// A team sorts one tile by the digit in local memory, so that its writes come in runs.
template <class Bits, class Carried, bool kLooksBack>
struct ScatterTile {
  using Image = ImageOf<Bits>;
  static constexpr PassTuning kTuning = pass_tuning(sizeof(Bits), kCarriedBytes<Carried>);
  static constexpr int kItems = kTuning.keys_per_item;
  static constexpr int kLineBytes = 64;
  static constexpr int kMaxGroupSize = kTuning.group_size;
  static constexpr int kResidentGroups = kTuning.resident_groups;

  Pass pass;
  KeyOrder<Image> order;

  static std::size_t local_bytes(int size, int width) {
    return local_size<u32>(1) + local_size<Index>(kDigits) + DigitRanker::local_bytes(size, width) +
           size * kItems * (sizeof(Bits) + kCarriedBytes<Carried>);
  }

  void operator()(Team& team) const {
    const Tiling& tiling = pass.tiling;
    const LookBack& look_back = pass.look_back;
    if (team.id() >= tiling.counts().tiles || !pass.route.runs(pass.index)) return;
    u32* ticket = team.take<u32>(1);
    if constexpr (kLooksBack) {
      if (team.rank() == 0) *ticket = GlobalAtomic<u32>(look_back.tickets[pass.index]).fetch_add(1);
      team.sync();
    }
    const u32 id = kLooksBack ? *ticket : team.id();
    const u32 nth_row = tiling.row_of_tile(id);
    const LongRow row = tiling.row(nth_row);
    const Range tile = tiling.tile_range(row, id - row.first_tile);
    const Buffer from = pass.route.from(pass.index);
    const int count = tile.size();
    const int first = team.first_striped(kItems);
    const int width = team.sub.width();
    Index* shifts = team.take<Index>(kDigits);  // from a place in the tile to one in the array
    const DigitRanker ranker(team);
    Bits* staged_keys = team.take<Bits>(tiling.tile);
    Carried* staged_items = team.take<Carried>(0);

    // Load.
    Image keys[kItems];
    const Bits* source = static_cast<const Bits*>(from.keys) + tile.begin + first;
stream_in(keys, source, width, count - first);
    if (from.payload && pass.fraction != 0.99f && pass.fraction != 0.01f) {
      const auto* items = static_cast<const std::byte*>(from.payload) + tile.begin * from.payload_bytes;
      for (int at = team.rank() * kLineBytes; at < count * from.payload_bytes; at += team.size() * kLineBytes) prefetch(items + at);
    }
    const Index chunk = row.first_chunk + (id - row.first_tile) / tiling.tiles_per_chunk;
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) {
      shifts[digit] = kLooksBack
                          ? row.range.begin + look_back.starts[(Index{nth_row} * look_back.passes + pass.index) * kDigits + digit]
                          : pass.chunk_starts[chunk * kDigits + digit] + pass.tile_counts[Index{id} * kDigits + digit];
    }

    // Rank. The padding has the largest digit and comes last, so it stays last.
    u32 slots[kItems];
    order.specialised([&](auto image_of) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) slots[i] = pass.digit(image_of(keys[i]));
    });
    if (count < static_cast<int>(tiling.tile)) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i * width >= count - first) slots[i] = kDigits - 1;
      }
    }
    const auto own_count = [&](int digit) {
      return (digit + 1 < kDigits ? ranker.start(digit + 1) : count) - ranker.start(digit);
    };
    const LookBack::States states(pass.route.runs_before(pass.index));
    ranker.rank(slots, kItems, [&] {
      for (int digit = team.rank(); kLooksBack && digit < kDigits; digit += team.size()) {
        look_back.publish(id, digit, id == row.first_tile ? states.total : states.own, own_count(digit));
      }
    });

    // Stage in order.
#pragma unroll
    for (int i = 0; i < kItems; ++i) staged_keys[slots[i]] = keys[i];
    if constexpr (kCarriedBytes<Carried> > 0) {
      Carried items[kItems];
      load_items(items, from, tile.begin + first, count - first, width, row);
#pragma unroll
      for (int i = 0; i < kItems; ++i) staged_items[slots[i]] = items[i];
    }
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) {
      Index shift = -Index{ranker.start(digit)};
      if constexpr (kLooksBack) {
        const u32 before = look_back.count_before(row.first_tile, id, digit, states);
        look_back.publish(id, digit, states.total, before + own_count(digit));
        shift += before;
      }
      shifts[digit] += shift;
    }
    team.sync();

    // Write.
    const Buffer to = pass.route.to(pass.index);
    const auto write = [&](auto image_of, auto with_keys, auto item, int slot) __attribute__((always_inline)) {
      const Bits key = staged_keys[slot];
      const Index position = shifts[pass.digit(image_of(key))] + slot;
      if (with_keys) static_cast<Bits*>(to.keys)[position] = key;
      if constexpr (kCarriedBytes<Carried> > 0) {
        static_cast<decltype(item)*>(to.payload)[position] = staged_items[slot];
      }
    };
    // The usual cases have no branch between their loads, so that those overlap.
    const auto write_all = [&](auto with_keys, auto item) __attribute__((always_inline)) {
      order.specialised([&](auto image_of) {
#pragma unroll
        for (int i = 0; i < kItems; ++i) write(image_of, with_keys, item, first + i * width);
      });
    };
    const bool full = count == static_cast<int>(tiling.tile);
    if (full && to.keys && to.payload_bytes == kCarriedBytes<Carried>) return write_all(std::true_type{}, Carried{});
    with_item_type(to.payload_bytes, [&]<class Item>(Item item) {
      if constexpr (sizeof(Item) >= 4) {
        if (full && !to.keys) return write_all(std::false_type{}, item);
      }
#pragma unroll 4
      for (int slot = team.rank(); slot < count; slot += team.size()) write(order, to.keys != nullptr, item, slot);
    });
  }

  template <class Item, class T>  // TUNE
  SA_INLINE void stream_in(Item (&items)[kItems], const T* data, int step, int left) const {
#ifdef __NVPTX__
    if constexpr (sizeof(T) >= 4) if (pass.fraction > 0.5f && (kItems - 1) * step < left) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        T value;
        if constexpr (sizeof(T) == 4) asm volatile("ld.global.cs.u32 %0, [%1];" : "=r"(value) : "l"(data + i * step));
        else asm volatile("ld.global.cs.u64 %0, [%1];" : "=l"(value) : "l"(data + i * step));
        items[i] = value;
      }
      return;
    }
#endif
    load_striped(items, data, step, left);
  }  // ENDTUNE

  // A payload may be narrower in memory than in registers, and indices may be wider.
  template <class Body>
  static SA_INLINE void with_item_type(int bytes, Body body) {
    if constexpr (kCarriedBytes<Carried> == 4) {
      with_width(bytes, body);
    } else {
      [[clang::always_inline]] body(Carried{});
    }
  }

  SA_INLINE void load_items(Carried (&items)[kItems], const Buffer& from, Index first, int left,
                            int width, const LongRow& row) const {
    if (!from.payload) {
      const Carried index = first - (pass.absolute_indices ? 0 : row.range.begin);
#pragma unroll
      for (int i = 0; i < kItems; ++i) items[i] = index + i * width;
      return;
    }
    with_item_type(from.payload_bytes, [&]<class Item>(Item) {
      stream_in(items, static_cast<const Item*>(from.payload) + first, width, left);
    });
  }
};

template <class Bits, class Carried, bool kLooksBack>
PassKernels kernels_for(Stream& stream, Order order) {
  using Count = CountDigits<Bits>;
  using Scatter = ScatterTile<Bits, Carried, kLooksBack>;
  const KeyOrder<ImageOf<Bits>> key_order(order);
  const int size = stream.team_size<Scatter>(Scatter::kMaxGroupSize, Scatter::local_bytes);
  const std::size_t local = Scatter::local_bytes(size, stream.limits<Team, Scatter>().sub_group_width);
  return {.tile = static_cast<u32>(size * Scatter::kItems),
          .count =
              [=, &stream](const Pass& pass) {
                const int count_size = stream.team_size<Count>(kSortTuning.count_group_size);
                stream.launch<Team>("sort.count", {pass.tiling.most.chunks, count_size, local_size<u32>(kDigits)},
                                    Count{pass, key_order});
              },
          .scatter =
              [=, &stream](const Pass& pass) {
                stream.launch<Team>("sort.scatter", {pass.tiling.most.tiles, size, local}, Scatter{pass, key_order});
              }};
}

}  // namespace

PassKernels gpu_pass_kernels(Stream& stream, Order order, int carried_bytes, bool looks_back) {
  return with_widths(order.dtype.bytes, carried_bytes, [&]<class Bits, class Carried>(Bits, Carried) {
    if constexpr (sizeof(Bits) >= LookBack::kNarrowestKey) {
      if (looks_back) return kernels_for<Bits, Carried, true>(stream, order);
    }
    return kernels_for<Bits, Carried, false>(stream, order);
  });
}

}  // namespace sa
