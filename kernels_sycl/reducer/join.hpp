// What the tiles leave undone: the segments that cross their edges, and crowds of empty ones.
#pragma once

#include "reducer/job.hpp"

namespace sa {

// Reduces read(i) over `range`, as a shallow tree: rounding errors grow with its depth, which is
// 3 + size / 8.
template <class Op, class Read>
SA_INLINE auto fold(const Op& op, Range range, Read read) {
  using Value = typename Op::Value;
  constexpr int kLeaves = 4;  // of each half of a step. Only NVIDIA's registers hold both halves.
  Value sum = identity_of<Op, 1>();
#pragma unroll 1
  for (Index first = range.begin; first < range.end;) {
    Value both = identity_of<Op, 1>();
#pragma unroll(kBytesInFlight / 64)
    for (int half = 0; half < 2; ++half, first += kLeaves) {
      Value leaves[kLeaves] = {Op::kIdentity};  // the identity workaround: see ReduceTiles
#pragma unroll
      for (int i = 0; i < kLeaves; ++i)
        leaves[i] = first + i < range.end ? read(first + i) : identity_of<Op, 1>();
      const Value own = op(op(leaves[0], leaves[1]), op(leaves[2], leaves[3]));
      both = half ? op(both, own) : own;
    }
    sum = op(sum, both);
  }
  return sum;
}

template <class Op>
struct JoinTiles {
  using Value = typename Op::Value;

  Op op;
  ReduceJob job;
  JoinStep step;

  SA_INLINE bool is_idle() const { return job.segments.are_short(); }

  SA_INLINE void operator()(Index cell) const {
    const Segments& segments = job.segments;
    const Index width = job.columns.size();
    const Index nth = width == 1 ? cell : cell / width, column = cell - nth * width;
    Value* tails = static_cast<Value*>(job.tails) + column;
    Value value = identity_of<Op, 1>();
    if (step.kind == JoinStep::Kind::kTree) {
      tails[(step.level.end + nth) * width] =
          climb(tails, block_of(nth, kFanIn, step.level), value, 0);
      return;
    }
    // A loop apart: Intel's CPU compiler gets one wrong that only some items of a sub-group test
    // in.
    if (step.kind == JoinStep::Kind::kBlank || nth >= segments.tiles) {
      const bool is_crowd = step.kind == JoinStep::Kind::kJoin;
      const Range rows = is_crowd ? segments.crowd(nth - segments.tiles) : Range{0, 1};
#pragma unroll 1
      for (Index row = rows.begin; row < rows.end; ++row) {
        if (!is_crowd || segments.offset(row) == segments.offset(row + 1))
          job.write(op, segments.row_of(row), job.columns.begin + column, value, {});
      }
      return;
    }
    const TileStart start = segments.start(nth);
    if (start.begin >= nth * segments.tile || segments.start(nth + 1).segment == start.segment)
      return;
    const Range range{start.begin, job.head_ends[nth]};
    if (const Index row = segments.destination(segments.row_of(start.segment), range); row >= 0) {
      value = climb(tails, {start.begin / segments.tile, nth},
                    static_cast<const Value*>(job.heads)[cell], segments.tiles);
      job.write(op, row, job.columns.begin + column, value, range);
    }
  }

  // Adds `todo` of a level with `size` entries, taking from each level only what its parents do not
  // cover whole.
  SA_INLINE Value climb(const Value* level, Range todo, Value value, Index size) const {
    const Index width = job.columns.size();
#pragma unroll 1
    while (todo.size() > 0) {
      const Range parents{ceil_div(todo.begin, kFanIn), todo.end / kFanIn};
      Range part = todo;
      if (size > kTopLevel && parents.size() > 0) {
        part = todo.begin < parents.begin * kFanIn ? Range{todo.begin, parents.begin * kFanIn}
                                                   : Range{parents.end * kFanIn, todo.end};
      }
      if (part.size() == 0) {
        level += size * width;
        size /= kFanIn;
        todo = parents;
        continue;
      }
      value = op(value, fold(op, part, [&](Index i) { return level[i * width]; }));
      todo = part.begin == todo.begin ? Range{part.end, todo.end} : Range{todo.begin, part.begin};
    }
    return value;
  }
};

}  // namespace sa
