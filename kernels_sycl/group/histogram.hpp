// Counting 8-bit digits in local memory, and reading the counts.
#pragma once

#include "group/team.hpp"

namespace sa {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;

// `count` is in local memory.
template <class Count>
SA_INLINE void count_one(const Solo&, Count& count) {
  ++count;
}

SA_INLINE void count_one(const Team&, u32& count) {
#ifdef __NVPTX__
  // Only this unsigned form merges the lanes that hit one count; atomic_ref's takes them in turn.
  // `address_space_cast` would be a function call.
  const u32 address = reinterpret_cast<std::uintptr_t>((__attribute__((opencl_local)) u32*)&count);
  asm volatile("red.shared.add.u32 [%0], 1;" ::"r"(address) : "memory");
#else
  LocalAtomic<u32>(count).fetch_add(1);
#endif
}

// One or more tables, each with a count for every digit. No function here is a barrier.
template <class Count = u32, int kTables = 1>
class Histogram {
 public:
  SA_INLINE explicit Histogram(LocalMemory& memory)
      : counts_(memory.take<Count>(kTables * kDigits)) {}

  SA_INLINE Count* table(int nth = 0) const { return counts_ + nth * kDigits; }

  template <class Group>
  SA_INLINE void clear(const Group& group) const {
    for (int i = group.rank(); i < kTables * kDigits; i += group.size()) counts_[i] = 0;
  }

  template <class Group, class Digit>
  SA_INLINE void add(const Group& group, Digit digit, int nth = 0) const {
    count_one(group, table(nth)[digit]);
  }

  // Counts each digit of `image` in its own table, the lowest in the first.
  template <class Group, class Image>
  SA_INLINE void add_all_digits(const Group& group, Image image) const {
#pragma unroll
    for (int nth = 0; nth < kTables; ++nth) add(group, (image >> nth * kDigitBits) % kDigits, nth);
  }

  // Adds the first tables to `totals` in global memory, to which other teams add too.
  template <class Total>
  SA_INLINE void add_to(const Team& team, Total* totals, int tables = kTables) const {
    for (int i = team.rank(); i < tables * kDigits; i += team.size()) {
      if (counts_[i]) GlobalAtomic<Total>(totals[i]).fetch_add(counts_[i]);
    }
  }

 private:
  Count* counts_;
};

// One sub-group zeroes a table, which must be aligned to a pack.
template <class Count>
SA_INLINE void clear_table(const SubGroup& sub, Count* table) {
  constexpr int kPacks = kDigits / Pack<Count>::kSize;
#pragma unroll
  for (int first = 0; first < kPacks; first += sub.width()) {
    if (first + sub.lane() < kPacks) reinterpret_cast<PackWords*>(table)[first + sub.lane()] = 0;
  }
}

}  // namespace sa
