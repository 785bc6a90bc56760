// GPU, several columns: a work-item walks a few columns down one tile, and its neighbours take the
// next ones. It loads several rows at a time wherever the segments end, so that all items of a
// sub-group keep step and no length of segment is slower than another.
#pragma once

#include "reducer/job.hpp"

namespace sa {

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
    if (item >= tiles.size() * strips) return;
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
      const u32 found = left ? load(finder, partials, tile.begin + at, left, column) : 0;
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
      if ((in_branch += left) >= kBranch) {
        total = op(total, std::exchange(branch, identity_of<Op, kLanes>()));
        in_branch = 0;
      }
    } while (at < size);
    if (job.results) job.leave<Op>(job.tails, nth, column, op(total, branch), count);
  }

  SA_INLINE u32 load(const RowFinder& finder, Values (&values)[kRows], Index first, int left,
                     Index column) const {
    const Elements elements(op, job.source);
    Index rows[kRows];
    typename Elements::Words words[kRows];
    const u32 found = finder.find_in_table(rows, first, left);
    elements.fetch_rows(words, rows, column);
    elements.lift_all(
        values, words, [&](int r) { return typename Elements::Words(first + r); },
        [&](int r) { return elements.weight(first + std::min(r, left - 1)); });
    return found;
  }
};

}  // namespace sa
