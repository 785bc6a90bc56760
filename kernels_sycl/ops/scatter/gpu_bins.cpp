// GPU: integer atomics in local memory, whose order cannot change a result. A sum is exact: it is
// kept as one long integer, in limbs of 24 bits with room above them for carries, and is rounded
// once at the end. A team holds all limbs if they fit, and else those near the top of its own
// numbers. What falls outside them goes straight to global memory.
#include "group/exact.hpp"
#include "group/histogram.hpp"
#include "ops/scatter/tasks.hpp"

namespace sa {
namespace {

constexpr int kLimbBits = 24;
constexpr u32 kLimbMask = (1 << kLimbBits) - 1;
// The first limbs count these, and the number's follow.
enum Special : u32 { kNans, kInfinities, kNegativeInfinities, kNegativeZeros, kSpecials };

// Narrow floats are read as float32.
constexpr DType wide_float(DType dtype) { return {Kind::kFloat, std::max<u8>(dtype.bytes, 4)}; }
constexpr int limbs_touched(int bytes) { return bytes == 8 ? 4 : 2; }

// But for one above them, which takes the last carries.
constexpr int limbs_of(DType dtype) {
  const int highest = dtype.is_float() ? 2 * exponent_bias(wide_float(dtype)) - 1 : 0;
  return kSpecials + highest / kLimbBits + limbs_touched(dtype.bytes);
}

// Words that a team must hold for each slot, beside the count.
int fewest_held(const Task& task) {
  if (task.way != Task::Way::kSum) return task.way != Task::Way::kCount;
  return limbs_touched(task.dtype.bytes) + task.dtype.is_float();
}

int global_limbs(const Task& task) {
  return task.way == Task::Way::kSum ? limbs_of(task.dtype) + 1 : task.way != Task::Way::kCount;
}

Index local_cells(const Launcher& launcher) {
  return (free_local_bytes(launcher) - kPackBytes) / sizeof(u32);
}

// `kWay` is kExtreme for the first and the last too.
template <class Word, Task::Way kWay>
struct TeamBins {
  static constexpr int kAtOnce = kBytesInFlight / 16, kTouched = limbs_touched(sizeof(Word));
  static_assert(kAtOnce * SubGroup::kWidest <= kFewestBinnedRows);
  static constexpr DType kFloat{Kind::kFloat, sizeof(Word)};

  Slotting slotting;
  Task task;
  u32 held;       // limbs
  int copy_bits;  // each cell has 2 to this many copies
  Index part;
  Index* counts;  // null if an earlier launch has made them
  Index* limbs;   // [limb][slot]

  SA_INLINE u32* lay_out(LocalMemory& memory) const {
    return memory.take<u32>((held + 1) * slotting.size << copy_bits);
  }

  // A number is `magnitude << shift`, from limb `limb` up.
  struct Term {
    Word magnitude;
    u32 shift;
    u32 limb;
    bool is_negative;
  };

  SA_INLINE Term term_of(Word bits) const {
    constexpr int kFraction = fraction_bits(kFloat), kSign = 8 * sizeof(Word) - 1;
    if (!task.dtype.is_float()) {
      const bool is_negative = task.dtype.kind == Kind::kSigned && bits >> kSign;
      return {is_negative ? -bits : bits, 0, kSpecials, is_negative};
    }
    const Word magnitude = bits << 1 >> 1;
    if (magnitude >= infinity_bits(kFloat) || bits == Word{1} << kSign) [[unlikely]] {
      const u32 kind = magnitude > infinity_bits(kFloat) ? kNans
                       : magnitude                       ? kInfinities + (bits >> kSign)
                                                         : kNegativeZeros;
      return {1, 0, kind, false};
    }
    const u32 place = std::max<u32>(magnitude >> kFraction, 1) - 1;
    return {magnitude - (Word{place} << kFraction), place % kLimbBits,
            kSpecials + place / kLimbBits, bool(bits >> kSign)};
  }

  template <int N, class Load>
  SA_INLINE Lanes<Word, N> words_of(Load load) const {
    if (sizeof(Word) == 8 || task.dtype.bytes == 4)
      return load(static_cast<const Word*>(task.values));
    const Lanes<Word, N> narrow =
        task.dtype.bytes == 2 ? convert_lanes<Word>(load(static_cast<const u16*>(task.values)))
                              : convert_lanes<Word>(load(static_cast<const u8*>(task.values)));
    if constexpr (kWay == Task::Way::kSum && sizeof(Word) == 4) {
      return task.dtype.is_float() ? same_bits<u32>(widen_lanes(narrow, task.dtype.kind))
                                   : numbers_from<u32>(narrow, task.dtype);
    }
    return narrow;
  }

  SA_INLINE u32 lowest_held(const Team& team, Range mine) const {
    if (kWay != Task::Way::kSum || held == static_cast<u32>(limbs_of(task.dtype))) return 0;
    if (!task.dtype.is_float()) return kSpecials;
    const Index row = mine.begin + mine.size() * team.rank() / team.size();
    const u32 own = term_of(words_of<1>([&](const auto* data) { return data[row]; })).limb;
    return std::max(team.reduce(own, 0u, Larger{}) + kTouched, held) - held;
  }

  SA_INLINE void add_globally(u32 slot, u32 limb, Index amount) const {
    add_in_halves<GlobalAtomic>(reinterpret_cast<u64&>(limbs[Index{limb} * slotting.size + slot]),
                                amount);
  }

  // It gives what must be carried to the next limb.
  static SA_INLINE int add_locally(u32& cell, int amount) {
    const u32 before = LocalAtomic<u32>(cell).fetch_add(amount), after = before + amount;
    const bool wraps = static_cast<int>((before ^ after) & (amount ^ after)) < 0;
    return wraps ? (amount < 0 ? -1 : 1) * (1 << (32 - kLimbBits)) : 0;
  }

  // `cell` is the slot's in the lowest limb that is held.
  SA_INLINE void add(u32* cell, u32 lowest, u32 slot, Term term) const {
    const u32 plane = slotting.size << copy_bits;
    int amounts[kTouched];
    Word rest = term.magnitude >> (kLimbBits - term.shift);
    int digit = term.magnitude << term.shift & kLimbMask;
#pragma unroll
    for (int i = 0; i < kTouched; ++i, digit = rest & kLimbMask, rest >>= kLimbBits)
      amounts[i] = term.is_negative ? -digit : digit;
    // No branch lies between these, so that they overlap.
    if (term.limb - lowest <= held - kTouched) [[likely]] {
      int carries = 0;
#pragma unroll
      for (int i = 0; i < kTouched; ++i)
        carries |= amounts[i] = add_locally(cell[(term.limb - lowest + i) * plane], amounts[i]);
      if (!carries) [[likely]]
        return;
      ++term.limb;
    }
#pragma unroll 1
    for (int i = 0; i < kTouched; ++i) {
      u32 limb = term.limb + i;
      int amount = lane_of(load_lanes<int, kTouched>(amounts), i);
      for (; amount && limb - lowest < held; ++limb)
        amount = add_locally(cell[(limb - lowest) * plane], amount);
      if (amount) add_globally(slot, limb, amount);
    }
  }

  SA_INLINE void take(u32* cell, u32 lowest, u32 slot, Word bits, u32 row) const {
    if constexpr (kWay == Task::Way::kSum) {
      add(cell, lowest, slot, term_of(bits));
    } else if constexpr (kWay == Task::Way::kExtreme) {
      // The cells start as zeros, so they hold the greatest complement.
      const u32 code = task.way == Task::Way::kExtreme
                           ? task.extreme.lift(u64{bits}, task.dtype, u64{0}).at[0]
                       : task.way == Task::Way::kLast ? ~row
                                                      : row;
      if (LocalAtomic<u32>(*cell).load() < ~code) LocalAtomic<u32>(*cell).fetch_max(~code);
    }
  }

  void operator()(const Team& team, u32* cells) const {
    const u32 size = slotting.size, plane = size << copy_bits, copies = 1 << copy_bits;
    for (u32 i = team.rank(); i < (held + 1) * plane; i += team.size()) cells[i] = 0;
    const Range mine = block_of(team.id(), part, slotting.rows);
    const u32 count = mine.size(), lowest = lowest_held(team, mine);
    team.sync();

    u32* own = cells + (team.rank() & (copies - 1));
    Lanes<u32, kAtOnce> strays = 0;
    u32 stray = 0;
    const u32 stretch = kAtOnce * team.sub.width();
#pragma unroll 1
    for (u32 done = team.sub.id() * stretch; done < count; done += kAtOnce * team.size()) {
      // The last stretch moves back to fit, and skips the rows that it has then in common.
      const int back = std::max<int>(done + stretch - count, 0);
      const Index first = mine.begin + done - back + team.sub.lane();
      const auto load = [&](const auto* data) __attribute__((always_inline)) {
        return make_lanes<kAtOnce>([&](int i) { return data[first + i * team.sub.width()]; });
      };
      Lanes<Word, kAtOnce> words = 0;
      if (kWay == Task::Way::kSum || (kWay == Task::Way::kExtreme && task.way == kWay))
        words = words_of<kAtOnce>(load);
      const auto slots = slotting.slots<kAtOnce>(load, strays = 0);
      stray |= any_bits(strays);
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int step = i * team.sub.width();
        if (slots[i] != size && team.sub.lane() + step >= back) {
          u32* cell = own + (slots[i] << copy_bits);
          if (counts) count_one(team, *cell);
          take(cell + plane, lowest, slots[i], words[i], first + step);
        }
        team.sub.rejoin();
      }
    }
    if (stray && counts) GlobalAtomic<u32>(reinterpret_cast<u32&>(counts[size])).store(1);
    team.sync();

    for (u32 i = team.rank() + (counts ? 0 : size); i < (held + 1) * size; i += team.size()) {
      const u32 limb = i / size, slot = i - limb * size;
      Index sum = 0;
      u32 greatest = 0;
      for (u32 copy = 0; copy < copies; ++copy) {
        const u32 cell = cells[(i << copy_bits) + ((copy + team.rank()) & (copies - 1))];
        sum += static_cast<int>(cell), greatest = std::max(greatest, cell);
      }
      if (greatest == 0) continue;
      if (limb == 0) {
        add_in_halves<GlobalAtomic>(reinterpret_cast<u64&>(counts[slot]), sum);
      } else if (kWay == Task::Way::kSum) {
        add_globally(slot, lowest + limb - 1, sum);
      } else {
        GlobalAtomic<u32>(reinterpret_cast<u32&>(limbs[slot])).fetch_max(greatest);
      }
    }
  }
};

// From a slot's limbs to its Total.
struct JoinLimbs {
  Task task;
  const Index* limbs;
  const Index* counts;
  Index size;

  SA_INLINE Exact number_in(const Index* own) const {
    const int count = limbs_of(task.dtype) + 1 - kSpecials;
    const auto limb = [&](int nth) { return nth < count ? own[(kSpecials + nth) * size] : 0; };
    Index carry = 0;
    for (int nth = 0; nth < count; ++nth) carry = (carry + limb(nth)) >> kLimbBits;
    const bool is_negative = std::exchange(carry, 0) < 0;
    const DType wide = wide_float(task.dtype);
    const int scale = task.dtype.is_float() ? 1 - exponent_bias(wide) - fraction_bits(wide) : 0;
    // The digits move down through `top` and `next`, and those below leave a trace for rounding.
    Exact number = Exact::scaled(0, 0, false);
    u64 top = 0, next = 0, trace = 0;
    for (int nth = 0; nth < count || carry; ++nth) {
      carry += is_negative ? -limb(nth) : limb(nth);
      trace |= next, next = top & kLimbMask;
      top = top >> kLimbBits | static_cast<u64>(carry) << (64 - kLimbBits);
      if (carry & kLimbMask) {
        number = Exact::scaled(top, scale + kLimbBits * (nth + 1) - 64, is_negative);
        const int gap = kLimbBits - sycl::clz(top);
        number.digits |= next >> gap | (trace || next >> gap << gap != next);
      }
      carry >>= kLimbBits;
    }
    return number;
  }

  SA_INLINE void operator()(Index slot) const {
    const Index* own = limbs + slot;
    if (task.way != Task::Way::kSum) {
      const u32 cell = *own;
      task.totals[slot] = {task.way == Task::Way::kLast ? cell : ~cell, 0};
      return;
    }
    const Index nans = task.skips_nan ? own[kNans * size] : 0;
    const DType dtype = task.sum_dtype;
    u64 bits = 0;
    if (!dtype.is_float()) {
      for (int nth = 0; nth < 3; ++nth)
        bits += u64(own[(kSpecials + nth) * size]) << kLimbBits * nth;
    } else {
      Exact number = number_in(own).rounded_as(dtype);
      const bool above = own[kInfinities * size], below = own[kNegativeInfinities * size];
      if (own[kNegativeZeros * size] + nans == counts[slot]) number.is_negative = true;
      if (above || below) number.is_negative = below;
      if (above || below || number.exponent > exponent_bias(dtype))
        number.exponent = Exact::kInfinite;
      bits = (above && below) || own[kNans * size] > nans ? missing_bits(dtype)
                                                          : number.truncated(dtype).bits;
    }
    task.totals[slot] = {bits, nans};
  }
};

template <class Word, Task::Way kWay>
void run_teams(Launcher& launcher, const Slotting& slotting, const Task& task, Index* counts,
               Index* limbs) {
  const auto tuning = launcher.tuning<BinsTuning>();
  const Index size = slotting.size, most = local_cells(launcher);
  const Index repeated = std::min(tuning.repeated_cells, most);
  Index held = fewest_held(task);
  if (kWay == Task::Way::kSum && task.dtype.is_float()) {
    const Index all = limbs_of(task.dtype);
    held = (all + 1) * size <= most ? all : std::min(most / size - 1, held + 3);
  }
  const Index cells = (held + 1) * size;
  const Index per_unit = std::clamp<Index>(most / cells, 1, tuning.groups_per_unit);
  const Index share = ceil_div(slotting.rows, per_unit * launcher.compute_units());
  const Index part = std::min<Index>(
      ceil_div(std::max(share, 2 * size), kFewestBinnedRows) * kFewestBinnedRows, 1 << 30);
  const int copy_bits =
      std::bit_width<u64>(std::clamp<Index>(std::min(repeated, part) / cells, 1, 32)) - 1;
  const TeamBins<Word, kWay> kernel{slotting, task, static_cast<u32>(held), copy_bits, part,
                                    counts,   limbs};
  launch<Team>(launcher, "bins.teams",
               {ceil_div(slotting.rows, part), team_size(launcher, kernel, tuning.group_size)},
               kernel);
}

}  // namespace

bool suit_teams(const Launcher& launcher, std::span<const Task> tasks, Index rows, Index size) {
  return std::ranges::all_of(tasks, [&](const Task& task) {
    const bool has_code = task.way == Task::Way::kExtreme
                              ? task.dtype.bytes <= 4
                              : task.way < Task::Way::kFirst || rows <= kMax<u32>;
    const Index bytes = (global_limbs(task) + 1) * sizeof(Index) + tasks.size() * sizeof(Total);
    return has_code && task.way != Task::Way::kPair &&
           (fewest_held(task) + 1) * size <= local_cells(launcher) && bytes * size <= kTableBytes;
  });
}

void bin_by_teams(Launcher& launcher, const Slotting& slotting, std::span<const Task> tasks,
                  Index* counts) {
  using enum Task::Way;
  launcher.fill(counts, 0, (slotting.size + 1) * sizeof(Index));
  Index* wanted = counts;
  for (const Task& task : tasks) {
    if (task.way == kCount) continue;
    const Launcher::Phase phase(launcher);
    Index* limbs = launcher.zeros<Index>(global_limbs(task) * slotting.size);
    const auto run = task.way != kSum        ? run_teams<u32, kExtreme>
                     : task.dtype.bytes == 8 ? run_teams<u64, kSum>
                                             : run_teams<u32, kSum>;
    run(launcher, slotting, task, std::exchange(wanted, nullptr), limbs);
    for_each(launcher, "bins.limbs", slotting.size, JoinLimbs{task, limbs, counts, slotting.size});
  }
  if (wanted) run_teams<u32, kCount>(launcher, slotting, tasks[0], counts, nullptr);
}

}  // namespace sa
