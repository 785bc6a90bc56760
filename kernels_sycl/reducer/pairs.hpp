#pragma once

#include "core/operators.hpp"
#include "group/lanes.hpp"
#include "group/load.hpp"

namespace sa {

// The covariance or the correlation, from the sums of a pair's centred products.
template <class Real>
SA_INLINE Real related(Operator op, Real xx, Real yy, Real xy, Index freedom) {
  if (op == Operator::kCorr)
    return smaller(larger(xy / (sycl::sqrt(xx) * sycl::sqrt(yy)), Real{-1}), Real{1});
  return freedom > 0 ? xy / static_cast<Real>(freedom) : std::numeric_limits<Real>::quiet_NaN();
}

}  // namespace sa
