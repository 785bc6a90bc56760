// CPU: float sums of one column through indices, such as a sparse matrix times a vector. Each
// element is a load of its own, so vectors would gain nothing.
#pragma once

#include "reducer/cpu.hpp"

namespace sa {

template <class Op>
struct WalkProducts : CpuKernel<Op> {
  using Base = CpuKernel<Op>;
  using Base::job, Base::op;
  using Real = typename Op::Number;
  static constexpr int kFew = 64, kLeaf = 32, kBranch = 512;  // terms

  static bool suits(const ReduceJob& job) {
    const Source& source = job.source;
    return job.row_size == 1 && job.results && source.values && source.indices.data &&
           !source.tables && !source.skips_nan && !job.segments.tails;
  }

  void operator()(const Solo& solo) const {
    constexpr DType kNative{Kind::kFloat, sizeof(Real)};
    const Source& source = job.source;
    const u64 rows = source.rows;
    const Real* values = static_cast<const Real*>(source.values);
    const Real* weights = static_cast<const Real*>(source.weights.data);
    if (source.dtype != kNative || source.is_gathered ||
        (weights && source.weights.dtype != kNative)) {
      return add_up(solo.id(), [&](Index i) -> Real {
        const u64 row = source.indices[i];
        if (row >= rows) return -Real{0};
        const Real value =
            RealPerRow{0, values, source.dtype}.at<Real>(source.is_gathered ? i : row);
        return weights ? value * source.weights.template at<Real>(i) : value;
      });
    }
    source.indices.typed([&](const auto* indices) {
      add_up(solo.id(), [&](Index i) -> Real {
        const u64 row = indices[i];
        if (row >= rows) [[unlikely]]
          return -Real{0};
        return weights ? values[row] * weights[i] : values[row];
      });
    });
  }

  template <class Term>
  SA_INLINE void add_up(Index tile, Term term) const {
    const auto sum_over = [](Range range, Index step, auto part) __attribute__((always_inline)) {
      Real sum = -Real{0};
      for (Index i = range.begin; i < range.end; i += step) [[clang::always_inline]]
        sum += part(Range{i, std::min(i + step, range.end)});
      return sum;
    };
    const auto leaf = [&](Range range) {
      return sum_over(range, 1,
                      [&](Range one) { [[clang::always_inline]] return term(one.begin); });
    };
    const auto advance = [&](SegmentCursor& cursor) {
      return cursor.advance_past(kFew, [&](Index segment, Range range) {
        [[clang::always_inline]] job.write(op, segment, 0, typename Op::Value{leaf(range)}, range);
      });
    };
    this->walk(tile, false, advance, [&](Range rows, auto finish) {
      const typename Op::Value value{
          sum_over(rows, kBranch, [&](Range branch) { return sum_over(branch, kLeaf, leaf); })};
      finish({0, 1}, &value);
    });
  }
};

}  // namespace sa
