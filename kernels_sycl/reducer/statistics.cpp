// var, std, logsumexp, and a mean that must count its elements.
#include "group/exponential.hpp"
#include "reducer/kernels.hpp"

namespace sa {
namespace {

template <class Real>
inline constexpr Real kNan = std::numeric_limits<Real>::quiet_NaN();

// The sum, and the count.
template <class Real>
struct Mean : OperatorOn<Real, 2> {
  static constexpr Fields<Real, 2> kIdentity{-Real{0}, 0};

  explicit Mean(const Reduction& reduction)
      : OperatorOn<Real, 2>(reduction), empty(reduction.empty_is_zero ? 0 : kNan<Real>) {}

  template <class Words, class Reals = Like<Real, Words>>
  SA_INLINE Fields<Reals, 2> lift(Words words, DType dtype, Words) const {
    return {numbers_from<Real>(words, dtype), Reals(1)};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    return {a.at[0] + b.at[0], a.at[1] + b.at[1]};
  }

  template <class Reals>
  SA_INLINE Reals finished(const Fields<Reals, 2>& values, Range) const {
    const auto& [sum, count] = values.at;
    return count > 0 ? sum / count : Reals(empty);
  }

  Real empty;
};

// The pairwise update of Chan, Golub and LeVeque. The mean is kept as one of the elements plus an
// offset, so its rounding follows the spread and not the mean's own size.
template <class Real>
struct Spread : OperatorOn<Real, 4> {
  static constexpr Fields<Real, 4> kIdentity{0, 0, 0, 0};

  explicit Spread(const Reduction& reduction)
      : OperatorOn<Real, 4>(reduction),
        ddof(reduction.ddof),
        roots(reduction.op == Operator::kStd) {}

  template <class Words, class Reals = Like<Real, Words>>
  SA_INLINE Fields<Reals, 4> lift(Words words, DType dtype, Words) const {
    const Reals numbers = numbers_from<Real>(words, dtype);
    return {numbers, Reals(0), numbers - numbers, Reals(1)};  // NaN unless it is finite
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    const auto& [pivot, offset, squares, count] = a.at;
    const auto& [its_pivot, its_offset, its_squares, its_count] = b.at;
    const auto gap = (its_pivot - pivot) + (its_offset - offset);
    const auto step = gap * (its_count / larger(count + its_count, decltype(gap)(1)));
    const Values both{pivot, offset + step, squares + its_squares + gap * step * count,
                      count + its_count};
    return choose(count == 0, b, choose(its_count == 0, a, both));
  }

  template <class Reals>
  SA_INLINE Reals finished(const Fields<Reals, 4>& values, Range) const {
    const Reals freedom = values.at[3] - ddof;
    const Reals variance = freedom > 0 ? values.at[2] / freedom : Reals(kNan<Real>);
    return roots ? map_lanes(variance, [](Real each) { return sycl::sqrt(each); }) : variance;
  }

  Real ddof;
  bool roots;
};

// The greatest element, and the sum of the exponentials with that one's as 1.
template <class Real>
struct LogSumExp : OperatorOn<Real, 2> {
  static constexpr Fields<Real, 2> kIdentity{-kInfinity<Real>, 0};

  using OperatorOn<Real, 2>::OperatorOn;

  template <class Words, class Reals = Like<Real, Words>>
  SA_INLINE Fields<Reals, 2> lift(Words words, DType dtype, Words) const {
    const Reals numbers = numbers_from<Real>(words, dtype);
    return {numbers, numbers == numbers ? Reals(1) : numbers};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    const auto leads = a.at[0] > b.at[0];
    const Values high = choose(leads, a, b), low = choose(leads, b, a);
    const auto scale = halved<Real>((high.at[0] - low.at[0]) * std::numbers::log2e_v<Real>);
    return {high.at[0], high.at[1] + low.at[1] * scale};
  }

  SA_INLINE auto finished(const auto& values, Range) const {
    return values.at[0] + map_lanes(values.at[1], [](Real sum) { return sycl::log(sum); });
  }
};

}  // namespace

std::unique_ptr<Reducer> mean_reducer(const Reduction& reduction) {
  return real_reducer<Mean>(reduction);
}

std::unique_ptr<Reducer> spread_reducer(const Reduction& reduction) {
  return real_reducer<Spread>(reduction);
}

std::unique_ptr<Reducer> log_sum_exp_reducer(const Reduction& reduction) {
  return real_reducer<LogSumExp>(reduction);
}

}  // namespace sa
