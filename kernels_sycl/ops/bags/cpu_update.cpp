#include "ops/bags/round.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// Neighbouring columns of one row, into which other rows are summed a few registers at a time.
template <class Real>
class Strip {
 public:
  static constexpr int width() { return kWidth; }

  SA_INLINE void sum(const Terms<Real>& terms, Range taken, Range columns) {
    columns_ = columns;
    Index column = columns.begin;
    if (terms.cells.is_native()) {
      const auto load = [data = terms.cells.natives()](Index at) {
        return load_lanes<Real, kLanes>(data + at);
      };
      sum_blocks<kLanes, 8>(terms, taken, column, load);
    }
    sum_blocks<kLanes, 1>(terms, taken, column,
                          [&](Index at) { return terms.cells.template load<kLanes>(at); });
    sum_blocks<1, 1>(terms, taken, column, [&](Index at) { return terms.cells.load(at); });
  }

  // Calls `visit(column, sums)` for some lanes at a time.
  template <class Visit>
  SA_INLINE void for_each(Visit visit) const {
    const int count = columns_.size();
    int i = 0;
    for (; i + kLanes <= count; i += kLanes) [[clang::always_inline]]
      visit(columns_.begin + i, load_lanes<Real, kLanes>(sums_ + i));
    for (; i < count; ++i) [[clang::always_inline]]
      visit(columns_.begin + i, sums_[i]);
  }

  SA_INLINE Real squares() const {
    Lanes<Real, kLanes> total = 0;
    Real rest = 0;
    for_each([&]<class Reals>(Index, Reals sums) {
      if constexpr (kLanesIn<Reals> == 1) {
        rest += sums * sums;
      } else {
        total += sums * sums;
      }
    });
    return sum_of(total) + rest;
  }

 private:
  static constexpr int kLanes = kVectorBytes / sizeof(Real), kWidth = 1024;

  template <int N, int kHeld, class Load>
  SA_INLINE void sum_blocks(const Terms<Real>& terms, Range taken, Index& column, Load load) {
    for (; column + N * kHeld <= columns_.end; column += N * kHeld) {
      Lanes<Real, N> held[kHeld] = {};
      const auto add = [&](Index at, Real weight) __attribute__((always_inline)) {
#pragma unroll
        for (int v = 0; v < kHeld; ++v) held[v] += load(at + column + v * N) * weight;
      };
      if (kHeld > 1 && terms.rows.data && !terms.rows.wide && !terms.weights.data) {
        const int* rows = static_cast<const int*>(terms.rows.data);
#pragma unroll 1
        for (Index i = taken.begin; i < taken.end; ++i) add(rows[i] * terms.columns, 1);
      } else {
#pragma unroll 1
        for (Index i = taken.begin; i < taken.end; ++i) add(terms.start(i), terms.weight(i));
      }
      Real* own = sums_ + (column - columns_.begin);
#pragma unroll
      for (int v = 0; v < kHeld; ++v) store_lanes(own + v * N, held[v]);
    }
  }

  Real sums_[kWidth];
  Range columns_;
};

template <class Real>
struct UpdateAlone : UpdateRound<Real> {
  using Round = UpdateRound<Real>;
  using Round::step, Round::rows, Round::terms, Round::count;
  static constexpr int kTermsAhead = 12;

  void operator()(const Solo& solo) const {
    Strip<Real> strip;
    const Cells<Real> table{step.table, step.dtype};
    const Index columns = terms.columns;
    const int wanted = std::min<Index>(columns, 256);
    Index fetched = solo.id() * kSoloChunk;
    for (ChunkWalk<Real, kSoloChunk> walk(*this, block_of(solo.id(), kSoloChunk, count), true);
         walk.has_next();) {
      const auto run = walk.next();
      if (run.row < 0) continue;
      // The loads of a long run overlap by themselves.
      fetched = std::max(fetched, run.terms.end - kTermsAhead);
      for (; fetched < std::min(run.terms.end + kTermsAhead, count); ++fetched) {
        const Index row = rows[fetched];
        prefetch(terms.cells.address(terms.start(fetched)), wanted * terms.cells.dtype.bytes);
        if (row < 0 || (fetched && row == rows[fetched - 1])) continue;
        prefetch(table.address(row * columns), wanted * step.dtype.bytes);
        if (step.optimizer == Optimizer::kAdagrad) prefetch(step.state + row * columns, wanted * 4);
        if (step.optimizer == Optimizer::kRowwiseAdagrad) prefetch(step.state + row, 4);
      }
      take(strip, run.terms, run.row, run.partial);
    }
  }

  // Sums a run into `partial`, or else applies it. A row-wise step needs all columns' squares
  // first, so a row of several strips is summed twice.
  SA_INLINE void take(Strip<Real>& strip, Range run, Index row, Real* partial) const {
    const Cells<Real> table{step.table, step.dtype};
    const Index columns = terms.columns, start = row * columns;
    const Real eps = step.eps.template at<Real>(0);
    Real rate = step.rate.template at<Real>(0), squares = 0;
    bool measures = !partial && step.optimizer == Optimizer::kRowwiseAdagrad;
#pragma unroll 1
    for (Index column = 0; column < columns;) {
      const Index end = std::min<Index>(column + strip.width(), columns);
      strip.sum(terms, run, {std::exchange(column, end), end});
      if (measures) {
        squares += strip.squares();
        if (end < columns) continue;
        squares = step.state[row] += squares / columns;
        rate /= __builtin_elementwise_sqrt(squares) + eps;
        measures = false;
        if (columns > strip.width()) {
          column = 0;
          continue;
        }
      }
      if (partial) {
        strip.for_each([&](Index at, auto sums) { store_lanes(partial + at, sums); });
      } else if (step.optimizer == Optimizer::kAdagrad) {
        strip.for_each([&]<class Reals>(Index at, Reals sums) {
          constexpr int N = kLanesIn<Reals>;
          const Reals total = load_lanes<Real, N>(step.state + start + at) + sums * sums;
          store_lanes(step.state + start + at, total);
          const Reals change = rate * sums / (__builtin_elementwise_sqrt(total) + eps);
          table.store(start + at, table.template load<N>(start + at) - change);
        });
      } else {
        strip.for_each([&]<class Reals>(Index at, Reals sums) {
          table.store(start + at, table.template load<kLanesIn<Reals>>(start + at) - rate * sums);
        });
      }
    }
  }
};

}  // namespace

template <class Real>
void update_by_solos(Launcher& launcher, const UpdateRound<Real>& round) {
  launch<Solo>(launcher, "bags.update_alone", {ceil_div<Index>(round.count, kSoloChunk), 1},
               UpdateAlone<Real>{round});
}

template void update_by_solos(Launcher&, const UpdateRound<float>&);
template void update_by_solos(Launcher&, const UpdateRound<double>&);

}  // namespace sa
