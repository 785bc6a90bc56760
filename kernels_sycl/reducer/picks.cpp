// first, last, any and all, each as the bits that go with the least of some codes.
#include "array/marks.hpp"
#include "reducer/kernels.hpp"

namespace sa {
namespace {

struct Pick : OperatorOn<u64, 2> {
  static constexpr Fields<u64, 2> kIdentity{kMax<u64>, 0};

  explicit Pick(const Reduction& reduction)
      : OperatorOn(reduction),
        magnitude(tests(reduction.op) ? Mask{nullptr, reduction.dtype}.magnitude() : 0),
        flip(reduction.op == Operator::kLast ? kMax<Index> : reduction.op == Operator::kAny),
        empty(tests(reduction.op) ? !flip : missing_bits(result_dtype)) {}

  template <class Words>
  SA_INLINE Fields<Words, 2> lift(Words words, DType, Words positions) const {
    if (magnitude) positions = words = smaller(Words(1), words & magnitude);
    return {positions ^ flip, words};
  }

  template <class Values>
  SA_INLINE Values operator()(const Values& a, const Values& b) const {
    return choose(a.at[0] < b.at[0], a, b);
  }

  template <class Words>
  SA_INLINE Words finished(const Fields<Words, 2>& values, Range) const {
    return values.at[0] == kMax<u64> ? Words(empty) : values.at[1];
  }

  SA_INLINE u64 stored(u64 bits) const { return bits; }

  u64 magnitude;  // 0 unless it tests
  u64 flip;
  u64 empty;
};

}  // namespace

std::unique_ptr<Reducer> pick_reducer(const Reduction& reduction) {
  return make_reducer<Pick>(reduction);
}

}  // namespace sa
