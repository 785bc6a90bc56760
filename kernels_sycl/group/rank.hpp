// A stable counting sort of one tile by an 8-bit digit.
#pragma once

#include "group/team.hpp"

namespace sa {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;

// Adds 1 to a count in local memory.
SA_INLINE void increment(u32& count) {
#ifdef __NVPTX__
  // Only this unsigned form merges the lanes that hit one count; atomic_ref's takes them in turn.
  const u32 address = reinterpret_cast<std::uintptr_t>(
      sycl::address_space_cast<sycl::access::address_space::local_space,
                               sycl::access::decorated::yes>(&count)
          .get_decorated());
  asm volatile("red.shared.add.u32 [%0], 1;" ::"r"(address) : "memory");
#else
  LocalAtomic<u32>(count).fetch_add(1);
#endif
}

// One sub-group zeroes a count for each digit. `counts` must be aligned to a pack.
template <class Count>
SA_INLINE void clear_histogram(const SubGroup& sub, Count* counts) {
  constexpr int kPacks = kDigits / Pack<Count>::kSize;
#pragma unroll
  for (int first = 0; first < kPacks; first += sub.width()) {
    if (first + sub.lane() < kPacks) reinterpret_cast<PackWords*>(counts)[first + sub.lane()] = 0;
  }
}

// Calls `visit(digit, count of all lower digits, its own count)` for each digit.
template <class Visit>
SA_INLINE void scan_digits(const Team& team, const u32* counts, Visit visit) {
  u32 lower = 0;
  for (int base = 0; base < kDigits; base += team.size()) {
    const int digit = base + team.rank();
    const u32 count = digit < kDigits ? counts[digit] : 0;
    const Scanned<u32> scanned = team.scan(count, 0u, Plus{});
    if (digit < kDigits) visit(digit, lower + scanned.before, count);
    lower += scanned.total;
  }
}

class DigitRanker {
 public:
  static constexpr std::size_t local_bytes(int team_size, int sub_group_width) {
    return local_size<u16>(team_size / sub_group_width * kDigits);
  }

  SA_INLINE explicit DigitRanker(Team& team)
      : team_(team), counts_(team.take<u16>(team.sub_groups() * kDigits)) {}

  // Each item has `used` elements, laid out as Team::first_striped says. `slots` comes in with
  // their digits and leaves with their positions in the sorted tile, which has under 2^16 elements.
  // `once_counted` is called as soon as `start` works. The team must pass a barrier between two
  // calls.
  template <int kItems, class Early>
  SA_INLINE void rank(u32 (&slots)[kItems], int used, Early once_counted) const {
    const SubGroup& sub = team_.sub;
    u16* mine = counts_ + sub.id() * kDigits;

    // Rank within the sub-group.
    clear_histogram(sub, mine);
    const SubGroup::Mask below = sub.lanes_below();
    const SubGroup::Mask above = sub.lanes_above();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i >= used) continue;
      const u32 digit = slots[i];
      const SubGroup::Mask peers = sub.match_byte(digit);
      sub.sync();
      const u32 rank = mine[digit] + sycl::popcount(peers & below);
      sub.sync();
      if ((peers & above) == 0) mine[digit] = rank + 1;
      slots[i] = (rank << 16) + digit;
    }
    team_.sync();

    counts_to_starts();
    team_.sync();
    once_counted();

#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i >= used) continue;
      slots[i] = (slots[i] >> 16) + mine[slots[i] & 0xffff];
    }
  }

  // The position of the tile's first element with this digit.
  SA_INLINE u32 start(int digit) const { return counts_[digit]; }

 private:
  static constexpr int kPairs = kDigits / 2;

  // Two neighbouring digits share a word, and no sum carries from one half to the other.
  SA_INLINE void counts_to_starts() const {
    u32* words = reinterpret_cast<u32*>(counts_);
    const int subs = team_.sub_groups();
    const int share = std::max(kPairs >> sycl::ctz(team_.size()), 1);
    const int first = team_.rank() * share;
    const int last = std::min(first + share, kPairs);
    u32 sum = 0;
    for (int pair = first; pair < last; ++pair) {
#pragma unroll 4
      for (int s = 0; s < subs; ++s) sum += words[s * kPairs + pair];
    }
    u32 start = team_.scan((sum & 0xffff) + (sum >> 16), 0u, Plus{}).before;
    for (int pair = first; pair < last; ++pair) {
      if (share > 1) {
        sum = 0;
        for (int s = 0; s < subs; ++s) sum += words[s * kPairs + pair];
      }
      u32 running = start + ((start + sum) << 16);
#pragma unroll 4
      for (int s = 0; s < subs; ++s) {
        const u32 count = words[s * kPairs + pair];
        words[s * kPairs + pair] = running;
        running += count;
      }
      start = running >> 16;
    }
  }

  const Team& team_;
  u16* counts_;
};

}  // namespace sa
