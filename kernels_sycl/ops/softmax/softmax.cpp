// Each group's maximum, each cell's share of it, each group's sum of those, and then the results.
#include "ops/softmax/softmax.hpp"

#include "group/cells.hpp"
#include "group/exponential.hpp"
#include "ops/groups/groups.hpp"
#include "ops/repeat/repeat.hpp"
#include "ops/scatter/scatter.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// Calls `visit(lanes, cell, at)` for each cell, or for a few of one row at once. `at` is their
// place among the groups' cells, or -1.
template <class Real, class Visit>
void for_each_cell(Launcher& launcher, const char* name, const Partition& groups, Indices owners,
                   Index columns, Visit visit) {
  const Index cells = groups.elements * columns, block = worker_block(launcher, cells);
  launch_workers(launcher, name, ceil_div(cells, block), [=]<class Group>(const Group& workers) {
    constexpr int kLanes = std::is_same_v<Group, Solo> ? 16 / sizeof(Real) : 1;
    const Range mine = block_of(workers.id(), block, cells);
    const Index step = workers.size(), rows_step = step / columns;
    Index cell = mine.begin + workers.rank(), row = cell / columns, column = cell - row * columns;
    while (cell < mine.end) {
      const u64 owner = owners[row];
      const Index at = owner < static_cast<u64>(groups.count) ? owner * columns + column : -1;
      if (kLanes > 1 && column + kLanes <= columns && cell + kLanes <= mine.end) {
        [[clang::always_inline]] visit(Lanes<Real, kLanes>{}, cell, at);
        cell += kLanes, column += kLanes;
      } else {
        [[clang::always_inline]] visit(Real{}, cell, at);
        cell += step, row += rows_step, column += step - rows_step * columns;
      }
      if (column >= columns) column -= columns, ++row;
    }
  });
}

template <class Real>
void normalise(Launcher& launcher, const SoftmaxRequest& request) {
  constexpr DType kReal{Kind::kFloat, sizeof(Real)};
  const Index rows = request.groups.elements, size = request.groups.count,
              columns = request.columns;
  Partition groups = repaired(launcher, request.groups);
  Indices owners = request.index;
  Gather order;
  if (!owners.data && !groups.offsets.data) {
    owners = {launcher.zeros<int>(rows), false};
  } else if (!owners.data) {
    owners = {launcher.scratch<Index>(rows)};
    repeat(launcher, groups, owners.data, nullptr, owners.bytes());
  } else if (columns > 1) {
    // One sort serves both reductions. Single columns often need none.
    groups.offsets = {launcher.scratch<Index>(size + 1)};
    order.indices = {launcher.scratch<Index>(rows)};
    group_slots(launcher, owners, rows, size, 1, static_cast<Index*>(groups.offsets.data),
                order.indices);
  }
  const auto reduce = [&](Operator op, Cells<Real> from, Cells<Real> to) {
    const Launcher::Phase phase(launcher);
    Reduction reduction{from.data, from.dtype, rows, columns, op, to.dtype, to.natives(), order};
    if (request.index.data && columns == 1)
      return scatter_reduce(launcher, {&reduction, 1}, owners, rows, size);
    segment_reduce(launcher, {&reduction, 1}, groups);
  };

  const Cells<Real> values{request.values, request.dtype}, results{request.results, request.dtype};
  const Cells<Real> tops{launcher.scratch<Real>(size * columns), request.dtype};
  const Cells<Real> sums{launcher.scratch<Real>(size * columns), kReal};
  const Cells<Real> shares{request.may_stage && results.is_native()
                               ? results.data
                               : launcher.scratch<Real>(rows * columns),
                           kReal};
  // In a group of nothing but -inf, and in none, it is -inf.
  const auto gap = [=]<class Reals>(Reals, Index cell, Index at) __attribute__((always_inline)) {
    constexpr int N = kLanesIn<Reals>;
    const Reals lowest = -kInfinity<Real>, top = at < 0 ? lowest : tops.template load<N>(at);
    return top == lowest ? lowest : values.template load<N>(cell) - top;
  };
  reduce(Operator::kMax, values, tops);
  for_each_cell<Real>(launcher, "softmax.shares", groups, owners, columns,
                      [=]<class Reals>(Reals lanes, Index cell, Index at) {
                        constexpr Real kDeepest = sizeof(Real) == 8 ? 1000 : 120;
                        const Reals depth = gap(lanes, cell, at) * -std::numbers::log2e_v<Real>;
                        const Reals none = depth != depth ? depth : Reals(0);
                        store_lanes(shares.natives() + cell,
                                    depth < kDeepest ? halved<Real>(depth) : none);
                      });
  reduce(Operator::kSum, shares, sums);
  if (request.is_log) {
    for_each(launcher, "softmax.logs", size * columns,
             [logs = sums.natives()](Index i) { logs[i] = logs[i] == 0 ? 0 : sycl::log(logs[i]); });
  }
  for_each_cell<Real>(launcher, "softmax.results", groups, owners, columns,
                      [=, is_log = request.is_log]<class Reals>(Reals lanes, Index cell, Index at) {
                        constexpr int N = kLanesIn<Reals>;
                        const Reals sum =
                            at < 0 ? Reals(0) : load_lanes<Real, N>(sums.natives() + at);
                        if (is_log) return results.store(cell, gap(lanes, cell, at) - sum);
                        const Reals share = load_lanes<Real, N>(shares.natives() + cell);
                        results.store(cell, sum == 0 ? sum : share / sum);
                      });
}

}  // namespace

void softmax(Launcher& launcher, const SoftmaxRequest& request) {
  if (request.groups.elements == 0 || request.columns == 0) return;
  with_real(request.dtype, [&]<class Real>(Real) { normalise<Real>(launcher, request); });
}

}  // namespace sa
