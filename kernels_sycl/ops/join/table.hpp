// For each distinct key of the right side, one of the rows that have it. Which one may vary, and no
// result depends on it. A key's entry is its image if those lie close together, and is otherwise
// found by a hash. That has a new seed for each table, so no keys can be made to collide.
#pragma once

#include "group/exact.hpp"
#include "group/key_order.hpp"
#include "group/lanes.hpp"
#include "runtime/launch.hpp"

namespace sa {

enum Hand { kLeftHand, kRightHand };

struct PairedColumn {
  const void* keys[2];  // by Hand, both in the left one's dtype
  int bytes;
  KeyOrder<u64> order;

  SA_INLINE u64 image(Hand hand, Index row) const {
    return order(load_bits(hand ? keys[1] : keys[0], bytes, row));
  }
};

struct RowTable {
  PairedColumn first;
  const PairedColumn* others;
  int other_count;
  const Side* sides;  // if not null: a right row matches nothing unless its side is kEqual
  u32* entries;       // a row plus 1, below some bits of its hash; or 0
  u64 size;
  bool is_direct;
  u64 origin;  // the least image, or the seed
  int shift;   // from a hash to its entry
  u32 row_mask;

  static SA_INLINE u64 mixed(u64 bits) {
    bits = (bits ^ bits >> 32) * 0x9e37'79b9'7f4a'7c15;
    return (bits ^ bits >> 29) * 0xd1b5'4a32'd192'ed03;
  }

  SA_INLINE u64 entry_of(u64 code) const { return code >> shift; }
  SA_INLINE u32 tag_of(u64 code) const { return code >> 8 & ~row_mask; }
  SA_INLINE bool is_in(Index right) const { return !sides || sides[right] == Side::kEqual; }

  SA_INLINE bool holds(u32 entry, u64 code, Hand hand, Index row) const {
    if ((entry & ~row_mask) != tag_of(code)) return false;
    const Index right = (entry & row_mask) - 1;
    bool is_equal = first.image(hand, row) == first.image(kRightHand, right);
#pragma unroll 1
    for (int i = 0; i < other_count && is_equal; ++i)
      is_equal = others[i].image(hand, row) == others[i].image(kRightHand, right);
    return is_equal;
  }

  // A team's items take a few rows at once, and a solo many.
  template <class Group>
  static constexpr int kAtOnce = std::is_same_v<Group, Solo> ? 128 : 4;

  // Calls `visit(group, row, codes)` for some rows of a side at a time. `row(i)` is the one with
  // `codes[i]`, and at the end of a block its last row comes several times.
  template <class Visit>
  void for_some_rows(Launcher& launcher, const char* name, Hand hand, Index rows,
                     Visit visit) const {
    const Index block = 4 * worker_block(launcher, ceil_div<Index>(rows, 4));
    launch_workers(
        launcher, name, ceil_div(rows, block), [=, *this]<class Group>(const Group& group) {
          constexpr int kRows = kAtOnce<Group>;
          const Range mine = block_of(group.id(), block, rows);
          for (Index at = mine.begin + group.rank(); at < mine.end; at += kRows * group.size()) {
            const auto row = [&](int i) { return std::min(at + i * group.size(), mine.end - 1); };
            u64 codes[kRows];
            with_width(first.bytes, [&]<class Bits>(Bits) {
              const Bits* keys = static_cast<const Bits*>(hand ? first.keys[1] : first.keys[0]);
              first.order.specialised([&](auto image_of) {
#pragma unroll 4
                for (int i = 0; i < kRows; ++i) codes[i] = image_of(u64{keys[row(i)]}) - origin;
              });
            });
#pragma unroll 1
            for (int column = 0; !is_direct && column <= other_count; ++column) {
#pragma unroll 4
              for (int i = 0; i < kRows; ++i)
                codes[i] = mixed(codes[i] + (column ? others[column - 1].image(hand, row(i)) : 0));
            }
            [[clang::always_inline]] visit(group, row, codes);
          }
        });
  }

  void insert(Launcher& launcher, Index rows) const {
    for_some_rows(launcher, "join.insert", kRightHand, rows,
                  [*this]<class Group>(const Group&, auto row, const u64* codes) {
                    u32 found[kAtOnce<Group>];
#pragma unroll 4
                    for (int i = 0; i < kAtOnce<Group>; ++i)
                      found[i] = GlobalAtomic<u32>(entries[entry_of(codes[i])]).load();
#pragma unroll 4
                    for (int i = 0; i < kAtOnce<Group>; ++i) {
                      if (is_in(row(i))) place(row(i), codes[i], found[i]);
                    }
                  });
  }

  // `entry` is what the row's first entry has held.
  SA_INLINE void place(Index row, u64 code, u32 entry) const {
    if (is_direct) {
      if (!entry) GlobalAtomic<u32>(entries[code]).store(row + 1);
      return;
    }
    for (u64 at = entry_of(code);; entry = GlobalAtomic<u32>(entries[at]).load()) {
      const u32 own = tag_of(code) | (row + 1);
      if (!entry && GlobalAtomic<u32>(entries[at]).compare_exchange_strong(entry, own)) return;
      if (holds(entry, code, kRightHand, row)) return;
      at = (at + 1) & (size - 1);
    }
  }

  // Until each row has an entry with its own tag, or an empty one. The rows that must look further
  // are listed without a branch, which a CPU would mispredict.
  template <int kCount>
  SA_INLINE void skip_other_tags(u32* found, const u64* codes) const {
    u8 pending[kCount];
    int count = 0;
    const auto look = [&](int i) {
      pending[count] = i;
      count += (found[i] != 0) & ((found[i] & ~row_mask) != tag_of(codes[i]));
    };
    for (int i = 0; i < kCount; ++i) look(i);
    for (u64 step = 1; count; ++step) {
      for (int nth = 0, end = std::exchange(count, 0); nth < end; ++nth) {
        const int i = pending[nth];
        found[i] = entries[(entry_of(codes[i]) + step) & (size - 1)];
        look(i);
      }
    }
  }

  SA_INLINE u32 search(Hand hand, Index row, u64 code, u32 entry) const {
    for (u64 at = entry_of(code); entry && !holds(entry, code, hand, row);)
      entry = entries[at = (at + 1) & (size - 1)];
    return entry;
  }

  // A solo's loop for the left side, which has nothing to overlap.
  void find_directly(Launcher& launcher, Index rows, void* matches, int bytes) const {
    const Index block = worker_block(launcher, rows);
    launch<Solo>(
        launcher, "join.look_up", {ceil_div(rows, block), 1}, [=, *this](const Solo& solo) {
          const Range mine = block_of(solo.id(), block, rows);
          const u32* table = entries;
          const u64 least = origin, end = size;
          with_width(first.bytes, [&]<class Bits>(Bits) {
            const Bits* keys = static_cast<const Bits*>(first.keys[kLeftHand]);
            first.order.specialised([&](auto image_of) {
              const auto fill = [&]<class Match>(Match* to) {
#pragma unroll 4
                for (Index i = mine.begin; i < mine.end; ++i)
                  to[i] = table[std::min<u64>(image_of(u64{keys[i]}) - least, end)];
              };
              bytes == 1 ? fill(static_cast<bool*>(matches)) : fill(static_cast<u32*>(matches));
            });
          });
        });
  }

  // For each row of a side: the row that stands for its key, plus 1; or 0. With `bytes` 1, just
  // whether there is one.
  void find(Launcher& launcher, Hand hand, Index rows, void* matches, int bytes) const {
    if (is_direct && hand == kLeftHand && !launcher.gpu_kernels())
      return find_directly(launcher, rows, matches, bytes);
    for_some_rows(launcher, "join.find", hand, rows,
                  [=, *this]<class Group>(const Group&, auto row, const u64* codes) {
                    constexpr int kRows = kAtOnce<Group>;
                    u32 found[kRows];
      // An entry past the last is always empty.
#pragma unroll 4
                    for (int i = 0; i < kRows; ++i)
                      found[i] = entries[std::min(entry_of(codes[i]), size)];
                    if (!is_direct && std::is_same_v<Group, Solo>) {
                      skip_other_tags<kRows>(found, codes);
                      u8 tagged[kRows];
                      int count = 0;
                      for (int i = 0; i < kRows; ++i) tagged[count] = i, count += found[i] != 0;
                      for (const int i : std::span(tagged, count)) {
                        if (!holds(found[i], codes[i], hand, row(i))) [[unlikely]]
                          found[i] = search(hand, row(i), codes[i], entries[entry_of(codes[i])]);
                      }
                    } else if (!is_direct) {
#pragma unroll 4
                      for (int i = 0; i < kRows; ++i)
                        found[i] = search(hand, row(i), codes[i], found[i]);
                    }
                    if (bytes == 1) {
#pragma unroll 4
                      for (int i = 0; i < kRows; ++i)
                        static_cast<u8*>(matches)[row(i)] = found[i] != 0;
                      return;
                    }
#pragma unroll 4
                    for (int i = 0; i < kRows; ++i)
                      static_cast<u32*>(matches)[row(i)] =
                          hand && !is_in(row(i)) ? 0 : found[i] & row_mask;
                  });
  }
};

}  // namespace sa
