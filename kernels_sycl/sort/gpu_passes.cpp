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
    const LongRow row = tiling.row_of_chunk(chunk);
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

    u32 lower = 0;
    for (int base = 0; base < kDigits; base += team.size()) {
      const int digit = base + team.rank();
      const u32 count = digit < kDigits ? counts[digit] : 0;
      const Scanned<u32> scanned = team.scan(count, 0u, Plus{});
      if (digit < kDigits) {
        pass.chunk_counts[Index{chunk} * kDigits + digit] = lower + scanned.before + count;
      }
      lower += scanned.total;
    }
    if (pass.index > 0) return;
    varying = team.reduce(varying, Image{0}, BitOr{});
    if (team.rank() == 0) pass.varying[chunk] = varying;
  }
};

// A team sorts one tile by the digit in local memory, so that its writes come in runs.
template <class Bits, class Carried>
struct ScatterTile {
  using Image = ImageOf<Bits>;
  static constexpr PassTuning kTuning = pass_tuning(sizeof(Bits), kCarriedBytes<Carried>);
  static constexpr int kItems = kTuning.keys_per_item;
  static constexpr int kMaxGroupSize = kTuning.group_size;
  static constexpr int kResidentGroups = kTuning.resident_groups;

  Pass pass;
  KeyOrder<Image> order;

  static std::size_t local_bytes(int size, int width) {
    return local_size<Index>(kDigits) + DigitRanker::local_bytes(size, width) +
           size * kItems * (sizeof(Bits) + kCarriedBytes<Carried>);
  }

  void operator()(Team& team) const {
    const Tiling& tiling = pass.tiling;
    const u32 id = team.id();
    if (id >= tiling.counts().tiles || !pass.route.runs(pass.index)) return;
    const LongRow row = tiling.row_of_tile(id);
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
#pragma unroll
    for (int i = 0; i < kItems; ++i) keys[i] = i * width < count - first ? source[i * width] : 0;
    const Index chunk = row.first_chunk + (id - row.first_tile) / tiling.tiles_per_chunk;
    for (int digit = team.rank(); digit < kDigits; digit += team.size()) {
      shifts[digit] = pass.chunk_starts[chunk * kDigits + digit] +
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
    ranker.rank(slots, kItems);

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
      shifts[digit] -= ranker.start(digit);
    }
    team.sync();

    // Write.
    const Buffer to = pass.route.to(pass.index);
    order.specialised([&](auto image_of) {
      with_item_type(to.payload_bytes, [&]<class Item>(Item) {
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          const int slot = first + i * width;
          if (i * width >= count - first) continue;
          const Bits key = staged_keys[slot];
          const Index position = shifts[pass.digit(image_of(key))] + slot;
          if (kCarriedBytes<Carried> == 0 || to.keys) static_cast<Bits*>(to.keys)[position] = key;
          if constexpr (kCarriedBytes<Carried> > 0) {
            static_cast<Item*>(to.payload)[position] = staged_items[slot];
          }
        }
      });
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
      const Item* source = static_cast<const Item*>(from.payload) + first;
#pragma unroll
      for (int i = 0; i < kItems; ++i) items[i] = i * width < left ? source[i * width] : 0;
    });
  }
};

}  // namespace

PassKernels gpu_pass_kernels(Stream& stream, Order order, int carried_bytes) {
  return with_widths(order.dtype.bytes, carried_bytes, [&]<class Bits, class Carried>(Bits, Carried) {
    using Count = CountDigits<Bits>;
    using Scatter = ScatterTile<Bits, Carried>;
    const KeyOrder<ImageOf<Bits>> key_order(order);
    const int count_size = stream.team_size<Count>(tune("T_COUNT", kSortTuning.count_group_size));
    const int size = stream.team_size<Scatter>(std::min(tune("T_SCATTER", 1024), Scatter::kMaxGroupSize), Scatter::local_bytes);
    const std::size_t local = Scatter::local_bytes(size, stream.limits<Team, Scatter>().sub_group_width);
    return PassKernels{
        .tile = static_cast<u32>(size * Scatter::kItems),
        .count =
            [=, &stream](const Pass& pass) {
              stream.launch<Team>("sort.count", {pass.tiling.most.chunks, count_size, local_size<u32>(kDigits)},
                                  Count{pass, key_order});
            },
        .scatter =
            [=, &stream](const Pass& pass) {
              stream.launch<Team>("sort.scatter", {pass.tiling.most.tiles, size, local},
                                  Scatter{pass, key_order});
            }};
  });
}

}  // namespace sa
