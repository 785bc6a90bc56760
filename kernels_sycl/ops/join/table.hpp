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

  SA_INLINE u64 entry_of(u64 code) const { return is_direct ? code : code >> shift; }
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

  // Calls `visit(row, code, entry)` for each row of a side, with what its first entry has held.
  template <class Visit>
  void for_each_row(Launcher& launcher, const char* name, Hand hand, Index rows,
                    Visit visit) const {
    const Index block = 4 * worker_block(launcher, ceil_div<Index>(rows, 4));
    launch_workers(
        launcher, name, ceil_div(rows, block), [=, *this]<class Group>(const Group& group) {
          constexpr int kAtOnce = std::is_same_v<Group, Solo> ? 32 : 4;
          const Range mine = block_of(group.id(), block, rows);
          for (Index at = mine.begin + group.rank(); at < mine.end; at += kAtOnce * group.size()) {
            const auto row = [&](int i) { return std::min(at + i * group.size(), mine.end - 1); };
            u64 codes[kAtOnce];
            u32 found[kAtOnce];
            with_width(first.bytes, [&]<class Bits>(Bits) {
              const Bits* keys = static_cast<const Bits*>(hand ? first.keys[1] : first.keys[0]);
              first.order.specialised([&](auto image_of) {
#pragma unroll 4
                for (int i = 0; i < kAtOnce; ++i) codes[i] = image_of(u64{keys[row(i)]}) - origin;
              });
            });
#pragma unroll 1
            for (int column = 0; !is_direct && column <= other_count; ++column) {
#pragma unroll 4
              for (int i = 0; i < kAtOnce; ++i)
                codes[i] = mixed(codes[i] + (column ? others[column - 1].image(hand, row(i)) : 0));
            }
        // An entry past the last is always empty.
#pragma unroll 4
            for (int i = 0; i < kAtOnce; ++i)
              found[i] = GlobalAtomic<u32>(entries[std::min(entry_of(codes[i]), size)]).load();
#pragma unroll 4
            for (int i = 0; i < kAtOnce; ++i) {
              if (at + i * group.size() < mine.end) [[clang::always_inline]]
                visit(row(i), codes[i], found[i]);
            }
          }
        });
  }

  void insert(Launcher& launcher, Index rows) const {
    for_each_row(
        launcher, "join.insert", kRightHand, rows, [*this](Index row, u64 code, u32 entry) {
          if (!is_in(row)) return;
          if (is_direct) {
            if (!entry) GlobalAtomic<u32>(entries[code]).store(row + 1);
            return;
          }
          for (u64 at = entry_of(code);; entry = GlobalAtomic<u32>(entries[at]).load()) {
            const u32 own = tag_of(code) | (row + 1);
            if (!entry && GlobalAtomic<u32>(entries[at]).compare_exchange_strong(entry, own))
              return;
            if (holds(entry, code, kRightHand, row)) return;
            at = (at + 1) & (size - 1);
          }
        });
  }

  // For each row of a side: the row that stands for its key, plus 1; or 0. With `bytes` 1, just
  // whether there is one.
  void find(Launcher& launcher, Hand hand, Index rows, void* matches, int bytes) const {
    for_each_row(launcher, "join.find", hand, rows, [=, *this](Index row, u64 code, u32 entry) {
      for (u64 at = entry_of(code); !is_direct && entry && !holds(entry, code, hand, row);)
        entry = entries[at = (at + 1) & (size - 1)];
      if (bytes == 1) {
        static_cast<u8*>(matches)[row] = entry != 0;
      } else {
        static_cast<u32*>(matches)[row] = hand && !is_in(row) ? 0 : entry & row_mask;
      }
    });
  }
};

}  // namespace sa
