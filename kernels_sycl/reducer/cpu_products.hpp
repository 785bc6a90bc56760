// CPU: float sums of one column through indices, such as a sparse matrix times a vector. All of a
// tile's terms are fetched first, so that no segment's end holds up the loads.
#pragma once

#include "reducer/cpu.hpp"

namespace sa {

template <class Op>
struct WalkProducts : CpuKernel<Op> {
  using Base = CpuKernel<Op>;
  using Base::job, Base::op, Base::kLanes;
  using Real = typename Op::Number;
  static constexpr int kStep = 16, kBranch = 512;  // terms

  static bool suits(const ReduceJob& job) {
    const Source& source = job.source;
    return job.row_size == 1 && job.results && source.values && source.indices.data &&
           !source.tables && !source.skips_nan && !job.segments.tails;
  }

  SA_INLINE void fetch(Real* terms, Range tile) const {
    constexpr DType kNative{Kind::kFloat, sizeof(Real)};
    const Source& source = job.source;
    const u64 rows = source.rows;
    const int count = tile.size();
    const Real* values = static_cast<const Real*>(source.values);
    const Real* weights = static_cast<const Real*>(source.weights.data);
    if (source.dtype == kNative && !source.is_gathered &&
        (!weights || source.weights.dtype == kNative)) {
      source.indices.typed([&](const auto* indices) {
        const auto fetch_all = [&](auto weighed) __attribute__((always_inline)) {
#pragma unroll 4
          for (int i = 0; i < count; ++i) {
            const u64 row = indices[tile.begin + i];
            terms[i] = __builtin_expect(row < rows, 1) ? weighed(values[row], i) : -Real{0};
          }
        };
        weights ? fetch_all([&](Real value, int i) { return value * weights[tile.begin + i]; })
                : fetch_all([](Real value, int) { return value; });
      });
      return;
    }
    for (Index i = tile.begin; i < tile.end; ++i) {
      const u64 row = source.indices[i];
      Real& term = terms[i - tile.begin] = -Real{0};
      if (row >= rows) continue;
      term = RealPerRow{0, values, source.dtype}.at<Real>(source.is_gathered ? i : row);
      if (weights) term *= source.weights.template at<Real>(i);
    }
  }

  // It may read a step past the end. The first step has no branch to mispredict.
  static SA_INLINE Real sum_of_terms(const Real* terms, int count) {
    using Reals = Lanes<Real, kLanes>;
    using Signed = std::make_signed_t<typename Op::Word>;
    Reals sums = -Real{0};
    do {
      Reals parts[kStep / kLanes];
#pragma unroll
      for (int i = 0; i < kStep / kLanes; ++i) {
        parts[i] = count_lanes<Signed, kLanes>() + i * kLanes < count
                       ? load_lanes<Real, kLanes>(terms + i * kLanes)
                       : Reals(-Real{0});
      }
#pragma unroll
      for (int i = 0; i < kStep / kLanes; i += 2) sums += parts[i] + parts[i + 1];
      terms += kStep;
    } while ((count -= kStep) > 0);
    return sum_of(sums);
  }

  void operator()(const Solo& solo) const {
    const Range tile = job.segments.tile_range(solo.id());
    Real terms[kCpuTile + kStep];
    fetch(terms, tile);
    const auto sum_over = [&](Range range) __attribute__((always_inline)) {
      return sum_of_terms(terms + (range.begin - tile.begin), range.size());
    };
    const ReduceJob own = job;
    const auto advance = [&](SegmentCursor& cursor) {
      return cursor.advance_past(kBranch, [&, op = op](Index segment, Range range) {
        [[clang::always_inline]] own.write(op, segment, 0, typename Op::Value{sum_over(range)},
                                           range);
      });
    };
    this->walk(solo.id(), false, advance, [&](Range rows, auto finish) {
      typename Op::Value value = identity_of<Op, 1>();
      for (Index nth = 0; nth * kBranch < rows.size(); ++nth)
        value.at[0] += sum_over(block_of(nth, kBranch, rows));
      finish({0, 1}, &value);
    });
  }
};

}  // namespace sa
