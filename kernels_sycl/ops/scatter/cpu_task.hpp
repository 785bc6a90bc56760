// CPU: one reduction's tables, with a tight loop for a block of rows. Floats are summed in float64,
// or together with their rounding errors.
#pragma once

#include "ops/scatter/tasks.hpp"
#include "reducer/pairs.hpp"

namespace sa {

// Neighbouring rows, whose slots have been found.
struct BinBlock {
  static constexpr int kRows = 512;

  Index first;
  int count;
  const u32* slots;
  Index table;  // where their part's entries begin
  u32* sizes;   // that table of counts, until a loop has counted the rows

  // The first loop also counts. If one slot has most rows, its two additions then overlap.
  template <class Add>
  SA_INLINE void for_each_row(Add add) {
    const u32* own = slots;
    u32* counts = std::exchange(sizes, nullptr);
    const auto run = [&](auto counts_too) __attribute__((always_inline)) {
#pragma unroll 2
      for (int i = 0, end = count; i < end; ++i) {
        const Index slot = own[i];
        if (counts_too) ++counts[slot];
        [[clang::always_inline]] add(slot, i);
      }
    };
    counts ? run(std::true_type{}) : run(std::false_type{});
  }
};

class SoloTask : public Task {
 public:
  // A pair is read twice: for its sums and its count, and then for its centred products.
  using Four = Lanes<double, 4>;

  SoloTask(const Task& task, Index rows) : Task(task) {
    const bool fits = !sum_dtype.is_float() || (dtype.bytes <= 4 && rows <= kMax<int>);
    adds_ = way == Way::kPair           ? Adds::kWithErrors
            : way != Way::kSum          ? Adds::kNothing
            : !dtype.is_float() && fits ? Adds::kIntegers
            : sum_dtype.bytes == 4      ? Adds::kDoubles
                                        : Adds::kWithErrors;
  }

  SA_INLINE int words() const {
    return way == Way::kCount ? 0 : way == Way::kPair ? 8 : 1 + (adds_ == Adds::kWithErrors);
  }

  SA_INLINE void clear(Range entries) const {
    const u64 identity = adds_ > Adds::kIntegers ? u64{1} << 63 : way == Way::kSum ? 0 : kMax<u64>;
    u64* own = cells;
    for (Index i = entries.begin * words(), end = entries.end * words(); i < end; ++i)
      own[i] = identity;
    for (Index i = entries.begin; nans && i < entries.end; ++i) nans[i] = 0;
  }

  SA_INLINE void add(BinBlock& block, bool is_centred) const {
    if (way == Way::kPair) return add_pairs(block, is_centred);
    if (adds_ > Adds::kIntegers) return add_reals(block);
    if (way == Way::kCount) return;
    u64* own = cells + block.table;
    u64 numbers[BinBlock::kRows];
    if (way == Way::kSum) {
      stage(numbers, values, dtype, block,
            [](auto bits, DType kind) { return numbers_from<u64>(bits, kind); });
      return block.for_each_row([&](Index slot, int i) { own[slot] += numbers[i]; });
    }
    if (way == Way::kExtreme) {
      stage(numbers, values, dtype, block,
            [op = extreme](auto bits, DType kind) { return op.lift(bits, kind, bits).at[0]; });
    } else {
      for (int i = 0; i < block.count; ++i) numbers[i] = (block.first + i) ^ turned();
    }
    block.for_each_row([&](Index slot, int i) { own[slot] = std::min(own[slot], numbers[i]); });
  }

  // The slot's entries lie `step` apart, up to `end`.
  SA_INLINE void join(Index slot, Index step, Index end, bool is_centred) const {
    if (way == Way::kPair) return join_pairs(slot, step, end, is_centred);
    if (way == Way::kCount) return;
    const double* reals = reinterpret_cast<const double*>(cells);
    Total total{way == Way::kSum ? 0 : kMax<u64>, 0};
    double sum = -0.0, error = 0;
    for (Index at = slot; at < end; at += step) {
      if (nans) total.nans += nans[at];
      if (way != Way::kSum) {
        total.bits = std::min(total.bits, cells[at]);
      } else if (adds_ == Adds::kIntegers) {
        total.bits += cells[at];
      } else {
        add_precisely(sum, error, reals[at * words()]);
        if (words() == 2) error += reals[2 * at + 1];
      }
    }
    if (adds_ == Adds::kIntegers) sum = static_cast<Index>(total.bits);
    if (error != 0 && sycl::isfinite(error)) sum += error;
    if (way == Way::kSum && sum_dtype.is_float()) total.bits = bits_as(sum_dtype, sum);
    totals[slot] = {total.bits ^ turned(), total.nans};
  }

  u64* cells = nullptr;     // [part][slot][word]
  u32* nans = nullptr;      // [part][slot]
  Four* centres = nullptr;  // [slot]: a pair's two means, and what their rounding lost

 private:
  enum class Adds : u8 { kNothing, kIntegers, kDoubles, kWithErrors };
  static constexpr int kLanes = 4;

  SA_INLINE u64 turned() const { return way == Way::kLast ? kMax<Index> : 0; }

  template <class Reals>
  static SA_INLINE void add_precisely(Reals& sum, Reals& error, Reals term) {
    const Reals before = sum, after = before + term, taken = after - before;
    sum = after;
    error += (before - (after - taken)) + (term - taken);
  }

  // numbers[i] = make(the bits of the block's row i, their dtype)
  template <class Number, class Make>
  static SA_INLINE void stage(Number* numbers, const void* column, DType kind,
                              const BinBlock& block, Make make) {
    with_width(kind.bytes, [&]<class Bits>(Bits) {
      const Bits* own = static_cast<const Bits*>(column) + block.first;
      const DType known{kind.kind, sizeof(Bits)};
      const int count = block.count;
      int i = 0;
      for (; i + kLanes <= count; i += kLanes) [[clang::always_inline]]
        store_lanes(numbers + i, make(load_lanes<u64, kLanes>(own + i), known));
      for (; i < count; ++i) [[clang::always_inline]]
        numbers[i] = make(u64{own[i]}, known);
    });
  }

  // Where they lie, or else in `room`.
  static SA_INLINE const double* doubles_of(double* room, const void* column, DType kind,
                                            const BinBlock& block) {
    if (kind == DType{Kind::kFloat, 8}) return static_cast<const double*>(column) + block.first;
    stage(room, column, kind, block, [](auto bits, DType known) {
      // AVX2 converts only integers of 32 bits.
      return known.kind == Kind::kSigned && known.bytes <= 4
                 ? convert_lanes<double>(
                       same_bits<int>(numbers_from<u32>(convert_lanes<u32>(bits), known)))
                 : numbers_from<double>(bits, known);
    });
    return room;
  }

  SA_INLINE void add_reals(BinBlock& block) const {
    double room[BinBlock::kRows];
    const double* terms = doubles_of(room, values, dtype, block);
    if (nans) {
      for (int i = 0; i < block.count; ++i) {
        room[i] = terms[i];
        if (room[i] != room[i]) ++nans[block.table + block.slots[i]], room[i] = -0.0;
      }
      terms = room;
    }
    double* sums = reinterpret_cast<double*>(cells) + block.table * words();
    if (adds_ == Adds::kDoubles)
      return block.for_each_row([&](Index slot, int i) { sums[slot] += terms[i]; });
    block.for_each_row(
        [&](Index slot, int i) { add_precisely(sums[2 * slot], sums[2 * slot + 1], terms[i]); });
  }

  SA_INLINE void add_pairs(BinBlock& block, bool is_centred) const {
    double room[2][BinBlock::kRows];
    const double* xs = doubles_of(room[0], values, dtype, block);
    const double* ys = doubles_of(room[1], partner.data, partner.dtype, block);
    Four* sums = reinterpret_cast<Four*>(cells) + 2 * block.table;
    block.for_each_row([&, skips = skips_nan, means = centres](Index slot, int i) {
      if (skips && sycl::isunordered(xs[i], ys[i])) return;
      Four terms{xs[i], ys[i], 1, 0};
      if (is_centred) {
        const auto gaps = (terms.lo - means[slot].lo) - means[slot].hi;
        terms = gaps.xyxy * gaps.xyyx;
      }
      add_precisely(sums[2 * slot], sums[2 * slot + 1], terms);
    });
  }

  SA_INLINE void join_pairs(Index slot, Index step, Index end, bool is_centred) const {
    const Four* parts = reinterpret_cast<const Four*>(cells);
    Four sum = 0, error = 0;
    for (Index at = slot; at < end; at += step)
      add_precisely(sum, error, parts[2 * at]), error += parts[2 * at + 1];
    Total& total = totals[slot];
    if (is_centred) {
      sum += error;
      total.bits = bits_as(sum_dtype,
                           related(op, sum.x, sum.y, sum.z, static_cast<Index>(total.bits) - ddof));
      return;
    }
    const double count = sum.z, x = sum.x / count, y = sum.y / count;
    centres[slot] = {x, y, (sycl::fma(-x, count, double(sum.x)) + error.x) / count,
                     (sycl::fma(-y, count, double(sum.y)) + error.y) / count};
    total = {static_cast<u64>(count), 0};
  }

  Adds adds_;
};

}  // namespace sa
