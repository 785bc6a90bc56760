// What the bins of both families share: the rows' slots, and how each reduction is taken.
#pragma once

#include <optional>

#include "group/batch.hpp"
#include "group/key_order.hpp"
#include "ops/scatter/scatter.hpp"
#include "ops/scatter/tuning.hpp"
#include "reducer/extreme.hpp"
#include "runtime/launch.hpp"

namespace sa {

struct Slotting {
  Digit first;
  std::span<Digit> others;
  Mask where;
  Index rows;
  u32 size;

  // Of the rows that `load` takes from a column; `size` for those that are skipped.
  template <int N, class Load>
  SA_INLINE Lanes<u32, N> slots(Load load, Lanes<u32, N>& strays) const {
    using Slots = Lanes<u32, N>;
    const auto capped = [&](const void* data, int bytes, u64 low, u64 mask,
                            u32 most) __attribute__((always_inline)) {
      return with_width(bytes, [&]<class Bits>(Bits) -> Slots {
        using Wide = Lanes<ImageOf<Bits>, N>;
        const Lanes<Bits, N> own = (load(static_cast<const Bits*>(data)) - Bits(low)) & Bits(mask);
        return convert_lanes<u32>(smaller(convert_lanes<ImageOf<Bits>>(own), Wide(most)));
      });
    };
    Slots slots = capped(first.keys, first.bytes, first.low, kMax<u64>, first.span);
    Slots outside = slots == first.span ? Slots(1) : Slots(0);
#pragma unroll 1
    for (const Digit& digit : others) {
      const Slots own = capped(digit.keys, digit.bytes, digit.low, kMax<u64>, digit.span);
      outside = own == digit.span ? Slots(1) : outside;
      slots = slots * digit.span + own;
    }
    const Slots kept =
        where.data ? capped(where.data, where.dtype.bytes, 0, where.magnitude(), 1) : 1;
    strays |= outside & kept;
    return kept > outside ? slots : Slots(size);
  }
};

struct Task {
  enum class Way : u8 { kCount, kSum, kExtreme, kFirst, kLast, kPair };

  // Nothing, if bins cannot serve it.
  static std::optional<Way> way_of(const Reduction& each) {
    if (each.partner.data) return Way::kPair;
    if (each.columns != 1 || dtype_read(each) != each.dtype) return {};
    const bool skips = each.skipna && each.dtype.has_nan() && each.values;
    if (skips && each.dtype.kind == Kind::kTime) return {};
    if (each.op == Operator::kCount) return skips ? Way::kSum : Way::kCount;
    if (each.op == Operator::kSum || each.op == Operator::kMean) return Way::kSum;
    if (skips && !nans_lose(each)) return {};
    if (each.op == Operator::kMin || each.op == Operator::kMax) return Way::kExtreme;
    if (each.op == Operator::kFirst) return Way::kFirst;
    if (each.op == Operator::kLast) return Way::kLast;
    return {};
  }

  Task(const Reduction& each, Total* totals)
      : way(*way_of(each)),
        op(each.op),
        values(each.values),
        dtype(each.dtype),
        sum_dtype(!each.result_dtype.is_float()
                      ? DType{}
                      : DType{Kind::kFloat, std::max<u8>(each.result_dtype.bytes, 4)}),
        skips_nan(each.skipna && (dtype.is_float() || way == Way::kPair)),
        partner(each.partner),
        ddof(each.ddof),
        extreme(each),
        totals(totals) {}

  Way way;
  Operator op;
  const void* values;
  DType dtype;
  DType sum_dtype;  // what the bits of a sum's or a pair's Total are
  bool skips_nan;
  RealPerRow partner;
  Index ddof;
  Extreme<u64> extreme;
  Total* totals;  // an extreme's bits are its code, and the first's or the last's its position
};

// Both fill the counts, and the tasks' totals.
bool suit_solos(const Launcher& launcher, std::span<const Task> tasks, Index rows, Index key_bytes,
                Index size);
void bin_by_solos(Launcher& launcher, const Slotting& slotting, std::span<const Task> tasks,
                  Index* counts);
bool suit_teams(const Launcher& launcher, std::span<const Task> tasks, Index rows, Index size);
void bin_by_teams(Launcher& launcher, const Slotting& slotting, std::span<const Task> tasks,
                  Index* counts);

}  // namespace sa
