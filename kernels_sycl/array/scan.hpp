#pragma once

#include "array/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {

// An exclusive scan in place, for tables with an entry per tile. T{} must be the identity.
template <class T, class Op>
void exclusive_scan(Launcher& launcher, T* data, Index count, Op op) {
  const auto tuning = launcher.tuning<ArrayTuning>();
  const Index block =
      std::max(tuning.smallest_scan_block, ceil_div(count, tuning.most_scan_blocks));
  const Index blocks = ceil_div(count, block);
  T* totals = launcher.scratch<T>(blocks);
  for (const bool totals_only : {true, false}) {
    launch_either(launcher, "scan", totals_only ? blocks - 1 : blocks,
                  std::min(count, tuning.scan_group_size), [=](auto& group) {
                    const auto share_of = [&](Index size) {
                      return block_of(group.rank(), ceil_div<Index>(size, group.size()), size);
                    };
                    const auto scan_shares = [&](const T* from, Range share) {
                      T sum{};
                      for (Index i = share.begin; i < share.end; ++i) sum = op(sum, from[i]);
                      return group.scan(sum, T{}, op);
                    };
                    const Range range = block_of(group.id(), block, count);
                    T* entries = data + range.begin;
                    const Range share = share_of(range.size());
                    const Scanned<T> scanned = scan_shares(entries, share);
                    if (totals_only) {
                      if (group.rank() == 0) totals[group.id()] = scanned.total;
                      return;
                    }
                    T running = op(scan_shares(totals, share_of(group.id())).total, scanned.before);
                    for (Index i = share.begin; i < share.end; ++i) {
                      const T entry = entries[i];
                      entries[i] = running;
                      running = op(running, entry);
                    }
                  });
  }
}

}  // namespace sa
