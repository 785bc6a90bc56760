// CPU: scatters of one column that need no sort.
#pragma once

#include "group/batch.hpp"
#include "reducer/cpu.hpp"

namespace sa {

// For few slots, each tile has bins of its own.
template <class Op>
struct FillBins : CpuKernel<Op> {
  using Base = CpuKernel<Op>;
  using Base::job, Base::op, Base::kLanes;
  using Value = typename Op::Value;

  Indices index;

  struct Local {
    Value* levels;  // [level][bin]
    u16* counts;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    const u32 bins = job.columns.size();
    return {memory.take<Value>(kBinLevels * bins), memory.take<u16>(bins)};
  }

  void operator()(const Solo& solo, Local local) const {
    const Range tile = job.segments.tile_range(solo.id());
    const u32 bins = job.columns.size();
    const auto [levels, counts] = local;
    for (u32 i = 0; i < kBinLevels * bins; ++i) levels[i] = identity_of<Op, 1>();
    for (u32 bin = 0; bin < bins; ++bin) counts[bin] = 0;
    const auto carry = [&](u32 at) __attribute__((always_inline)) {
      levels[at + bins] = op(levels[at + bins], std::exchange(levels[at], identity_of<Op, 1>()));
    };

    typename Base::Elements elements(op, job.source);
    for (Index first = tile.begin; first < tile.end; first += kLanes) {
      const int count = std::min<Index>(tile.end - first, kLanes);
      typename Base::Words words[1];
      const u32 found = elements.fetch(words, first, count);
      const typename Base::Values values = elements.lift_elements(words[0], found, first);
#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        const u64 bin = index[first + i];
        if (bin >= bins) continue;
        levels[bin] = op(levels[bin], value_in(values, i));
#pragma unroll 1
        for (u32 terms = ++counts[bin], at = bin;
             terms % kBinFanIn == 0 && at < (kBinLevels - 1) * bins; terms /= kBinFanIn, at += bins)
          carry(at);
      }
    }

    for (u32 at = 0; at < (kBinLevels - 1) * bins; ++at) carry(at);
    for (u32 bin = 0; bin < bins; ++bin) {
      const Value value = levels[(kBinLevels - 1) * bins + bin];
      tile.end == job.segments.elements ? job.finish(op, solo.id(), bin, 0, {0, tile.end}, value)
                                        : job.template leave<Op>(job.tails, solo.id(), bin, value);
    }
  }
};

// For many, each work-item reads all indices and takes those of its own slots. A slot's terms are
// counted in base kBinFanIn, and each digit has a partial result.
template <class Op>
struct FillSlots {
  using Value = typename Op::Value;
  static constexpr int kStretch = 32;

  struct Slot {
    Value value;
    u32 terms;
  };

  Op op;
  ReduceJob job;
  Indices index;
  Index size;
  Index block;  // of slots
  Slot* slots;
  Value* higher;  // [digit - 1][slot], written before it is read

  SA_INLINE void add(Index nth, Value value) const {
    Slot& slot = slots[nth];
    slot.value = op(slot.value, value);
    if (++slot.terms % kBinFanIn) [[likely]]
      return;
    value = std::exchange(slot.value, identity_of<Op, 1>());
#pragma unroll 1
    for (u32 terms = slot.terms / kBinFanIn;; terms /= kBinFanIn, nth += size) {
      if (terms % kBinFanIn != 1) value = op(higher[nth], value);
      higher[nth] = value;
      if (terms % kBinFanIn) return;
    }
  }

  SA_INLINE u32 own_among(Index first, Range own) const {
    const int count = std::min<Index>(job.segments.elements - first, kStretch);
    return index.typed([&](const auto* indices) {
      Batch<u32> lanes = 0;
      int i = 0;
      for (; i + kBatch <= count; i += kBatch) {
        const Batch<Index> some = load_batch<Index>(indices + first + i);
        lanes |= lane_bits((some >= own.begin) & (some < own.end), i);
      }
      u32 bits = any_bits(lanes);
      for (; i < count; ++i)
        bits |= u32{indices[first + i] >= own.begin && indices[first + i] < own.end} << i;
      return bits;
    });
  }

  void operator()(const Solo& solo) const {
    const Range own = block_of(solo.id(), block, size);
    for (Index nth = own.begin; nth < own.end; ++nth) slots[nth] = {identity_of<Op, 1>(), 0};
    const Reader<Op, 1, false> elements(op, job.source);
    const typename Op::Word* plain = elements.plain_values();
    for (Index first = 0; first < job.segments.elements; first += kStretch) {
#pragma unroll 1
      for (u32 rest = own_among(first, own); rest; rest &= rest - 1) {
        const Index i = first + sycl::ctz(rest);
        typename Op::Word words[1];
        if (!plain) elements.fetch(words, i, 1);
        add(index[i],
            plain ? elements.lift_plain(plain + i, i) : elements.lift_elements(words[0], 1, i));
      }
    }
#pragma unroll 1
    for (Index nth = own.begin; nth < own.end; ++nth) {
      auto [value, count] = slots[nth];
#pragma unroll 1
      for (Index terms = count / kBinFanIn, at = nth; terms; terms /= kBinFanIn, at += size) {
        if (terms % kBinFanIn) value = op(higher[at], value);
      }
      if (!job.combines || count) job.write(op, nth, 0, value, {0, job.segments.elements});
    }
  }
};

}  // namespace sa
