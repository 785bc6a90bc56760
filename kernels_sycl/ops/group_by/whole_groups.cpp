// The operators that need a whole group at once.
#include "array/array.hpp"
#include "array/walks.hpp"
#include "group/key_order.hpp"
#include "ops/group_by/group_by.hpp"
#include "ops/quantile/quantile.hpp"
#include "reducer/pairs.hpp"

namespace sa {
namespace {

void count_distinct(Launcher& launcher, const Reduction& reduction, const Rows& rows,
                    const Partition& groups) {
  const DType dtype = reduction.dtype;
  void* sorted = launcher.scratch<std::byte>(groups.elements * dtype.bytes);
  u8* are_new = launcher.scratch<u8>(groups.elements);
  {
    const Launcher::Phase phase(launcher);
    prepare_sort(launcher, {reduction.values, sorted, {}, rows, {dtype}, 0, 8 * dtype.bytes})();
  }
  const KeyOrder<u64> order({dtype});
  const u64 highest = reduction.skipna ? order(extreme_bits(dtype, true)) : kMax<u64>;
  for_each_position(
      launcher, "group_by.distinct", groups.offsets, groups.count + 1, groups.elements,
      [=, offsets = groups.offsets](Index i, Index passed) {
        const auto image = [&](Index at) { return order(load_bits(sorted, dtype.bytes, at)); };
        are_new[i] = image(i) <= highest && (i == offsets[passed - 1] || image(i) != image(i - 1));
      });
  Reduction sum{are_new,        {Kind::kUnsigned, 1},   groups.elements,  1,
                Operator::kSum, reduction.result_dtype, reduction.results};
  segment_reduce(launcher, {&sum, 1}, groups);
}

// Both columns are centred on a group's first row and then on its mean, so that their rounding
// follows the spread. A row that is skipped is NaN in both, and no other becomes NaN.
template <class Real>
void relate(Launcher& launcher, const Reduction& reduction, Indices order,
            const Partition& groups) {
  constexpr DType kDtype{Kind::kFloat, sizeof(Real)};
  constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();
  const Index rows = groups.elements, count = groups.count;
  const bool skipna = reduction.skipna, is_scaled = reduction.op == Operator::kCorr;
  Real* x = launcher.scratch<Real>(3 * rows);
  Real *y = x + rows, *xy = y + rows;
  Real* centres = launcher.scratch<Real>(2 * count);
  Real* sums = launcher.scratch<Real>(3 * count);
  Index* sizes = launcher.scratch<Index>(count);
  for_each(
      launcher, "group_by.pairs", rows,
      [=, xs = RealPerRow{0, reduction.values, reduction.dtype}, ys = reduction.partner](Index i) {
        const Real a = xs.at<Real>(order[i]), b = ys.at<Real>(order[i]);
        const bool is_missing = a != a || b != b;
        x[i] = is_missing ? kNan : a, y[i] = is_missing ? kNan : b;
      });
  const auto reduce = [&](Real* column, Operator op, void* results) {
    Reduction each{column, kDtype, rows, 1, op, counts(op) ? DType{} : kDtype, results};
    each.skipna = skipna;
    segment_reduce(launcher, {&each, 1}, groups);
  };
  if (skipna) reduce(x, Operator::kCount, sizes);
  for (const bool is_mean : {false, true}) {
    if (is_mean) reduce(x, Operator::kMean, centres), reduce(y, Operator::kMean, centres + count);
    for_each(launcher, "group_by.pivots", is_mean ? 0 : count,
             [=, offsets = groups.offsets](Index group) {
               centres[group] = x[offsets[group]], centres[count + group] = y[offsets[group]];
             });
    if (!is_mean && skipna)
      reduce(x, Operator::kFirst, centres), reduce(y, Operator::kFirst, centres + count);
    for_each_position(launcher, "group_by.centre", groups.offsets, count + 1, rows,
                      [=](Index i, Index passed) {
                        const auto centred = [](Real value, Real centre) {
                          return sycl::isfinite(centre) ? value - centre : value;
                        };
                        const Real a = centred(x[i], centres[passed - 1]),
                                   b = centred(y[i], centres[count + passed - 1]);
                        x[i] = is_mean ? a * a : a, y[i] = is_mean ? b * b : b;
                        if (is_mean) xy[i] = a * b;
                      });
  }
  for (int nth = is_scaled ? 0 : 2; nth < 3; ++nth)
    reduce(x + nth * rows, Operator::kSum, sums + nth * count);
  for_each(launcher, "group_by.relate", count,
           [=, offsets = groups.offsets, op = reduction.op, ddof = reduction.ddof,
            dtype = reduction.result_dtype, results = reduction.results](Index group) {
             const Index size = skipna ? sizes[group] : offsets[group + 1] - offsets[group];
             const Real result = related(op, sums[group], sums[count + group],
                                         sums[2 * count + group], size - ddof);
             const bool is_finite =
                 sycl::isfinite(centres[group]) && sycl::isfinite(centres[count + group]);
             store_bits(results, dtype.bytes, group, bits_as(dtype, is_finite ? result : kNan));
           });
}

}  // namespace

void reduce_whole_groups(Launcher& launcher, const Reduction& given, Indices order,
                         const Partition& groups) {
  const Launcher::Phase phase(launcher);
  if (given.partner.data)
    return (given.result_dtype.bytes == 8 ? relate<double> : relate<float>)(launcher, given, order,
                                                                            groups);
  Reduction reduction = given;
  if (order.data) {
    void* moved = launcher.scratch<std::byte>(groups.elements * given.dtype.bytes);
    gather(launcher, moved, given.values, order, groups.elements, given.dtype.bytes);
    reduction.values = moved;
  }
  Rows rows = Rows::uniform(groups.count, groups.elements);
  rows.offsets = groups.offsets;
  if (given.op == Operator::kDistinct) return count_distinct(launcher, reduction, rows, groups);
  quantile(launcher, {reduction.values,
                      given.dtype,
                      rows,
                      {.bits = __builtin_bit_cast(u64, 0.5)},
                      1,
                      Method::kLinear,
                      given.skipna,
                      given.results,
                      given.result_dtype});
}

}  // namespace sa
