// sum, prod, count, and a mean that skips nothing. Every integer type wraps as the low bits of
// uint64 do.
#include "reducer/kernels.hpp"

namespace sa {
namespace {

template <class Number>
struct Sum : OperatorOn<Number, 1> {
  static constexpr Fields<Number, 1> kIdentity{-Number{0}};  // since 0.0 + -0.0 is not -0.0
  static constexpr bool kWeighs = true;
  static constexpr bool kIsCommon = true;

  Sum(const Reduction& reduction, bool skips)
      : OperatorOn<Number, 1>(reduction),
        op(reduction.op),
        zero(skips && !reduction.combines ? 0 : -Number{0}) {}

  template <class Words>
  SA_INLINE Fields<Like<Number, Words>, 1> lift(Words words, DType dtype, Words) const {
    if (std::is_integral_v<Number> && op == Operator::kCount) return {Like<Number, Words>(1)};
    return {numbers_from<Number>(words, dtype)};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    return {a.at[0] + b.at[0]};
  }

  SA_INLINE auto finished(const auto& values, Range range) const {
    const auto sums = values.at[0] + (range.size() ? zero : 0);
    if constexpr (std::is_floating_point_v<Number>) {
      // Without the hint, a sum would divide by 1.
      if (op == Operator::kMean) [[unlikely]]
        return sums / static_cast<Number>(range.size());
    }
    return sums;
  }

  Operator op;
  Number zero;  // adding it turns the identity into 0.0, if all elements may have been skipped
};

template <class Number>
struct Product : OperatorOn<Number, 1> {
  static constexpr Fields<Number, 1> kIdentity{1};
  static constexpr bool kIsCommon = false;

  using OperatorOn<Number, 1>::OperatorOn;

  template <class Words>
  SA_INLINE Fields<Like<Number, Words>, 1> lift(Words words, DType dtype, Words) const {
    return {numbers_from<Number>(words, dtype)};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    return {a.at[0] * b.at[0]};
  }

  SA_INLINE auto finished(const auto& values, Range) const { return values.at[0]; }
};

}  // namespace

std::unique_ptr<Reducer> sum_reducer(const Reduction& reduction, bool skips) {
  return reduction.result_dtype.is_float() ? real_reducer<Sum>(reduction, skips)
                                           : make_reducer<Sum<u64>>(reduction, skips);
}

std::unique_ptr<Reducer> product_reducer(const Reduction& reduction) {
  return reduction.result_dtype.is_float() ? real_reducer<Product>(reduction)
                                           : make_reducer<Product<u64>>(reduction);
}

}  // namespace sa
