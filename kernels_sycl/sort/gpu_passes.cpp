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
      for (int digit = team.rank(); digit < kDigits; digit += team.size())
        before[digit] = counts[digit];
      team.sync();
      order.specialised([&](auto image_of) {
        for_each_element(team, keys + tile.begin, static_cast<u32>(tile.size()),
                         [&](Bits key, u32) {
                           const Image image = image_of(key);
                           varying |= image ^ reference;
                           increment(counts[pass.digit(image)]);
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
  static constexpr PassTuning kTuning =
      pass_tuning(sizeof(Bits), kCarriedBytes<Carried>, kLooksBack);
  static constexpr int kItems = kTuning.keys_per_item;
  static constexpr int kMaxGroupSize = kTuning.group_size;
  static constexpr int kResidentGroups = kTuning.resident_groups;

  Pass pass;
  KeyOrder<Image> order;

  static std::size_t local_bytes(int size, int width) {
    return local_size<u32>(1) + local_size<Index>(kDigits) + DigitRanker::local_bytes(size, width) +
           local_size<Bits>(padded(size * kItems)) + padded(size * kItems) * kCarriedBytes<Carried>;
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
    Bits* staged_keys = team.take<Bits>(padded(tiling.tile));
    Carried* staged_items = team.take<Carried>(0);

    // Load.
    Image keys[kItems];
    const Bits* source = static_cast<const Bits*>(from.keys) + tile.begin + first;
    load_striped(keys, source, width, count - first);
    const Index chunk = row.first_chunk + (id - row.first_tile) / tiling.tiles_per_chunk;
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) {
      shifts[digit] =
          kLooksBack
              ? row.range.begin +
                    look_back
                        .starts[(Index{nth_row} * look_back.passes + pass.index) * kDigits + digit]
              : pass.chunk_starts[chunk * kDigits + digit] +
                    pass.tile_counts[Index{id} * kDigits + digit];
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
        look_back.publish(id, digit, id == row.first_tile ? states.total : states.own,
                          own_count(digit));
      }
    });

    // Stage in order.
#pragma unroll
    for (int i = 0; i < kItems; ++i) staged_keys[padded(slots[i])] = keys[i];
    if constexpr (kCarriedBytes<Carried> > 0) {
      Carried items[kItems];
      load_items(items, from, tile.begin + first, count - first, width, row);
#pragma unroll
      for (int i = 0; i < kItems; ++i) staged_items[padded(slots[i])] = items[i];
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
    const auto position_of = [&](auto image_of, int slot) {
      return shifts[pass.digit(image_of(staged_keys[padded(slot)]))] + slot;
    };
    const auto write_items = [&](auto for_each_slot) {
      if constexpr (kCarriedBytes<Carried> > 0) {
        with_item_type(to.payload_bytes, [&]<class Item>(Item) {
          [[clang::always_inline]] for_each_slot([&](int slot, Index position) {
            static_cast<Item*>(to.payload)[position] = staged_items[padded(slot)];
          });
        });
      }
    };
    if (count < static_cast<int>(tiling.tile)) {
      for (int slot = team.rank(); slot < count; slot += team.size()) {
        const Index position = position_of(order, slot);
        if (to.keys) static_cast<Bits*>(to.keys)[position] = staged_keys[padded(slot)];
        write_items([&](auto write) { write(slot, position); });
      }
      return;
    }
    // A full tile has no branch between its loads, so they overlap. Memory takes the keys and then
    // the payload faster than the two in turns.
    Index positions[kItems];
    order.specialised([&](auto image_of) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        positions[i] = position_of(image_of, first + i * width);
        if (kCarriedBytes<Carried> == 0 || to.keys)
          static_cast<Bits*>(to.keys)[positions[i]] = staged_keys[padded(first + i * width)];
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
PassKernels kernels_for(Stream& stream, Order order) {
  using Count = CountDigits<Bits>;
  using Scatter = ScatterTile<Bits, Carried, kLooksBack>;
  const KeyOrder<ImageOf<Bits>> key_order(order);
  const int size = stream.team_size<Scatter>(Scatter::kMaxGroupSize, Scatter::local_bytes);
  const std::size_t local =
      Scatter::local_bytes(size, stream.limits<Team, Scatter>().sub_group_width);
  return {.tile = static_cast<u32>(size * Scatter::kItems),
          .count =
              [=, &stream](const Pass& pass) {
                const int count_size = stream.team_size<Count>(kSortTuning.count_group_size);
                stream.launch<Team>("sort.count",
                                    {pass.tiling.most.chunks, count_size, local_size<u32>(kDigits)},
                                    Count{pass, key_order});
              },
          .scatter =
              [=, &stream](const Pass& pass) {
                stream.launch<Team>("sort.scatter", {pass.tiling.most.tiles, size, local},
                                    Scatter{pass, key_order});
              }};
}

}  // namespace

PassKernels gpu_pass_kernels(Stream& stream, Order order, int carried_bytes, bool looks_back) {
  return with_widths(order.dtype.bytes, carried_bytes,
                     [&]<class Bits, class Carried>(Bits, Carried) {
                       if constexpr (sizeof(Bits) >= LookBack::kNarrowestKey) {
                         if (looks_back) return kernels_for<Bits, Carried, true>(stream, order);
                       }
                       return kernels_for<Bits, Carried, false>(stream, order);
                     });
}

}  // namespace sa
