// How a row of logits is read: in chunks, and with its mask and penalties applied on the way.
#pragma once

#include "group/team.hpp"
#include "ops/sample/sample.hpp"
#include "ops/sample/tuning.hpp"
#include "ops/sample/weights.hpp"

namespace sa {

inline constexpr u32 kChunk = 64;

// The items that share a chunk, and the batches of it that each has.
template <class Group>
inline constexpr u32 kChunkItems = std::is_same_v<Group, Solo> ? 1 : 4;
template <class Group>
inline constexpr u32 kChunkBatches = kChunk / kBatch / kChunkItems<Group>;

template <class Group, class T, class Op>
SA_INLINE T across_chunk(const Group& group, T value, Op op) {
  if constexpr (kChunkItems<Group> > 1) {
#pragma unroll
    for (u32 distance = 1; distance < kChunkItems<Group>; distance *= 2)
      value = op(value, group.sub.from_lane(value, group.sub.lane() ^ distance));
  }
  return value;
}

// Calls `visit(logits, positions)` for the parts of an item's share of a chunk. On a GPU they are
// small and take turns: a kernel that runs once for each row mostly waits for its own instructions.
template <class Reals, u32 kBatches, class Positions, class Visit>
SA_INLINE void in_parts(const Reals (&logits)[kBatches], Positions positions, Visit visit) {
  if constexpr (kBatches == kChunkBatches<Team>) {
    auto now = logits[0].lo, second = logits[0].hi, third = logits[1].lo, fourth = logits[1].hi;
#pragma unroll 1
    for (u32 part = 0; part < 4; ++part, now = second, second = third, third = fourth)
        [[clang::always_inline]]
      visit(now, positions(part / 2).lo + part % 2 * (kBatch / 2));
  } else {
#pragma unroll 2
    for (u32 b = 0; b < kBatches; ++b) [[clang::always_inline]]
      visit(logits[b], positions(b));
  }
}

// The entries of a list that an item takes at a time.
template <class Group>
inline constexpr int kListLanes = std::is_same_v<Group, Solo> ? kBatch : 1;

template <class Bits>
using RealOf = std::conditional_t<sizeof(Bits) == 8, double, float>;

// Which of 32 neighbouring tokens have another logit than the given one.
struct alignas(8) ListedWord {
  u32 bits;
  u32 before;  // how many earlier tokens have

  SA_INLINE u32 slot_of(u32 token) const {
    return before + sycl::popcount(bits & ((1u << token % 32) - 1));
  }
};

// One row. Beyond its end it reads as -inf.
template <class Bits>
struct Logits {
  using Real = RealOf<Bits>;

  const Bits* data;
  u32 count;
  Kind kind;
  const u32* allowed = nullptr;
  const ListedWord* listed = nullptr;
  const Real* values = nullptr;  // of the listed tokens

  SA_INLINE Logits as_given() const { return {data, count, kind}; }

  SA_INLINE Real operator[](u32 position) const {
    return position < count ? edited(values_of(data[position]), edit_from(position))
                            : -kInfinity<Real>;
  }

  // Turns an item's share of a chunk from the given logits into this row's.
  template <class Group, u32 kBatches>
  SA_INLINE void edit(const Group& group, Batch<Real> (&logits)[kBatches], u32 first) const {
    if (!allowed && !listed) return;
    Batch<Real> own[kBatches];  // for the same reason as `last` below
#pragma unroll
    for (u32 b = 0; b < kBatches; ++b) own[b] = logits[b];
#pragma unroll 2
    for (u32 b = 0; b < kBatches; ++b, first += kChunkItems<Group> * kBatch) {
      if (first < count) own[b] = edited(own[b], edit_from(first));
      if constexpr (kChunkItems<Group> > 1) group.sub.rejoin();
    }
#pragma unroll
    for (u32 b = 0; b < kBatches; ++b) logits[b] = own[b];
  }

  // What changes the tokens from one on, within their word.
  struct Edit {
    u32 allowed;
    ListedWord listed;
    u32 first;
    Real value = 0;  // of the first listed token, once it is fetched
  };

  // For a team's item: the loads of `edit`, so that they can be in flight beside those of the
  // logits.
  template <u32 kBatches>
  SA_INLINE void fetch_edits(Edit (&edits)[kBatches], u32 first) const {
#pragma unroll
    for (u32 b = 0; b < kBatches; ++b) {
      const u32 own = first + b * kChunkItems<Team> * kBatch;
      edits[b] = own < count ? edit_from(own) : Edit{0, {}, own};
    }
#pragma unroll
    for (Edit& each : edits) {
      if (listed_among<kBatch>(each)) each.value = values[each.listed.slot_of(each.first)];
    }
  }

  template <bool kIsFetched = false, class Reals>
  SA_INLINE Reals edited(Reals logits, const Edit& edit) const {
    constexpr int N = kLanesIn<Reals>;
    const Lanes<u32, N> lanes = count_lanes<u32, N>();
    u32 slot = edit.listed.slot_of(edit.first), rest = listed_among<N>(edit);
    if constexpr (kIsFetched) {
      logits = convert_lanes<Whole>(lanes == sycl::ctz(rest)) ? Reals(edit.value) : logits;
      ++slot, rest &= rest - 1;
    }
#pragma unroll 1
    for (; rest; rest &= rest - 1) {
      const Reals value = values[slot++];
      logits = convert_lanes<Whole>(lanes == sycl::ctz(rest)) ? value : logits;
    }
    const auto is_allowed =
        (Lanes<u32, N>(edit.allowed >> edit.first % 32) & Lanes<u32, N>(1) << lanes) != 0;
    return convert_lanes<Whole>(is_allowed) ? logits : Reals(-kInfinity<Real>);
  }

  // For each `nth` below `chunks`, the items that share chunk `chunk_of(nth)` call
  // `visit(nth, logits, positions)`, where `positions(b)` are those of batch `logits[b]`. Whole
  // sub-groups make the call, some with an `nth` that is too great and no logits but -inf.
  template <class Group, class ChunkOf, class Visit>
  SA_INLINE void visit_chunks(const Group& group, u32 chunks, ChunkOf chunk_of, Visit visit) const {
    constexpr u32 kItems = kChunkItems<Group>, kBatches = kChunkBatches<Group>;
    const u32 rank = group.rank();
    u32 first_of_sub_group = 0;
    if constexpr (kItems > 1) first_of_sub_group = (rank - group.sub.lane()) / kItems;
    for (u32 step = 0; step + first_of_sub_group < chunks; step += group.size() / kItems) {
      const u32 nth = step + rank / kItems;
      const u32 first = nth < chunks ? chunk_of(nth) * kChunk + rank % kItems * kBatch : count;
      if constexpr (kItems == 1)
        prefetch(data + chunk_of(std::min(nth + kChunksAhead, chunks - 1)) * kChunk,
                 kChunk * sizeof(Bits));
      Batch<Real> logits[kBatches];
      if (first + (kBatches - 1) * kItems * kBatch + kBatch <= count) {
        Batch<Bits> words[kBatches];
#pragma unroll
        for (u32 b = 0; b < kBatches; ++b) words[b] = load(group, first + b * kItems * kBatch);
#pragma unroll
        for (u32 b = 0; b < kBatches; ++b) logits[b] = values_of(words[b]);
      } else {
        // Its loop sends an array to memory, which would slow the other branch too.
        Batch<Real> last[kBatches];
        load_last<kItems>(last, first);
#pragma unroll
        for (u32 b = 0; b < kBatches; ++b) logits[b] = last[b];
      }
      edit(group, logits, first);
      [[clang::always_inline]] visit(
          nth, logits, [=](u32 b) { return lane_numbers() + (first + b * kItems * kBatch); });
    }
  }

 private:
  SA_INLINE Edit edit_from(u32 first) const {
    return {allowed ? allowed[first / 32] : ~0u, listed ? listed[first / 32] : ListedWord{}, first};
  }

  template <int N>
  static SA_INLINE u32 listed_among(const Edit& edit) {
    return edit.listed.bits >> edit.first % 32 & ((1u << N) - 1);
  }

  SA_INLINE Batch<Bits> load(const Solo&, u32 first) const {
    return load_batch<Bits>(data + first);
  }

  SA_INLINE Batch<Bits> load(const Team&, u32 first) const {
    Bits items[kBatch];
    load_blocked<kBatch>(items, data + first);
    Batch<Bits> words;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) words[i] = items[i];
    return words;
  }

  template <u32 kItems, u32 kBatches>
  SA_INLINE void load_last(Batch<Real> (&logits)[kBatches], u32 first) const {
#pragma unroll 2
    for (u32 b = 0; b < kBatches; ++b, first += kItems * kBatch) {
      Batch<Bits> words;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) words[i] = first + i < count ? data[first + i] : 0;
      const auto exists = lane_numbers() + first < count;
      logits[b] = convert_lanes<Whole>(exists) ? values_of(words) : Batch<Real>(-kInfinity<Real>);
    }
  }

  SA_INLINE auto values_of(auto words) const {
    if constexpr (sizeof(Bits) == 2) {
      return widen_lanes(convert_lanes<u32>(words), kind);
    } else {
      return same_bits<Real>(words);
    }
  }

  using Whole = std::conditional_t<sizeof(Real) == 8, Index, int>;
};

template <class Bits>
SA_INLINE Logits<Bits> row_of(const SpacedRows& logits, Index row) {
  return {static_cast<const Bits*>(logits.data) + row * logits.step,
          static_cast<u32>(logits.length), logits.dtype.kind};
}

// The same under the request's mask.
template <class Bits>
SA_INLINE Logits<Bits> row_of(const SampleRequest& request, Index row) {
  Logits<Bits> logits = row_of<Bits>(request.logits, row);
  if (request.allowed) logits.allowed = request.allowed + row * request.allowed_step;
  return logits;
}

// Entry `nth` of a row of a list. It is `tokens` where that is padding.
SA_INLINE u32 token_in(const SpacedRows& list, Index row, Index nth, u32 tokens) {
  const Index token = PerRow{0, list.data, list.dtype}.clamped(row * list.step + nth, -1, tokens);
  return token < 0 ? tokens : token;
}

}  // namespace sa
