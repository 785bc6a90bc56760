// The steps of selection, which Top-K, sampling and quantiles share. A histogram over a bracket
// says which of its bins holds the wanted rank, and that bin is the next bracket. The last few keys
// find their ranks by counting those before them.
#pragma once

#include "group/histogram.hpp"

namespace sa {

// The words from `low` to `high`. Its bins are 2^shift words wide.
template <class Word>
struct Bracket {
  Word low = kMax<Word>;
  Word high = 0;

  // The least that holds both.
  SA_INLINE Bracket operator+(Bracket other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }

  SA_INLINE bool is_open() const { return low < high; }
  SA_INLINE auto holds(auto words) const { return words - low <= high - low; }
  SA_INLINE int bits() const { return 8 * sizeof(Word) - sycl::clz(high - low); }
  SA_INLINE int shift_for(int bin_bits) const { return std::max(bits() - bin_bits, 0); }
  SA_INLINE Word bin_of(Word word, int shift) const { return (word - low) >> shift; }

  SA_INLINE void narrow_to(Word bin, int shift) {
    low += bin << shift;
    high = low + std::min(high - low, (Word{1} << shift) - 1);
  }
};

// The entry at which a running sum reaches its target, and how much of the target it has to give.
struct Reached {
  u32 index;
  u64 rest;  // 0 if the sum ends short
};

// It ends with a barrier, and needs one between the writing of what `amount(i)` reads and itself.
template <class Group, class Amount, class TargetOf>
SA_INLINE Reached reach(const Group& group, Reached& shared, u32 count, Amount amount,
                        TargetOf target_of) {
  const u32 share = ceil_div<u32>(count, group.size());
  const u32 first = std::min(group.rank() * share, count), end = std::min(first + share, count);
  u64 mine = 0;
#pragma unroll 2
  for (u32 i = first; i < end; ++i) mine += amount(i);
  const Scanned<u64> scanned = group.scan(mine, u64{0}, Plus{});
  const u64 target = target_of(scanned.total);
  if (target > scanned.total) {
    group.sync();
    return {count, 0};
  }
  group.sync();
  if (scanned.before < target && target - scanned.before <= mine) {
    Reached found{first, target - scanned.before};
    for (u64 next; found.index + 1 < end && (next = amount(found.index)) < found.rest;
         ++found.index)
      found.rest -= next;
    shared = found;
  }
  group.sync();
  return shared;
}

// The bin that holds the k-th key, counted from 1, and that key's rank within it.
template <class Group, class Count>
SA_INLINE Reached bin_of_rank(const Group& group, Reached& shared, const Count* bins, u32 count,
                              u64 k) {
  return reach(group, shared, count, [&](u32 i) { return bins[i]; }, [&](u64) { return k; });
}

// The same by one sub-group, which needs no barrier, in a table of digits.
SA_INLINE Reached bin_of_rank(const SubGroup& sub, const u32* table, u32 k) {
  const int share = kDigits / sub.width();
  const u32* mine =
      static_cast<const u32*>(__builtin_assume_aligned(table + sub.lane() * share, kPackBytes));
  u32 sum = 0;
#pragma unroll
  for (int i = 0; i < share; ++i) sum += mine[i];
  const u32 upto = sub.inclusive_scan(sum, Plus{});
  u32 digit = 0, rest = 0, lower = upto - sum;
#pragma unroll
  for (int i = 0; i < share; ++i) {
    if (lower < k) digit = sub.lane() * share + i, rest = k - lower;
    lower += mine[i];
  }
  const int owner = sycl::ctz(sub.ballot(upto >= k));
  return {sub.from_lane(digit, owner), sub.from_lane(rest, owner)};
}

// How many of `count` others come before a key, or before each lane's.
template <int kUnrolled = 4, class ComesBefore>
SA_INLINE auto count_before(u32 count, ComesBefore comes_before) {
  decltype(+comes_before(0)) places = 0;
#pragma unroll kUnrolled
  for (u32 other = 0; other < count; ++other) [[clang::always_inline]]
    places += comes_before(other) & 1;
  return places;
}

// The first `limit` of `count` distinct entries go to `ranked`, in order. It has no barrier.
template <class Group, class Entries, class Entry, class Less = std::less<>>
SA_INLINE void rank_by_counting(const Group& group, const Entries& entries, u32 count, u32 limit,
                                Entry* ranked, Less less = {}) {
  for (u32 i = group.rank(); i < count; i += group.size()) {
    const Entry mine = entries[i];
    const u32 place = count_before(count, [&](u32 other) { return less(entries[other], mine); });
    if (place < limit) ranked[place] = mine;
  }
}

}  // namespace sa
