// The one table of the reductions' operators. Python reads it too. A switch over them has no
// default, so the build fails where one is forgotten.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace sa {

enum class Operator {
  kSum,
  kProd,
  kMin,
  kMax,
  kMean,
  kArgMin,
  kArgMax,
  kCount,
  kVar,
  kStd,
  kLogSumExp,
  kFirst,
  kLast,
  kAny,
  kAll,
  kMedian,
  kDistinct,
  kCov,
  kCorr
};

// The dtype of a result.
enum class Gives {
  kTotal,    // the values' own if they are floats, and else the widest of their kind
  kElement,  // the values' own
  kReal,     // the values' own if they are floats, and else the widest float
  kPosition,
  kCount,
  kTruth,
};

struct OperatorFacts {
  std::string_view name;
  Gives gives;
  // What reduces the parts of a group, if their results can be reduced again.
  std::optional<Operator> partial = {};
  bool is_plain = false;  // its state is like an element, so it can scan, or combine with one
  bool takes_complex = false;
  bool needs_groups = false;  // only a group-by has it
  bool takes_pair = false;    // of columns
};

constexpr OperatorFacts facts_of(Operator op) {
  using enum Operator;
  // clang-format off
  switch (op) {
    case kSum:       return {"sum", Gives::kTotal, kSum, true, true};
    case kProd:      return {"prod", Gives::kTotal, kProd, true};
    case kMin:       return {"min", Gives::kElement, kMin, true};
    case kMax:       return {"max", Gives::kElement, kMax, true};
    case kMean:      return {"mean", Gives::kReal, kSum, false, true};
    case kArgMin:    return {"argmin", Gives::kPosition, kMin};
    case kArgMax:    return {"argmax", Gives::kPosition, kMax};
    case kCount:     return {"count", Gives::kCount, {}, false, true};
    case kVar:       return {"var", Gives::kReal};
    case kStd:       return {"std", Gives::kReal};
    case kLogSumExp: return {"logsumexp", Gives::kReal};
    case kFirst:     return {"first", Gives::kElement, kFirst, false, true};
    case kLast:      return {"last", Gives::kElement, kLast, false, true};
    case kAny:       return {"any", Gives::kTruth, kAny};
    case kAll:       return {"all", Gives::kTruth, kAll};
    case kMedian:    return {"median", Gives::kReal, {}, false, false, true};
    case kDistinct:  return {"nunique", Gives::kCount, {}, false, false, true};
    case kCov:       return {"cov", Gives::kReal, {}, false, false, true, true};
    case kCorr:      return {"corr", Gives::kReal, {}, false, false, true, true};
  }
  // clang-format on
  return {};
}

inline std::vector<Operator> all_operators() {
  std::vector<Operator> all;
  while (!facts_of(Operator(all.size())).name.empty()) all.push_back(Operator(all.size()));
  return all;
}

constexpr bool is_plain(Operator op) { return facts_of(op).is_plain; }
constexpr bool selects(Operator op) { return facts_of(op).gives == Gives::kElement; }
constexpr bool finds_index(Operator op) { return facts_of(op).gives == Gives::kPosition; }
// It gives whole numbers, whatever the values' dtype.
constexpr bool counts(Operator op) {
  return finds_index(op) || facts_of(op).gives == Gives::kCount;
}
constexpr bool tests(Operator op) { return facts_of(op).gives == Gives::kTruth; }
constexpr bool needs_groups(Operator op) { return facts_of(op).needs_groups; }

}  // namespace sa
