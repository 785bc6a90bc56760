// GPU, several columns: a work-item walks a few columns down the rows, and its neighbours take the
// next ones.
#pragma once

#include "reducer/job.hpp"

namespace sa {

// The columns from `column` on, of `left` elements that are of one table. It returns a bit for each
// that is not skipped.
template <class Op, class Values, int kRows>
SA_INLINE u32 load_rows(const Op& op, const Source& source, const RowFinder& finder,
                        Values (&values)[kRows], Index first, int left, Index column) {
  using Elements = Reader<Op, lanes_across(sizeof(typename Op::Value)), true>;
  const Elements elements(op, source);
  Index rows[kRows];
  typename Elements::Words words[kRows];
  const u32 found = finder.find_in_table(rows, first, left);
  elements.fetch_rows(words, rows, column);
  const u32 head = Op::kWeighs && source.weights.data && source.head_columns
                       ? u32(column) / u32(source.head_columns)
                       : 0;
  elements.lift_all(
      values, words, [&](int r) { return typename Elements::Words(first + r); },
      [&](int r) { return elements.weight(first + std::min(r, left - 1), head); });
  return found;
}

// An item takes a whole segment. That needs no tiles, and so no search and no join.
template <class Op, int kUsualBytes = 0>
struct ReduceShortSegments {
  static constexpr int kLanes = lanes_across(sizeof(typename Op::Value));
  static constexpr int kRows = kBytesInFlight <= 64 ? 3 : kUsualBytes ? 6 : 4;
  using Values = typename Op::template Of<kLanes>;
  static constexpr int kMaxGroupSize = 128;
  static constexpr int kResidentGroups = kUsualBytes ? 7 : 4;

  Op op;
  ReduceJob job;
  Range segments;
  Index strips;

  void operator()(const Workers& workers) const {
    ReduceShortSegments known = *this;
    assume_usual<kUsualBytes>(known.op, known.job);
    known.walk(workers.id() * workers.size() + workers.rank());
  }

  SA_INLINE void walk(Index item) const {
    if (item >= segments.size() * strips) return;
    const Index segment = item / strips, column = (item - segment * strips) * kLanes;
    const Range range{job.segments.offset(segment), job.segments.offset(segment + 1)};
    if (job.segments.shortness && !job.segments.are_short()) return;
    RowFinder finder(job.source, range.begin);
    Values total = identity_of<Op, kLanes>();
#pragma unroll 1
    for (int at = 0, size = range.size(), left; at < size; at += left) {
      left = finder.reach(range.begin + at, std::min(size - at, kRows));
      // The identity workaround: see ReduceTiles.
      Values partials[kRows] = {identity_of<Op, kLanes>()};
      const u32 found = load_rows(op, job.source, finder, partials, range.begin + at, left, column);
      Values sum = identity_of<Op, kLanes>();
#pragma unroll
      for (int r = 0; r < kRows; ++r) {
        if (found >> r & 1) sum = op(sum, partials[r]);
      }
      total = op(total, sum);
    }
    job.write(op, job.segments.row_of(segment), column, total, range,
              std::min<Index>(job.row_size - column, kLanes));
  }
};

// An item takes a tile. It loads several rows at a time wherever the segments end, so that all
// items of a sub-group keep step and no length of segment is slower than another.
template <class Op, int kUsualBytes = 0>
struct ReduceColumns {
  using Value = typename Op::Value;
  static constexpr int kLanes = lanes_across(sizeof(Value));
  static constexpr int kRows = kBytesInFlight / (kLanes * sizeof(Value)) / 2;
  static constexpr int kBranch = 128;  // rows, so that no sum has many terms
  using Elements = Reader<Op, kLanes, true>;
  using Values = typename Elements::Values;
  static constexpr int kMaxGroupSize = 128;
  static constexpr int kResidentGroups = kUsualBytes ? 5 : 4;

  Op op;
  ReduceJob job;
  Range tiles;
  Index strips;

  void operator()(const Workers& workers) const {
    ReduceColumns known = *this;
    assume_usual<kUsualBytes>(known.op, known.job);
    known.walk(workers);
  }

  SA_INLINE void walk(const Workers& workers) const {
    const Index item = workers.id() * workers.size() + workers.rank();
    if (item >= tiles.size() * strips || job.segments.are_short()) return;
    const Index nth = tiles.begin + item / strips;
    const Index column = job.columns.begin + item % strips * kLanes;
    const int count = std::min<Index>(job.columns.end - column, kLanes);
    const Range tile = job.segments.tile_range(nth);
    const int size = tile.size();
    RowFinder finder(job.source, tile.begin);
    SegmentCursor cursor(job.segments, nth);
    Values total = identity_of<Op, kLanes>(), branch = total;

    // The segment in hand, counted from the tile's start. One that the tile does not close has no
    // end.
    int begin, end;
    const auto advance = [&]() __attribute__((always_inline)) {
      const bool is_closed = cursor.advance();
      const Range range = cursor.range();
      begin = std::clamp<Index>((is_closed ? range.begin : range.end) - tile.begin, 0, size);
      end = is_closed ? range.end - tile.begin : kMax<int>;
    };
    advance();
    int at = 0, in_branch = 0;
    do {
      const int left = finder.reach(tile.begin + at, std::min(size - at, kRows));
      Values partials[kRows] = {
          identity_of<Op, kLanes>()};  // the identity workaround: see ReduceTiles
      const u32 found =
          left ? load_rows(op, job.source, finder, partials, tile.begin + at, left, column) : 0;
      for (;;) {
        const int from = std::clamp(begin - at, 0, kRows), stop = std::min(end - at, kRows);
        const u32 own = found >> from << from & ((1u << stop) - 1);
        Values sum = identity_of<Op, kLanes>();
#pragma unroll
        for (int r = 0; r < kRows; ++r) {
          if (own >> r & 1) sum = op(sum, partials[r]);
        }
        branch = op(branch, sum);
        if (end > at + left) break;
        if (column == 0) job.segments.labels.write(cursor.segment(), cursor.range());
        if (job.results && !job.only_opens)
          job.finish(op, nth, column, job.segments.row_of(cursor.segment()), cursor.range(),
                     op(total, branch), count);
        total = branch = identity_of<Op, kLanes>();
        advance();
      }
      at += left;
      if (std::is_floating_point_v<typename Op::Number> && (in_branch += left) >= kBranch) {
        total = op(total, std::exchange(branch, identity_of<Op, kLanes>()));
        in_branch = 0;
      }
    } while (at < size);
    if (job.results) job.leave<Op>(job.tails, nth, column, op(total, branch), count);
  }
};

}  // namespace sa
