#include "ops/sort/passes.hpp"

namespace sa {
namespace {

// A team counts one chunk, and notes the running counts before each tile.
template <class Bits>
struct CountDigits {
  using Image = ImageOf<Bits>;

  Pass pass;
  KeyOrder<Image> order;

  static SA_INLINE Histogram<> lay_out(LocalMemory& memory) { return Histogram<>(memory); }

  void operator()(const Team& team, Histogram<> counts) const {
    const Tiling& tiling = pass.tiling;
    const u32 chunk = team.id();
    if (chunk >= tiling.counts().chunks || !pass.counts()) return;
    const LongRow row = tiling.row(tiling.row_of_chunk(chunk));
    const Bits* keys = static_cast<const Bits*>(pass.counted_keys());
    counts.clear(team);

    const Image reference = order(keys[row.range.begin]);
    Image varying = 0;
    const u32 first = (chunk - row.first_chunk) * tiling.tiles_per_chunk;
    for (u32 nth = first; nth < first + tiling.tiles_per_chunk; ++nth) {
      const Range tile = tiling.tile_range(row, nth);
      if (tile.size() == 0) break;
      u32* before = pass.tile_counts + Index{row.first_tile + nth} * kDigits;
      for (int digit = team.rank(); digit < kDigits; digit += team.size())
        before[digit] = counts.table()[digit];
      team.sync();
      order.specialised([&](auto image_of) {
        for_each_element(team, keys + tile.begin, static_cast<u32>(tile.size()),
                         [&](Bits key, u32) {
                           const Image image = image_of(key);
                           varying |= image ^ reference;
                           counts.add(team, pass.digit(image));
                         });
      });
      team.sync();
    }

    const auto count_of = [&](u32 digit) { return counts.table()[digit]; };
    scan_entries(team, kDigits, count_of, [&](u32 digit, u32 lower) {
      pass.chunk_counts[Index{chunk} * kDigits + digit] = lower + count_of(digit);
    });
    if (!pass.plans()) return;
    varying = team.reduce(varying, Image{0}, BitOr{});
    if (team.rank() == 0) pass.varying[chunk] = varying;
  }
};

// A team sorts one tile by the digit in local memory, so that its writes come in runs.
template <class Bits, class Carried, bool kLooksBack>
struct ScatterTile {
  using Image = ImageOf<Bits>;
  static constexpr TileTuning kTuning =
      (kLooksBack ? kLookBackScatter : kPortableScatter)(sizeof(Bits), kCarriedBytes<Carried>);
  static constexpr int kItems = kTuning.keys_per_item;
  static constexpr int kMaxGroupSize = kTuning.group_size;
  static constexpr int kResidentGroups = kTuning.resident_groups;

  Pass pass;
  KeyOrder<Image> order;

  struct Local {
    u32* ticket;
    Index* shifts;  // for each digit, from a place in the tile to one in the array
    DigitRanker ranker;
    Bits* keys;
    Carried* items;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    const u32 slots = padded(memory.group_size * kItems);
    return {memory.take<u32>(1), memory.take<Index>(kDigits), DigitRanker(memory),
            memory.take<Bits>(slots), memory.take<Carried>(kCarriedBytes<Carried> ? slots : 0)};
  }

  // The tile that a team sorts.
  struct Tile {
    u32 id;
    u32 nth_row;
    LongRow row;
    Index begin;
    int count;
  };

  void operator()(const Team& team, Local local) const {
    if (team.id() >= pass.tiling.counts().tiles || !pass.route.runs(pass.index)) return;
    const Tile tile = take_tile(team, local.ticket);
    const Buffer from = pass.route.from(pass.index);
    const int first = team.first_striped(kItems);
    const int width = team.sub.width();

    // Load.
    Image keys[kItems];
    load_striped(keys, static_cast<const Bits*>(from.keys) + tile.begin + first, width,
                 tile.count - first);
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) {
      local.shifts[digit] = known_start(tile, digit);
    }

    // Rank. The padding has the largest digit and comes last, so it stays last.
    u32 slots[kItems];
    order.specialised([&](auto image_of) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) slots[i] = pass.digit(image_of(keys[i]));
    });
    if (!is_full(tile)) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i * width >= tile.count - first) slots[i] = kDigits - 1;
      }
    }
    const DigitRanker& ranker = local.ranker;
    const auto own_count = [&](int digit) {
      return (digit + 1 < kDigits ? ranker.start(digit + 1) : tile.count) - ranker.start(digit);
    };
    const LookBack& look_back = pass.look_back;
    const LookBack::States states(
        pass.route.runs_before(pass.index) +
        (pass.route.is_again ? sycl::popcount(pass.route.plan->running) : 0));
    ranker.rank(team, slots, kItems, [&] {
      for (int digit = team.rank(); kLooksBack && digit < kDigits; digit += team.size()) {
        look_back.publish(tile.id, digit,
                          tile.id == tile.row.first_tile ? states.total : states.own,
                          own_count(digit));
      }
    });

    // Stage in order.
#pragma unroll
    for (int i = 0; i < kItems; ++i) local.keys[padded(slots[i])] = keys[i];
    if constexpr (kCarriedBytes<Carried> > 0) {
      Carried items[kItems];
      load_items(items, from, tile.begin + first, tile.count - first, width, tile.row);
#pragma unroll
      for (int i = 0; i < kItems; ++i) local.items[padded(slots[i])] = items[i];
    }
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) {
      Index shift = -Index{ranker.start(digit)};
      if constexpr (kLooksBack) {
        const u32 before = look_back.count_before(tile.row.first_tile, tile.id, digit, states);
        look_back.publish(tile.id, digit, states.total, before + own_count(digit));
        shift += before;
      }
      local.shifts[digit] += shift;
    }
    team.sync();

    write(team, local, tile);
  }

  SA_INLINE Tile take_tile(const Team& team, u32* ticket) const {
    if constexpr (kLooksBack) {
      if (team.rank() == 0)
        *ticket = GlobalAtomic<u32>(pass.look_back.tickets[pass.index]).fetch_add(1);
      team.sync();
    }
    const u32 id = kLooksBack ? *ticket : team.id();
    const u32 nth_row = pass.tiling.row_of_tile(id);
    const LongRow row = pass.tiling.row(nth_row);
    const Range range = pass.tiling.tile_range(row, id - row.first_tile);
    return {id, nth_row, row, range.begin, static_cast<int>(range.size())};
  }

  SA_INLINE bool is_full(const Tile& tile) const {
    return tile.count >= static_cast<int>(pass.tiling.tile);
  }

  // Where the tile's keys with this digit go, but for what it must look back for.
  SA_INLINE Index known_start(const Tile& tile, int digit) const {
    if constexpr (kLooksBack) {
      const Index table = Index{tile.nth_row} * pass.look_back.passes + pass.index;
      return tile.row.range.begin + pass.look_back.starts[table * kDigits + digit];
    }
    const Index chunk =
        tile.row.first_chunk + (tile.id - tile.row.first_tile) / pass.tiling.tiles_per_chunk;
    return pass.chunk_starts[chunk * kDigits + digit] +
           pass.tile_counts[Index{tile.id} * kDigits + digit];
  }

  SA_INLINE void write(const Team& team, const Local& local, const Tile& tile) const {
    const Buffer to = pass.route.to(pass.index);
    const auto position_of = [&](auto image_of, int slot) {
      return local.shifts[pass.digit(image_of(local.keys[padded(slot)]))] + slot;
    };
    const auto write_items = [&](auto for_each_slot) {
      if constexpr (kCarriedBytes<Carried> > 0) {
        with_item_type(to.payload_bytes, [&]<class Item>(Item) {
          [[clang::always_inline]] for_each_slot([&](int slot, Index position) {
            static_cast<Item*>(to.payload)[position] = local.items[padded(slot)];
          });
        });
      }
    };
    if (!is_full(tile)) {
      for (int slot = team.rank(); slot < tile.count; slot += team.size()) {
        const Index position = position_of(order, slot);
        if (to.keys) static_cast<Bits*>(to.keys)[position] = local.keys[padded(slot)];
        write_items([&](auto write) { write(slot, position); });
      }
      return;
    }
    // A full tile has no branch between its loads, so they overlap. Memory takes the keys and then
    // the payload faster than the two in turns.
    const int first = team.first_striped(kItems);
    const int width = team.sub.width();
    Index positions[kItems];
    order.specialised([&](auto image_of) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        positions[i] = position_of(image_of, first + i * width);
        if (kCarriedBytes<Carried> == 0 || to.keys)
          static_cast<Bits*>(to.keys)[positions[i]] = local.keys[padded(first + i * width)];
      }
    });
    [[clang::always_inline]] write_items([&](auto write) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) write(first + i * width, positions[i]);
    });
  }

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
      load_striped(items, static_cast<const Item*>(from.payload) + first, width, left);
    });
  }
};

template <class Bits, class Carried, bool kLooksBack>
PassKernels kernels_for(Launcher& launcher, Order order, Index keys) {
  using Count = CountDigits<Bits>;
  using Scatter = ScatterTile<Bits, Carried, kLooksBack>;
  const KeyOrder<ImageOf<Bits>> key_order(order);
  const auto tuning = launcher.tuning<GpuSortTuning>();
  const Index to_fill =
      std::bit_ceil<u64>(ceil_div<Index>(keys, Scatter::kItems * launcher.compute_units()));
  const int size = team_size<Scatter>(
      launcher,
      std::min<Index>(std::max(to_fill, tuning.smallest_scatter_team), Scatter::kMaxGroupSize));
  return {.tile = static_cast<u32>(size * Scatter::kItems),
          .count =
              [=, &launcher](const Pass& pass) {
                const int count_size = team_size<Count>(launcher, tuning.count_group_size);
                launch<Team>(launcher, "sort.count", {pass.tiling.most.chunks, count_size},
                             Count{pass, key_order});
              },
          .scatter =
              [=, &launcher](const Pass& pass) {
                launch<Team>(launcher, "sort.scatter", {pass.tiling.most.tiles, size},
                             Scatter{pass, key_order});
              }};
}

}  // namespace

PassKernels gpu_pass_kernels(Launcher& launcher, Order order, Index keys, int carried_bytes,
                             bool looks_back) {
  return with_widths(order.dtype.bytes, carried_bytes,
                     [&]<class Bits, class Carried>(Bits, Carried) {
                       if constexpr (sizeof(Bits) >= LookBack::kNarrowestKey) {
                         if (looks_back)
                           return kernels_for<Bits, Carried, true>(launcher, order, keys);
                       }
                       return kernels_for<Bits, Carried, false>(launcher, order, keys);
                     });
}

}  // namespace sa
