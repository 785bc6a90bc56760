// A strip of neighbouring columns of one row, into which other rows are summed.
#pragma once

#include "core/rows.hpp"
#include "group/cells.hpp"
#include "group/load.hpp"
#include "group/team.hpp"

namespace sa {

// Term i is a row of the cells, times its weight.
template <class Real>
struct Terms {
  Cells<Real> cells;
  Indices rows;  // if null, term i is row i
  RealPerRow weights;
  Index columns;

  SA_INLINE Index start(Index i) const { return (rows.data ? rows[i] : i) * columns; }
  SA_INLINE Real weight(Index i) const { return weights.data ? weights.at<Real>(i) : 1; }
};

template <class Real, class Group>
class Strip;

// It lies in the cache, and is summed a few registers at a time.
template <class Real>
class Strip<Real, Solo> {
 public:
  SA_INLINE explicit Strip(const Solo&) {}

  static constexpr int width() { return kWidth; }
  static constexpr bool leads() { return true; }
  SA_INLINE Real shared(Real value) const { return value; }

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

// It lies in the registers of a sub-group.
template <class Real>
class Strip<Real, Team> {
 public:
  SA_INLINE explicit Strip(const Team& team) : sub_(team.sub) {}

  SA_INLINE int width() const { return kHeld * sub_.width(); }
  SA_INLINE bool leads() const { return sub_.lane() == sub_.width() - 1; }
  // The leader's value.
  SA_INLINE Real shared(Real value) const { return sub_.from_lane(value, sub_.width() - 1); }

  SA_INLINE void sum(const Terms<Real>& terms, Range taken, Range columns) {
    first_ = columns.begin + sub_.lane(), left_ = columns.end - first_;
#pragma unroll
    for (Real& each : sums_) each = 0;
    const auto add = [&](auto load) __attribute__((always_inline)) {
#pragma unroll 4
      for (Index i = taken.begin; i < taken.end; ++i) {
        const Index at = terms.start(i) + first_;
        const Real weight = terms.weight(i);
#pragma unroll
        for (int k = 0; k < kHeld; ++k)
          sums_[k] += (k * sub_.width() < left_ ? load(at + k * sub_.width()) : 0) * weight;
      }
    };
    if (terms.cells.is_native()) return add([&](Index at) { return terms.cells.natives()[at]; });
    add([&](Index at) { return terms.cells.load(at); });
  }

  template <class Visit>
  SA_INLINE void for_each(Visit visit) const {
#pragma unroll
    for (int k = 0; k < kHeld; ++k) {
      if (k * sub_.width() < left_) [[clang::always_inline]]
        visit(first_ + k * sub_.width(), sums_[k]);
    }
  }

  // Only the leader gets the total.
  SA_INLINE Real squares() const {
    Real own = 0;
    for_each([&](Index, Real sum) { own += sum * sum; });
    return sub_.inclusive_scan(own, Plus{});
  }

 private:
  static constexpr int kHeld = 4;

  const SubGroup sub_;
  Real sums_[kHeld];
  Index first_;
  int left_;
};

}  // namespace sa
