// Scans. A first round leaves what each tile has open, and the tree over those gives each tile the
// value that it starts from. Every result is then a short sum of partial sums, never a difference.
//
// A running float sum never steps down before a negative element. Within a stretch that follows
// from the form of its sums (see carry.hpp). But the next stretch starts from a sum in another
// order, so results are capped by that start, unless a negative element lies between.
#pragma once

#include "reducer/cpu.hpp"

namespace sa {

template <class Op>
struct ScanKernel {
  using Value = typename Op::Value;
  using Number = typename Op::Number;
  static constexpr bool kCaps = Op::kWeighs && std::is_floating_point_v<Number>;

  Op op;
  ReduceJob job;
  ScanStep step;

  // What the tile's first segment has before the tile.
  template <int N>
  SA_INLINE auto carried(Index tile, Index column, int count) const {
    if (tile == 0) return identity_of<Op, N>();
    const Value* first = static_cast<const Value*>(job.heads) + tile * job.columns.size() +
                         (column - job.columns.begin);
    return typename Op::template Of<N>{
        make_lanes<N>([&](int i) { return first[std::min(i, count - 1)].at[0]; })};
  }

  // An empty range makes the identity the empty value.
  template <class Values>
  SA_INLINE void write(Index row, Index column, const Values& values, int count = 1) const {
    job.write(op, row, column, values, {0, !step.is_exclusive}, count);
  }

  // After a walk that left `rows` open, with these sums. `falls` has a bit for each lane that
  // met a negative element.
  template <int N>
  SA_INLINE void cap(Index tile, Range rows, Index column, int count, Lanes<Number, N> sums,
                     u32 falls) const {
    if constexpr (kCaps) {
      if (tile + 1 == job.segments.tiles) return;
      const auto next = carried<N>(tile + 1, column, count).at[0];
      const u32 passed = any_bits(lane_bits(sums > next, 0)) & ~falls & low_bits(count);
#pragma unroll 1
      for (u32 rest = passed; rest; rest &= rest - 1) {
        const int lane = sycl::ctz(rest), bytes = op.result_dtype.bytes;
        const auto number = [&](typename Op::Word word) __attribute__((always_inline)) {
          return numbers_from<Number>(word, op.result_dtype);
        };
        const u64 limit = op.stored(lane_of(next, lane));
#pragma unroll 1
        for (Index row = rows.end; row-- > rows.begin;) {
          const Index at = row * job.row_size + column + lane;
          if (!(number(load_bits(job.results, bytes, at)) > number(limit))) break;
          store_bits(job.results, bytes, at, limit);
        }
      }
    }
  }

  // For elements that lie in no segment.
  SA_INLINE void copy(Index row, Index column) const {
    const Source& source = job.source;
    const typename Op::Word word =
        load_bits(source.values, source.dtype.bytes, row * source.row_stride + column);
    job.write(op, row, column, op.lift(word, source.dtype, word), {0, 1});
  }
};

// CPU, one column.
template <class Op>
struct ScanColumn : ScanKernel<Op> {
  using Base = ScanKernel<Op>;
  using Base::job, Base::op, Base::step;
  using Value = typename Op::Value;
  static constexpr int kLanes = CpuKernel<Op>::kLanes, kBranch = 256;
  using Values = typename CpuKernel<Op>::Values;

  // Lane i is lane `source(i)` of `values`, or the identity if that is negative.
  template <class Source>
  static SA_INLINE Values moved(Values values, Source source) {
    const auto identity = identity_of<Op, 1>().at[0];
    return {make_lanes<kLanes>(
        [&](int i) { return source(i) < 0 ? identity : values.at[0][source(i)]; })};
  }

  // The upper half of each block of lanes gets the lower half's total.
  template <int kHalf = 1>
  SA_INLINE Values running(Values values) const {
    if constexpr (kHalf < kLanes) {
      const auto lower_total = [](int i) { return i & kHalf ? i / kHalf * kHalf - 1 : -1; };
      return running<2 * kHalf>(op(moved(values, lower_total), values));
    }
    return values;
  }

  void operator()(const Solo& solo) const {
    const Range tile = job.segments.tile_range(solo.id()), inside = job.segments.inside();
    for (Index row = tile.begin; row < std::min(inside.begin, tile.end); ++row) this->copy(row, 0);
    for (Index row = std::max(inside.end, tile.begin); row < tile.end; ++row) this->copy(row, 0);
    typename CpuKernel<Op>::Elements elements(op, job.source);
    const typename Op::Word* plain = elements.plain_values();
    SegmentCursor cursor(job.segments, solo.id());
    Value carry = this->template carried<1>(solo.id(), 0, 1);
    // The copies stay in registers, whatever the stores may alias.
    const auto scan_short = [&, op = op, is_exclusive = step.is_exclusive,
                             results = static_cast<Op::Number*>(job.results)](Index, Range range) {
      Value sum = carry = identity_of<Op, 1>();
#pragma unroll 1
      for (Index i = range.begin; i < range.end; ++i) {
        const Value value = op.lift(plain[i], {Kind::kFloat, sizeof *plain}, plain[i]);
        const Value earlier = std::exchange(sum, op(sum, value));
        results[i] = op.finished(choose(is_exclusive, earlier, sum), {0, !is_exclusive});
      }
    };
    const Index few = plain && op.is_native ? CpuKernel<Op>::kFewElements : -1;
    for (bool is_closed = true; is_closed; carry = identity_of<Op, 1>()) {
      if (const Index length = job.segments.length;
          length && length <= few && cursor.range().end >= tile.begin) {
        for (Range rest = cursor.pass_equal(); rest.size() > 0; rest.begin += length)
            [[clang::always_inline]]
          scan_short(0, {rest.begin, rest.begin + length});
      }
      is_closed = cursor.advance_past(few, scan_short);
      const Range range =
          is_closed ? cursor.range() : Range{cursor.range().end, std::min(tile.end, inside.end)};
      const Range rows{std::max(range.begin, tile.begin), range.end};
      const Values base{carry.at[0]};
      Values total = identity_of<Op, kLanes>(), least = total;
      for (Index first = rows.begin; first < rows.end;) {
        Values branch = identity_of<Op, kLanes>();
        const auto add = [&](Values values, bool is_exclusive) __attribute__((always_inline)) {
          if constexpr (Base::kCaps) least.at[0] = smaller(least.at[0], values.at[0]);
          values = running(values);
          const Values own = is_exclusive ? moved(values, [](int i) { return i - 1; }) : values;
          const Values earlier =
              std::exchange(branch, op(branch, Values{values.at[0][kLanes - 1]}));
          return op(base, op(total, op(earlier, own)));
        };
        const Index end = std::min(first + kBranch, rows.end);
#pragma unroll 1
        for (; few > 0 && !step.is_exclusive && first + kLanes <= end; first += kLanes) {
          store_lanes(static_cast<Op::Number*>(job.results) + first,
                      op.finished(add(elements.lift_plain(plain + first, 0), false), {0, 1}));
        }
#pragma unroll 1
        for (; first < end; first += kLanes) {
          const int count = std::min<Index>(end - first, kLanes);
          typename CpuKernel<Op>::Words words[1];
          const u32 found = elements.fetch(words, first, count);
          this->write(first, 0,
                      add(elements.lift_elements(words[0], found, first), step.is_exclusive),
                      count);
        }
        total = op(total, branch);
      }
      if (!is_closed)
        this->template cap<1>(solo.id(), rows, 0, 1, op(base, total).at[0][0],
                              least_of(least.at[0]) < 0);
    }
  }
};

// Several columns: a work-item walks a strip of them down one tile. A GPU's strip is one wide load.
template <class Op, bool kOnGpu>
struct ScanColumns : ScanKernel<Op> {
  using Base = ScanKernel<Op>;
  using Base::job, Base::op, Base::step;
  static constexpr int kLanes =
      kOnGpu ? lanes_across(sizeof(typename Op::Value)) : CpuKernel<Op>::kLanes;
  static constexpr int kStrip = kOnGpu ? kLanes : 128, kVectors = kStrip / kLanes, kBranch = 64;
  static constexpr int kMaxGroupSize = 128, kResidentGroups = 4, kRowsAhead = 4;
  using Elements = Reader<Op, kLanes, kOnGpu>;

  Range tiles;
  Index strips;

  void operator()(const auto& workers) const {
    const Index item = workers.id() * workers.size() + workers.rank();
    if (item >= tiles.size() * strips) return;
    const Index nth = tiles.begin + item / strips;
    const Range columns = block_of(item % strips, kStrip, job.columns);
    const Range tile = job.segments.tile_range(nth), inside = job.segments.inside();
    const auto for_each_vector = [&](auto visit) __attribute__((always_inline)) {
#pragma unroll 1
      for (int v = 0; v < kVectors && v * kLanes < columns.size(); ++v) [[clang::always_inline]]
        visit(v, columns.begin + v * kLanes, std::min<int>(columns.size() - v * kLanes, kLanes));
    };
    const Source source = job.source.for_a_scan();
    const Elements elements(op, source);
    SegmentCursor cursor(job.segments, nth);
    bool is_closed = cursor.advance();
    const auto identity = identity_of<Op, kLanes>();
    // The identity workaround: see ReduceTiles.
    typename Elements::Values partials[3][kVectors] = {{identity}};
    auto &carries = partials[0], &totals = partials[1], &branches = partials[2];
    // A running minimum in their place crashes Intel's GPU compiler.
    using Truths = Lanes<std::make_signed_t<typename Op::Word>, kLanes>;
    Truths negatives[kVectors] = {};
    for_each_vector([&](int v, Index column, int count) {
      carries[v] = this->template carried<kLanes>(nth, column, count);
      totals[v] = branches[v] = identity;
    });

    // On a CPU each vector goes down several rows, but not so many that wide ones leave the cache.
    const typename Op::Word* plain = kOnGpu || !op.is_native ? nullptr : elements.plain_values();
    const Index together = columns.size() <= 4 * kLanes ? kBranch : 4;
    for (Index first = tile.begin, stop; first < tile.end; first = stop) {
      stop = first + 1;
      if (first < inside.begin || first >= inside.end) {
#pragma unroll 1
        for (Index column = columns.begin; column < columns.end; ++column)
          this->copy(first, column);
        continue;
      }
      const bool begins = is_closed && first >= cursor.range().end;
      while (is_closed && first >= cursor.range().end) is_closed = cursor.advance();
      if constexpr (!kOnGpu) {
        stop = std::min(
            {(first | (together - 1)) + 1, tile.end, is_closed ? cursor.range().end : inside.end});
      }
      // The processor does not foresee a strip's short rows.
      if (plain && strips > 1) {
#pragma unroll 1
        for (Index row = first + kRowsAhead; row < std::min(stop + kRowsAhead, tile.end); ++row) {
          const int bytes = columns.size() * sizeof *plain;
          prefetch(plain + row * source.row_stride + columns.begin, bytes);
          prefetch(static_cast<Op::Number*>(job.results) + row * job.row_size + columns.begin,
                   bytes);
        }
      }
      for_each_vector([&](int v, Index column, int count) {
        if (begins) carries[v] = totals[v] = branches[v] = identity, negatives[v] = 0;
        if (first % kBranch == 0) totals[v] = op(totals[v], std::exchange(branches[v], identity));
        auto branch = branches[v];
        Truths falls = negatives[v];
        const auto add = [&](auto values) __attribute__((always_inline)) {
          if constexpr (Base::kCaps) falls |= values.at[0] < 0;
          const auto earlier = std::exchange(branch, op(branch, values));
          return op(carries[v], op(totals[v], choose(step.is_exclusive, earlier, branch)));
        };
        const Index stride = job.source.row_stride;
        if (plain && (stop - 1) * stride + column + kLanes <= job.source.size) {
#pragma unroll 1
          for (Index row = first; row < stop; ++row) {
            const auto sums = add(elements.lift_plain(plain + row * stride + column, 0));
            store_first(static_cast<Op::Number*>(job.results) + row * job.row_size + column,
                        op.finished(sums, {0, !step.is_exclusive}), count);
          }
        } else {
#pragma unroll 1
          for (Index row = first; row < stop; ++row) {
            typename Elements::Words words[1];
            elements.fetch_rows(words, {row}, column);
            this->write(row, column, add(elements.lift_row(words[0], true, row, 1)), count);
          }
        }
        branches[v] = branch, negatives[v] = falls;
      });
    }
    if (is_closed) return;
    const Range open{std::max(cursor.range().end, tile.begin), std::min(inside.end, tile.end)};
    for_each_vector([&](int v, Index column, int count) {
      this->template cap<kLanes>(nth, open, column, count,
                                 op(carries[v], op(totals[v], branches[v])).at[0],
                                 any_bits(lane_bits(negatives[v], 0)));
    });
  }
};

}  // namespace sa
