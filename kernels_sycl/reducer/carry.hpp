// What each tile of a scan starts from: the sum of what its first segment has in the tiles before.
//
// A tile's carry is never less than the one before, unless a negative value lies between them.
// Rounding keeps order, so that holds if each carry is a + (b + (c + ...)), in which `a` is a
// running sum over large nodes, `b` one over the children of the next node, and so on, and if a
// node's own value is that same expression up to its end.
#pragma once

#include "reducer/job.hpp"

namespace sa {

template <class Op>
struct CarryTiles {
  using Value = typename Op::Value;
  static constexpr int kRun = 8;  // a node of the tree has so many runs of so many children
  static_assert(kRun * kRun == kFanIn);

  Op op;
  ReduceJob job;
  CarryStep step;

  SA_INLINE void operator()(Index cell) const {
    const Index width = job.columns.size();
    const Index nth = width == 1 ? cell : cell / width, column = cell - nth * width;
    Value* tails = static_cast<Value*>(job.tails) + column;
    // A node holds what its tiles leave open, which the tile after them carries.
    Index span = 1;
    for (int level = 0; step.makes_nodes && level <= step.levels; ++level) span *= kFanIn;
    const Index tile = step.makes_nodes ? (nth + 1) * span : nth;
    Index first = std::min(job.segments.start(tile).begin / job.segments.tile, tile);
    Index stop = tile, size = job.segments.tiles;
    Value value = identity_of<Op, 1>();
#pragma unroll 1
    for (int level = 0; level <= step.levels; ++level, first /= kFanIn, stop /= kFanIn) {
      if (!step.makes_nodes) {
        const Index parent = level < step.levels ? stop / kFanIn * kFanIn : 0;
        value = joined(tails, {std::max(first, parent), stop}, value);
        if (first >= parent) break;
      } else if (level == step.levels) {
        const Range earlier{std::max(first, stop - kFanIn), stop - 1};
        tails[(size + nth) * width] = joined(tails, earlier, tails[earlier.end * width]);
      }
      tails += size * width;
      size /= kFanIn;
    }
    if (!step.makes_nodes) static_cast<Value*>(job.heads)[cell] = value;
  }

  // Puts `entries` of a level before `value`.
  SA_INLINE Value joined(const Value* level, Range entries, Value value) const {
    Value runs = identity_of<Op, 1>();
#pragma unroll 1
    for (Index first = entries.begin / kRun * kRun; first < entries.end; first += kRun) {
      Value leaves[kRun] = {Op::kIdentity};  // the identity workaround: see ReduceTiles
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        const bool counts = first + i >= entries.begin && first + i < entries.end;
        leaves[i] = counts ? level[(first + i) * job.columns.size()] : identity_of<Op, 1>();
      }
      Value run = leaves[0];
#pragma unroll
      for (int i = 1; i < kRun; ++i) run = op(run, leaves[i]);
      if (first + kRun <= entries.end) {
        runs = op(runs, run);
      } else {
        value = op(run, value);
      }
    }
    return op(runs, value);
  }
};

}  // namespace sa
