#include "array/array.hpp"
#include "ops/scatter/tasks.hpp"

namespace sa {
namespace {

std::vector<Task> tasks_of(Reductions reductions, Total* totals, Index size) {
  std::vector<Task> tasks;
  for (const Reduction& each : reductions) tasks.emplace_back(each, totals + tasks.size() * size);
  return tasks;
}

// `Real` is double only for a result of that dtype.
template <class Real>
struct WriteTotals {
  Task task;
  DType dtype;
  void* results;
  bool combines;
  Real zero;  // adding it turns the sum of no elements into 0.0
  const Index* counts;
  Marks places;

  SA_INLINE u64 sum_in(Total total, Index count, u64 held) const {
    const RealPerRow before{held, nullptr, dtype};
    if (!dtype.is_float()) return bits_as(dtype, total.bits + (combines ? before.at<u64>(0) : 0));
    const Real sum = RealPerRow{total.bits, nullptr, task.sum_dtype}.at<Real>(0);
    if (task.op == Operator::kMean)
      return count ? bits_as(dtype, sum / static_cast<Real>(count)) : missing_bits(dtype);
    return bits_as(dtype, sum + (combines ? before.at<Real>(0) : zero));
  }

  SA_INLINE void operator()(Index slot) const {
    const Index row = places.words ? places.place_of(slot) : slot, count = counts[slot];
    if (row < 0 || (combines && count == 0)) return;
    const Total total = task.way == Task::Way::kCount ? Total{} : task.totals[slot];
    u64 bits = combines ? load_bits(results, dtype.bytes, row) : 0;
    if (task.op == Operator::kCount) {
      bits = count - total.nans;
    } else if (task.way == Task::Way::kSum) {
      bits = sum_in(total, count - total.nans, bits);
    } else if (task.way == Task::Way::kExtreme) {
      const u64 held = combines ? task.extreme.lift(bits, dtype, bits).at[0] : kMax<u64>;
      bits = task.extreme.template finished<u64>({count ? std::min(total.bits, held) : held}, {});
    } else if (task.way == Task::Way::kPair) {
      bits = dtype.bytes == 2 ? bits_as(dtype, __builtin_bit_cast(float, u32(total.bits)))
                              : total.bits;
    } else if (count == 0) {
      bits = missing_bits(dtype);
    } else {
      bits = task.values ? load_bits(task.values, dtype.bytes, total.bits) : total.bits;
    }
    store_bits(results, dtype.bytes, row, bits);
  }
};

}  // namespace

bool Bins::suit(const Launcher& launcher, Reductions reductions, Index rows, Index key_bytes,
                Index size) {
  const auto is_served = [](const Reduction& each) { return Task::way_of(each).has_value(); };
  if (rows < kFewestBinnedRows || size > std::min<Index>(rows / kRowsPerSlot, 1 << 30) ||
      !std::ranges::all_of(reductions, is_served))
    return false;
  const std::vector<Task> tasks = tasks_of(reductions, nullptr, 0);
  return launcher.gpu_kernels() ? suit_teams(launcher, tasks, rows, size)
                                : suit_solos(launcher, tasks, rows, key_bytes, size);
}

Bins::Bins(Launcher& launcher, std::span<const Digit> digits, Mask where, Index rows,
           Reductions reductions)
    : launcher_(launcher), first_(digits[0]), rows_(rows) {
  for (const Digit& each : digits) size *= each.span;
  counts = launcher.scratch<Index>(Index{size} + 1);
  totals_ = launcher.scratch<Total>(reductions.size() * size);
  if (const std::size_t count = digits.size() - 1)
    others_ = {launcher.scratch<Digit>(count), count};
  upload_by_value(launcher, others_.data(), digits.data() + 1, others_.size_bytes());
  const Launcher::Phase phase(launcher);
  (launcher.gpu_kernels() ? bin_by_teams : bin_by_solos)(
      launcher, {first_, others_, where, rows, size}, tasks_of(reductions, totals_, size), counts);
}

void Bins::write(Reductions reductions, const Marks* places) const {
  for (std::size_t nth = 0; const Task& task : tasks_of(reductions, totals_, size)) {
    const Reduction& each = reductions[nth++];
    const auto run = [&]<class Real>(Real) {
      for_each(launcher_, "bins.write", size,
               WriteTotals<Real>{task, each.result_dtype, each.results, each.combines,
                                 places && !each.skipna ? -Real{0} : 0, counts,
                                 places ? *places : Marks{}});
    };
    task.way == Task::Way::kSum&& each.result_dtype == DType{Kind::kFloat, 8} ? run(double{})
                                                                              : run(float{});
  }
}

void Bins::write_places(Index* to, const Marks& places) const {
  for_each(launcher_, "bins.places", rows_,
           [=, slotting = Slotting{first_, others_, {}, rows_, size}](Index row) {
             u32 stray = 0;
             to[row] = places.place_of(
                 slotting.slots<1>([&](const auto* keys) { return keys[row]; }, stray));
           });
}

}  // namespace sa
