// A request as the kernels see it. A row is cut into chunks. The first kernel reads all logits once
// for each chunk's greatest and its weight, and the second reads only the chunks that can matter.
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

// One row. Beyond its end it reads as -inf.
template <class Bits>
struct Logits {
  using Real = RealOf<Bits>;

  const Bits* data;
  u32 count;
  Kind kind;

  SA_INLINE Real operator[](u32 position) const {
    return position < count ? values_of(data[position]) : -kInfinity<Real>;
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
      [[clang::always_inline]] visit(
          nth, logits, [=](u32 b) { return lane_numbers() + (first + b * kItems * kBatch); });
    }
  }

 private:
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

// NaN becomes `low`.
template <class Real>
SA_INLINE Real clamped(Real number, Real low, Real high) {
  return smaller(high, larger(low, number));
}

// What both kernels need of a row's settings.
template <class Real>
struct Settled {
  // Up to this many weights fit in a word with all the bits that they need.
  static constexpr u32 kMostWithoutTotal = 1 << 20;

  SA_INLINE Settled(const SampleRequest& request, Index row)
      : temperature(larger<Real>(0, request.temperature.at<Real>(row))),
        ruler(temperature, kLog2OfE),
        top_k(request.top_k.clamped(row, 0, request.tokens)) {
    if (top_k == request.tokens) top_k = 0;
  }

  SA_INLINE bool is_greedy() const { return temperature == 0 || top_k == 1; }
  SA_INLINE bool needs_total() const {
    return !is_greedy() && (top_k == 0 || top_k >= kMostWithoutTotal);
  }

  Real temperature;
  Ruler<Real> ruler;
  u32 top_k;  // 0 keeps all
};

// The rest of them, which only the draw needs.
struct Filters {
  SA_INLINE Filters(const SampleRequest& request, Index row)
      : top_p(clamped(request.top_p.at<float>(row), 0.0f, 1.0f)) {
    const float min_p = clamped(request.min_p.at<float>(row), 0.0f, 1.0f);
    has_min_p = min_p > 0;
    deepest = has_min_p ? -sycl::log2(min_p) : kInfinity<float>;
  }

  float top_p;
  bool has_min_p;
  float deepest;  // that min_p keeps
};

SA_INLINE float uniform_of(const SampleRequest& request, Index row) {
  return clamped(request.uniform.at<float>(row), 0.0f, 1 - 0x1p-24f);
}

// A slab of rows. Each table has an entry for each chunk of each of them.
template <class Bits>
struct SampleJob {
  using Real = RealOf<Bits>;

  SA_INLINE Logits<Bits> logits(Index row) const {
    return {static_cast<const Bits*>(request.logits) + row * request.tokens,
            static_cast<u32>(request.tokens), request.dtype.kind};
  }

  SampleRequest request;
  Index first_row;
  u32 chunks;    // of one row
  Real* maxima;  // a batch may be read from any entry
  float* sums;   // of the weights, with the chunk's greatest as 1; only if the row needs its total
  u32* live;     // the chunks that may hold a kept token, ascending
  u64* masses;   // their kept weight
};

}  // namespace sa
