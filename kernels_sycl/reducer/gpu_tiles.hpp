// GPU, one column: a team of one sub-group walks a tile. It makes a segmented scan of each stretch,
// from which each segment takes the value at its end.
#pragma once

#include "reducer/job.hpp"
#include "reducer/stretch_ends.hpp"

namespace sa {

// What some neighbouring elements leave open.
template <class Value>
struct Open {
  Value value;  // since the last end
  u32 ends;     // 0 if no segment ends among them
};

template <class Op, class Value>
SA_INLINE Open<Value> join_open(const Op& op, Open<Value> a, Open<Value> b) {
  return {choose(b.ends, b.value, op(a.value, b.value)), a.ends | b.ends};
}

// A segmented scan that exchanges only the values. In place of the total it gives what runs to this
// lane's end. If `kNests`, its sums have the form that never steps down (see carry.hpp).
template <bool kNests = false, class Op, class Value>
SA_INLINE Scanned<Open<Value>> scan_open(const SubGroup& sub, const Op& op, Open<Value> mine) {
  const SubGroup::Mask ending = sub.ballot(mine.ends) & ~sub.lanes_above();
  const int reach = ending ? sub.lane() - (8 * sizeof(ending) - 1 - sycl::clz(ending)) : sub.lane();
  Value upto = mine.value;
#pragma unroll
  for (int distance = 1; distance < sub.width(); distance *= 2) {
    if constexpr (kNests) {
      const int source = sub.lower_half_end(distance);
      const Value below = sub.from_lane(upto, source);
      if (static_cast<u32>(sub.lane() - source - 1) < static_cast<u32>(reach))
        upto = op(below, upto);
    } else {
      const Value below = sub.from_below(upto, distance);
      if (distance <= reach) upto = op(below, upto);
    }
  }
  return {{choose(sub.lane() == 0, identity_of<Op, 1>(), sub.from_below(upto, 1)),
           (ending & sub.lanes_below()) != 0},
          {upto, ending != 0}};
}

// What a lean kernel reads for a sum of float32 through indices, with or without weights.
struct Products {
  static constexpr DType kSingle{Kind::kFloat, 4};

  static bool suit(const auto& op, const ReduceJob& job) {
    const Source& source = job.source;
    return source.values && job.results && source.indices.data && source.dtype == kSingle &&
           op.is_native && (!source.weights.data || source.weights.dtype == kSingle) &&
           source.rows < kMax<int> && !source.tables && !source.skips_nan && !source.is_gathered &&
           !job.combines;
  }

  // A stretch's terms go to local memory, so that neighbouring lanes load neighbouring indices.
  // Those that are skipped, and those from `left` on, are the sum's identity.
  SA_INLINE void stage(const SubGroup& sub, Fields<float, 1>* staged, Index first, int left) const {
    constexpr int kAtOnce = kBytesInFlight / 8;
#pragma unroll 1
    for (int part = 0; part < kTailBits; part += kAtOnce) {
      const int own = part * sub.width() + sub.lane();
      u32 found[kAtOnce];
      indices.typed([&]<class T>(const T* data) {
        load_padded(found, sub.width(), left - own, rows, [&](int i) -> u32 {
          return std::min<std::make_unsigned_t<T>>(data[first + own + i], rows);
        });
      });
      float terms[kAtOnce], factors[kAtOnce];
      load_padded(factors, sub.width(), weights ? left - own : 0, 1.0f,
                  [&](int i) { return weights[first + own + i]; });
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) terms[i] = found[i] < rows ? values[found[i]] : 0;
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i)
        staged[padded(own + i * sub.width())] = {found[i] < rows ? terms[i] * factors[i] : -0.0f};
    }
    sub.sync();
  }

  const float* values;
  const float* weights;
  Indices indices;
  u32 rows;
};

template <class Op, int kUsualBytes = 0, bool kOfProducts = false>
struct ReduceTiles {
  using Value = typename Op::Value;
  static constexpr int kItems = kTailBits, kLanes = 4;
  // Whether a lane's registers hold all its elements while it finds the ends. It changes no result.
  static constexpr bool kHoldsAll =
      (kUsualBytes && Op::kIsPlain && !kOfProducts) || kBytesInFlight >= 8 * kItems;
  // Found by trial: with these, no kernel of 4-byte numbers spills on Intel's or AMD's GPUs.
  static constexpr int kAtOnce = kHoldsAll                                             ? kItems
                                 : sizeof(Value) > 8 && sizeof(typename Op::Word) == 4 ? 8
                                                                                       : 4;
  using Elements = Reader<Op, kLanes, true>;
  static constexpr int kMaxGroupSize = 32;
  static constexpr int kResidentGroups =
      kUsualBytes ? (sizeof(Value) == 4 && !kOfProducts ? 32 : 24) : 16;

  Op op;
  ReduceJob job;

  struct Local {
    Value* staged;  // at each end
    StretchEnds::Local ends;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Value>(padded(memory.group_size * kItems)), StretchEnds::lay_out(memory)};
  }

  void operator()(const Team& team, Local local) const {
    ReduceTiles known = *this;
    assume_usual<kUsualBytes>(known.op, known.job);
    if constexpr (kUsualBytes > 0) known.job.source.indices = {}, known.job.source.tables = nullptr;
    const Source& source = job.source;
    known.walk(
        team.sub, team.id(), local,
        {static_cast<const float*>(source.values), static_cast<const float*>(source.weights.data),
         source.indices, static_cast<u32>(source.rows)});
  }

  SA_INLINE void walk(const SubGroup& sub, Index nth, Local local, const Products& products) const {
    const Segments& segments = job.segments;
    const Range tile = segments.tile_range(nth);
    const int size = tile.size();
    const Elements elements(op, job.source);
    StretchEnds ends(sub, segments, nth, local.ends);
    const bool has_keys = segments.labels.copy_noted(sub, nth, segments.tile / kTailBits,
                                                     ends.start(), ends.segments_in_tile());
    Value* mine = local.staged + padded(sub.lane() * kItems);
    Value carry = identity_of<Op, 1>();
    int at = 0;
#pragma unroll 1
    do {
      if constexpr (kOfProducts) products.stage(sub, local.staged, tile.begin + at, size - at);
      // Scan each lane's elements.
      Open<Value> open{identity_of<Op, 1>(), kHoldsAll ? 0 : ends.advance(at)};
#pragma unroll 1
      for (int part = 0; part < kItems; part += kAtOnce) {
        const int own = at + sub.lane() * kItems + part;
        typename Elements::Words words[kAtOnce / kLanes];
        u32 found = low_bits(kAtOnce);
        if constexpr (kOfProducts) {
#pragma unroll
          for (int i = 0; i < kAtOnce / kLanes; ++i)
            words[i] = make_lanes<kLanes>(
                [&](int lane) { return same_bits<u32>(mine[part + i * kLanes + lane].at[0]); });
        } else {
          found = elements.fetch(words, tile.begin + own, job.results ? size - own : 0);
        }
        if (kHoldsAll) open.ends = ends.advance(at);  // while the loads are in flight
        if (!job.results) break;
        // The identity workaround. Intel's GPU compiler has filled the registers of such an array
        // wrongly for 64-bit values on Max-series GPUs, unless it was brace-initialised with the
        // identity in its declaration; filling it afterwards did not help. Keep this form. No
        // result depends on what it puts there.
        typename Elements::Values partials[kAtOnce / kLanes] = {identity_of<Op, kLanes>()};
        elements.lift_all(partials, words, found, tile.begin + own);
#pragma unroll
        for (int i = 0; i < kAtOnce; ++i) {
          open.value = op(open.value, value_in(partials[i / kLanes], i % kLanes));
          if (open.ends >> part >> i & 1)
            mine[part + i] = std::exchange(open.value, identity_of<Op, 1>());
        }
      }

      // Carry into each lane's first segment from all before it.
      if (job.results) {
        const auto scanned = scan_open(sub, op, open);
        if (open.ends) {
          Value& first = mine[sycl::ctz(open.ends)];
          first = op(join_open(op, {carry, 0}, scanned.before).value, first);
        }
        carry = sub.from_lane(join_open(op, {carry, 0}, scanned.total).value, sub.width() - 1);
      }
      sub.sync();
      if (ends.count() && !job.only_opens) write(sub, nth, ends, local.staged, at, has_keys);
      sub.sync();
    } while ((at += sub.width() * kItems) < size);
    if (job.results && sub.lane() == 0) job.leave<Op>(job.tails, nth, 0, carry);
  }

  // A lane for each of the stretch's segments.
  SA_INLINE void write(const SubGroup& sub, Index tile, const StretchEnds& ends,
                       const Value* staged, int at, bool has_keys) const {
    const auto value_of = [&](int begin, int end) __attribute__((always_inline)) {
      return choose(end > begin, staged[padded(std::max(end - 1 - at, 0))], identity_of<Op, 1>());
    };
    const auto finish = [&](Index segment, int begin, int end) __attribute__((always_inline)) {
      job.finish(op, tile, 0, segment, ends.in_array(begin, end), value_of(begin, end));
    };
    if (!ends.are_listed()) [[unlikely]] {
      ends.walk(finish);
      return;
    }

    const int count = ends.count();
    if (!has_keys) {
      job.segments.labels.write_all(sub, ends.first_segment(), count, [&](int nth) {
        return ends.in_array(ends.bound(nth), ends.bound(nth + 1));
      });
    }
    if (!job.results) return;
    const bool is_direct = op.is_native && !job.combines && !job.segments.slots.data;
    auto* results = static_cast<Op::Number*>(job.results) + ends.first_segment();
#pragma unroll 1
    for (int nth = sub.lane(); nth < count; nth += sub.width()) {
      const int begin = ends.bound(nth), end = ends.bound(nth + 1);
      if (is_direct && begin >= 0) {
        results[nth] = op.finished(value_of(begin, end), ends.in_array(begin, end));
      } else {
        finish(ends.first_segment() + nth, begin, end);
      }
    }
  }
};

}  // namespace sa
