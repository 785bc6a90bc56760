// Checking and repairing offsets, a chunk per group. The repair of an array is the running maximum
// of its values clipped to [0, limit].
#pragma once

#include "core/rows.hpp"
#include "group/team.hpp"

namespace sa {

inline constexpr Index kNowhere = kMax<Index>;

struct OffsetSummary {
  Index largest = 0;  // clipped
  Index longest = 0;  // the largest step, if there is no fault
  Index first_fault = kNowhere;

  struct Merge {
    SA_INLINE OffsetSummary operator()(OffsetSummary a, OffsetSummary b) const {
      return {std::max(a.largest, b.largest), std::max(a.longest, b.longest),
              std::min(a.first_fault, b.first_fault)};
    }
  };
};

// Few enough chunks that every group can read all their summaries.
struct OffsetChunks {
  static constexpr Index kMost = 1024;
  static constexpr Index kStep = 2048;  // sizes are multiples of it

  OffsetChunks(Index offsets, Index most_chunks)
      : offsets(offsets),
        size(ceil_div<Index>(std::max<Index>(offsets, 1),
                             kStep * std::min(most_chunks, Index{kMost})) *
             kStep),
        count(std::max<Index>(ceil_div(offsets, size), 1)) {}

  Range range(Index chunk) const { return block_of(chunk, size, offsets); }

  Index offsets;
  Index size;
  Index count;
};

// A fault is a value outside [0, limit] or below the one before, which may lie in another chunk.
template <class Group>
SA_INLINE OffsetSummary summarise_offsets(const Group& group, Indices offsets, Range range,
                                          Index limit) {
  OffsetSummary mine;
  offsets.typed([&]<class T>(const T* data) {
    using Unsigned = std::make_unsigned_t<T>;
    const Unsigned top = std::min<Index>(limit, kMax<T>);
    T largest = 0;
    Unsigned longest = 0;
    bool faulty = false;
    const auto look = [&](T value, T previous) {
      faulty |= (value < previous) | (static_cast<Unsigned>(value) > top);
      largest = std::max(largest, value);
      longest = std::max<Unsigned>(longest, Unsigned(value) - Unsigned(previous));
    };
    Index first = range.begin + group.rank();
    if (first == 0 && range.end > 0) {
      look(data[0], data[0]);
      first += group.size();
    }
#pragma unroll 8
    for (Index i = first; i < range.end; i += group.size()) look(data[i], data[i - 1]);
    mine = {std::min<Index>(largest, limit), static_cast<Index>(longest), kNowhere};
    for (Index i = range.begin + group.rank(); faulty && i < range.end; i += group.size()) {
      if (data[i] < 0 || data[i] > limit || (i > 0 && data[i] < data[i - 1])) {
        mine.first_fault = i;
        break;
      }
    }
  });
  return group.reduce(mine, {}, OffsetSummary::Merge{});
}

// All that `chunk` must know of the others: the largest value before it, and the longest step and
// the first fault of all.
template <class Group>
SA_INLINE OffsetSummary surroundings(const Group& group, const OffsetSummary* summaries,
                                     Index count, Index chunk) {
  OffsetSummary mine;
  for (Index i = group.rank(); i < count; i += group.size()) {
    if (i < chunk) mine.largest = std::max(mine.largest, summaries[i].largest);
    mine.longest = std::max(mine.longest, summaries[i].longest);
    mine.first_fault = std::min(mine.first_fault, summaries[i].first_fault);
  }
  return group.reduce(mine, {}, OffsetSummary::Merge{});
}

// The first of the ascending offsets in `open` that lies above `position`, or the end of `open`.
template <class Group>
SA_INLINE Index first_above(const Group&, Indices offsets, Range open, Index position) {
  if constexpr (std::is_same_v<Group, Solo>)
    return first_where(open.begin, open.end, [&](Index i) { return offsets[i] > position; });
  // On a GPU each step waits for memory, so it tries several places at once.
  constexpr int kParts = 8;
  offsets.typed([&](const auto* data) {
#pragma unroll 1
    while (open.size() > 0) {
      const Index stride = open.size() / kParts + 1;
      int passed = 0;
#pragma unroll
      for (int i = 1; i < kParts; ++i) {
        const Index at = open.begin + i * stride - 1;
        passed += (at < open.end) & (data[std::min(at, open.end - 1)] <= position);
      }
      open.begin += passed * stride;
      open.end = std::min(open.end, open.begin + stride - 1);
    }
  });
  return open.begin;
}

// Calls `visit(i, value, repaired)` for each i in `range`; `repaired` runs from the repair of the
// offset before to the repair of this one. `largest` is the repair just before the range. Only the
// item that visits an offset reads it, so `visit` may write it.
template <class Group, class Visit>
SA_INLINE void walk_repaired(const Group& group, Indices offsets, Range range, Index limit,
                             Index largest, Visit visit) {
  Index upcoming = range.begin + group.rank() < range.end ? offsets[range.begin + group.rank()] : 0;
  for (Index first = range.begin; first < range.end; first += group.size()) {
    const Index i = first + group.rank();
    const Index value = upcoming;
    upcoming = i + group.size() < range.end ? offsets[i + group.size()] : 0;
    const Index clipped = std::clamp<Index>(value, 0, limit);
    const Scanned<Index> scanned = group.scan(clipped, Index{0}, Larger{});
    const Index before = std::max(largest, scanned.before);
    if (i < range.end) visit(i, value, Range{before, std::max(before, clipped)});
    largest = std::max(largest, scanned.total);
  }
}

}  // namespace sa
