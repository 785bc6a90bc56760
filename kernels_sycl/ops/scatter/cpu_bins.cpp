// CPU: each part of the rows has tables of its own. A block's slots are found once, and then each
// reduction has a tight loop. Floats are summed in float64, or with their rounding errors.
#include "array/array.hpp"
#include "ops/scatter/tasks.hpp"

namespace sa {
namespace {

struct SoloTask : Task {
  enum class Adds : u8 { kNothing, kIntegers, kDoubles, kWithErrors };

  SoloTask(const Task& task, Index rows) : Task(task) {
    const bool fits = !sum_dtype.is_float() || (dtype.bytes <= 4 && rows <= kMax<int>);
    adds = way != Way::kSum            ? Adds::kNothing
           : !dtype.is_float() && fits ? Adds::kIntegers
           : sum_dtype.bytes == 4      ? Adds::kDoubles
                                       : Adds::kWithErrors;
  }

  SA_INLINE int words() const { return way == Way::kCount ? 0 : 1 + (adds == Adds::kWithErrors); }

  Adds adds;
  u64* cells = nullptr;  // [part][slot][word]
  u32* nans = nullptr;   // [part][slot]
};

// A table has a slot for the skipped rows, and keeps off its neighbours' cache lines.
constexpr Index table_length(Index size) { return size + 17; }

Index parts_for(std::span<const Task> tasks, Index rows, Index size) {
  Index each = sizeof(u32), shared = sizeof(Index), read = 1;
  for (const Task& task : tasks) {
    each += SoloTask(task, rows).words() * sizeof(u64) + task.skips_nan * sizeof(u32);
    shared += sizeof(Total);
    if (task.values) read = std::max<Index>(read, 1 + task.dtype.bytes);
  }
  const Index room =
      (kTableBytes + rows * read / kTableShare - shared * size) / (each * table_length(size));
  const Index wanted = std::clamp<Index>(rows / std::max(kShortestPart, 8 * size), 1, kMostParts);
  // Two at least, unless the rows are few.
  const Index fewest = std::max<Index>(rows >= 2 * kShortestPart ? 2 : 1, 2 * (rows >> 31));
  const Index parts = std::min(std::max(wanted, fewest), room);
  return parts < fewest ? 0 : std::bit_floor<u64>(parts);
}

struct SoloBins {
  static constexpr int kBlock = 512, kLanes = 4;

  Slotting slotting;
  std::span<SoloTask> tasks;
  Index parts;
  u32* sizes;  // [part][slot]; the last entry of a table says whether there was a stray
  Index* counts;

  // numbers[i] = make(the bits of value `first + i`)
  template <class Number, class Make>
  static SA_INLINE void stage(Number* numbers, const Task& task, Index first, int count,
                              Make make) {
    with_width(task.dtype.bytes, [&]<class Bits>(Bits) {
      const Bits* values = static_cast<const Bits*>(task.values) + first;
      const DType dtype{task.dtype.kind, sizeof(Bits)};
      int i = 0;
      for (; i + kLanes <= count; i += kLanes) [[clang::always_inline]]
        store_lanes(numbers + i, make(load_lanes<u64, kLanes>(values + i), dtype));
      for (; i < count; ++i) [[clang::always_inline]]
        numbers[i] = make(u64{values[i]}, dtype);
    });
  }

  static SA_INLINE void add_reals(const SoloTask& task, Index table, const u32* slots, Index first,
                                  int count) {
    double own[kBlock];
    const double* terms = own;
    if (task.dtype == DType{Kind::kFloat, 8} && !task.skips_nan) {
      terms = static_cast<const double*>(task.values) + first;
    } else {
      stage(own, task, first, count,
            [](auto bits, DType dtype) { return numbers_from<double>(bits, dtype); });
    }
    for (int i = 0; task.skips_nan && i < count; ++i) {
      if (own[i] != own[i]) ++task.nans[table + slots[i]], own[i] = -0.0;
    }
    double* sums = reinterpret_cast<double*>(task.cells) + table * task.words();
    if (task.adds == SoloTask::Adds::kDoubles) {
#pragma unroll 4
      for (int i = 0; i < count; ++i) sums[slots[i]] += terms[i];
      return;
    }
#pragma unroll 2
    for (int i = 0; i < count; ++i) {
      double* cell = sums + Index{2} * slots[i];
      const double term = terms[i], before = cell[0], sum = before + term, taken = sum - before;
      cell[0] = sum;
      cell[1] += (before - (sum - taken)) + (term - taken);
    }
  }

  static SA_INLINE void add(const SoloTask& task, Index table, const u32* slots, Index first,
                            int count) {
    if (task.way == Task::Way::kCount) return;
    u64* cells = task.cells + table;
    u64 numbers[kBlock];
    if (task.adds == SoloTask::Adds::kIntegers) {
      stage(numbers, task, first, count,
            [](auto bits, DType dtype) { return numbers_from<u64>(bits, dtype); });
#pragma unroll 4
      for (int i = 0; i < count; ++i) cells[slots[i]] += numbers[i];
    } else if (task.way == Task::Way::kSum) {
      add_reals(task, table, slots, first, count);
    } else if (task.way == Task::Way::kExtreme) {
      stage(numbers, task, first, count, [extreme = task.extreme](auto bits, DType dtype) {
        return extreme.lift(bits, dtype, bits).at[0];
      });
#pragma unroll 4
      for (int i = 0; i < count; ++i) cells[slots[i]] = std::min(cells[slots[i]], numbers[i]);
    } else {
      const u64 flip = task.way == Task::Way::kLast ? kMax<Index> : 0;
      for (int i = 0; i < count; ++i)
        cells[slots[i]] = std::min(cells[slots[i]], (first + i) ^ flip);
    }
  }

  SA_INLINE void fill(Index part) const {
    const Index length = table_length(slotting.size), table = part * length;
    for (Index i = table; i < table + length; ++i) sizes[i] = 0;
    for (const SoloTask& task : tasks) {
      const bool adds_reals = task.adds > SoloTask::Adds::kIntegers;
      const u64 identity = adds_reals ? u64{1} << 63 : task.way == Task::Way::kSum ? 0 : kMax<u64>;
      u64* cells = task.cells + table * task.words();
      for (Index i = 0, end = length * task.words(); i < end; ++i) cells[i] = identity;
      for (Index i = table; task.nans && i < table + length; ++i) task.nans[i] = 0;
    }
    const Range mine = block_of(part, ceil_div(slotting.rows, parts), slotting.rows);
    const Slotting own = slotting;
    u32* own_sizes = sizes + table;
    Batch<u32> strays = 0;
    u32 stray = 0;
    for (Index first = mine.begin; first < mine.end; first += kBlock) {
      const int count = std::min<Index>(mine.end - first, kBlock);
      u32 slots[kBlock];
      int i = 0;
      for (; i + kBatch <= count; i += kBatch) {
        store_lanes(slots + i, own.slots<kBatch>(
                                   [&]<class Bits>(const Bits* data) {
                                     return load_batch<Bits>(data + first + i);
                                   },
                                   strays));
      }
      for (; i < count; ++i)
        slots[i] = own.slots<1>([&](const auto* data) { return data[first + i]; }, stray);
#pragma unroll 4
      for (i = 0; i < count; ++i) ++own_sizes[slots[i]];
      for (const SoloTask& task : tasks) add(task, table, slots, first, count);
    }
    own_sizes[length - 1] = stray | any_bits(strays);
  }

  SA_INLINE void join(Index slot) const {
    const Index length = table_length(slotting.size), end = parts * length;
    const auto sum_of_parts = [&](const u32* table, Index at) {
      Index sum = 0;
      for (; table && at < end; at += length) sum += table[at];
      return sum;
    };
    counts[slot] = sum_of_parts(sizes, slot < slotting.size ? slot : length - 1);
    if (slot == slotting.size) return;
    for (const SoloTask& task : tasks) {
      if (task.way == Task::Way::kCount) continue;
      const double* reals = reinterpret_cast<const double*>(task.cells);
      u64 bits = task.way == Task::Way::kSum ? 0 : kMax<u64>;
      double sum = -0.0, error = 0;
      for (Index at = slot; at < end; at += length) {
        if (task.way != Task::Way::kSum) {
          bits = std::min(bits, task.cells[at]);
        } else if (task.adds == SoloTask::Adds::kIntegers) {
          bits += task.cells[at];
        } else {
          sum += reals[at * task.words()];
          if (task.words() == 2) error += reals[2 * at + 1];
        }
      }
      if (task.adds == SoloTask::Adds::kIntegers) sum = static_cast<Index>(bits);
      if (error != 0 && sycl::isfinite(error)) sum += error;
      if (task.way == Task::Way::kSum && task.sum_dtype.is_float())
        bits = bits_as(task.sum_dtype, sum);
      if (task.way == Task::Way::kLast) bits ^= kMax<Index>;
      task.totals[slot] = {bits, sum_of_parts(task.nans, slot)};
    }
  }
};

}  // namespace

bool suit_solos(const Launcher& launcher, std::span<const Task> tasks, Index rows, Index size) {
  return launcher.device().has_fp64 && parts_for(tasks, rows, size) > 0;
}

void bin_by_solos(Launcher& launcher, const Slotting& slotting, std::span<const Task> tasks,
                  Index* counts) {
  const Index parts = parts_for(tasks, slotting.rows, slotting.size);
  const Index entries = parts * table_length(slotting.size);
  std::vector<SoloTask> own;
  for (const Task& task : tasks) {
    SoloTask& each = own.emplace_back(task, slotting.rows);
    each.cells = launcher.scratch<u64>(entries * each.words());
    if (each.skips_nan && each.way == Task::Way::kSum) each.nans = launcher.scratch<u32>(entries);
  }
  const SoloBins bins{slotting,
                      {launcher.scratch<SoloTask>(own.size()), own.size()},
                      parts,
                      launcher.scratch<u32>(entries),
                      counts};
  upload_by_value(launcher, bins.tasks.data(), own.data(), bins.tasks.size_bytes());
  launch<Solo>(launcher, "bins.parts", {parts, 1}, [=](const Solo& solo) { bins.fill(solo.id()); });
  const Index slots = Index{slotting.size} + 1, block = worker_block(launcher, slots);
  launch<Solo>(launcher, "bins.join", {ceil_div(slots, block), 1}, [=](const Solo& solo) {
    const Range mine = block_of(solo.id(), block, slots);
    for (Index slot = mine.begin; slot < mine.end; ++slot) bins.join(slot);
  });
}

}  // namespace sa
