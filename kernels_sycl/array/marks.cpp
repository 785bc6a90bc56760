#include "array/scan.hpp"
#include "array/walks.hpp"

namespace sa {
namespace {

// A bit for each byte that is not zero.
SA_INLINE u32 bits_of_bytes(u64 bytes) {
  constexpr u64 kLow = 0x7f7f'7f7f'7f7f'7f7f;
  return ((((bytes & kLow) + kLow) | bytes) & ~kLow) * 0x0002'0408'1020'4081 >> 56;
}

template <class Bits>
struct MarkRows {
  const Bits* mask;
  Bits magnitude;
  Index rows;
  bool inverts;
  Marks::Word* words;
  Index* counts;

  template <class Group>
  SA_INLINE u32 bits_from(Index first) const {
    const int left = std::clamp<Index>(rows - first, 0, Marks::kWordRows);
    const Bits* own = mask + first;
    u32 bits = 0;
    if (left < Marks::kWordRows) {
#pragma unroll 1
      for (int i = 0; i < left; ++i) bits |= u32{((own[i] & magnitude) != 0) != inverts} << i;
      return bits;
    }
    constexpr int kAtOnce = sizeof(Bits) == 1 ? Marks::kWordRows : kBatch;
#pragma unroll 2
    for (int at = 0; at < Marks::kWordRows; at += kAtOnce) {
      alignas(8) Bits items[kAtOnce];
      if constexpr (std::is_same_v<Group, Solo>) {
        __builtin_memcpy(items, own + at, sizeof(items));
      } else {
        load_blocked<kAtOnce>(items, own + at);
      }
      if constexpr (sizeof(Bits) == 1) {
        const auto packed = __builtin_bit_cast(Lanes<u64, 4>, items);
#pragma unroll
        for (int i = 0; i < 4; ++i) bits |= bits_of_bytes(packed[i]) << 8 * i;
      } else {
        bits |= any_bits(lane_bits((load_batch<Bits>(items) & magnitude) != 0, at));
      }
    }
    return inverts ? ~bits : bits;
  }

  template <class Group>
  void operator()(const Group& group) const {
    u32 total = 0;
    for (int nth = group.rank(); nth < Marks::kTileWords; nth += group.size()) {
      const Index word = group.id() * Marks::kTileWords + nth;
      const u32 bits = bits_from<Group>(word * Marks::kWordRows);
      const Scanned<u32> scanned = group.scan(u32(sycl::popcount(bits)), 0u, Plus{});
      words[word] = {bits, total + scanned.before};
      total += scanned.total;
    }
    if (group.rank() > 0) return;
    // A lone tile needs no scan.
    counts[group.id()] = group.groups() == 1 ? 0 : total;
    if (group.id() == 0) counts[group.groups()] = total;
  }
};

}  // namespace

Marks mark(Launcher& launcher, Mask mask, Index rows, bool inverts) {
  const Index tiles = std::max<Index>(ceil_div<Index>(rows, Marks::kTileRows), 1);
  Marks::Word* words = launcher.scratch<Marks::Word>(tiles * Marks::kTileWords);
  Index* starts = launcher.scratch<Index>(tiles + 1);
  with_width(mask.dtype.bytes, [&]<class Bits>(Bits) {
    launch_either(launcher, "marks", tiles, Marks::kTileWords,
                  MarkRows<Bits>{static_cast<const Bits*>(mask.data), Bits(mask.magnitude()), rows,
                                 inverts, words, starts});
  });
  if (tiles > 1) exclusive_scan(launcher, starts, tiles + 1, Plus{});
  return {words, starts, tiles};
}

void list_marked(Launcher& launcher, const Marks& marks, Indices to, Index most) {
  for_each_marked(
      launcher, "marks.list", marks, most, [](Index row) { return row; },
      [=](Index place, Index row) { to.set(place, row); });
}

void keep_marked(Launcher& launcher, const Marks& marks, void* to, const void* from, int item_bytes,
                 Index most) {
  with_width(item_bytes, [&]<class Bits>(Bits) {
    for_each_marked(
        launcher, "marks.keep", marks, most,
        [=](Index row) { return static_cast<const Bits*>(from)[row]; },
        [=](Index place, Bits item) { static_cast<Bits*>(to)[place] = item; });
  });
}

}  // namespace sa
