// A team holds a piece of a row in its registers, and selects exactly. That beats a sample where a
// large part of the row wins, and where the keys are too few to hide the sample's wait. The winners
// of a row's pieces are the row of the next launch.
#include "ops/top_k/job.hpp"
#include "ops/top_k/selector.hpp"

namespace sa {
namespace {

template <class Bits>
constexpr int kMostHeld = sizeof(Bits) == 8 ? 8 : 16;  // keys of one item

// Rows of keys, and each one's column in the request's row unless that is its own.
template <class Bits>
struct Contestants {
  Bits* keys = nullptr;
  u32* columns = nullptr;
  u32 length = 0;
};

template <class Bits, int kHeld>
struct SelectInRegisters {
  TopKJob<Bits> job;
  Contestants<Bits> from;
  Contestants<Bits> to;  // empty in the last launch
  u32 pieces;
  u32 winner_slots;

  SA_INLINE auto lay_out(LocalMemory& memory) const {
    return Selector<Bits>::lay_out(memory, 0, winner_slots);
  }

  void operator()(const Team& team, typename Selector<Bits>::Local local) const {
    Selector<Bits> selector(team, job.order, 0, local);
    Index row = team.id();
    u32 begin = 0, count = from.length;
    if (pieces > 1) {
      // They begin at multiples of the keys that an item holds.
      const u32 id = team.id(), nth = id % pieces, units = ceil_div<u32>(count, kMostHeld<Bits>);
      const auto edge = [&](u32 i) {
        return (units / pieces * i + std::min(i, units % pieces)) * kMostHeld<Bits>;
      };
      row = id / pieces, begin = edge(nth), count = std::min(edge(nth + 1), count) - begin;
    }
    const Index first = row * from.length + begin;
    const Bits* keys = from.keys + first;
    const u32 k = std::min<Index>(job.request.k, count);
    selector.template select_in_registers<kHeld>(keys, count, k);
    if (!to.keys && job.request.arrangement == Arrangement::kByRank)
      selector.arrange(k, count, false);
    const auto winner = [&](u32 slot) __attribute__((always_inline)) -> Winner<Bits> {
      const auto [position, image] = selector.winner(slot);
      return {from.columns ? from.columns[first + position] : begin + position,
              job.order.key_of(image, keys + position)};
    };
    if (!to.keys) return job.write_row(team, row, job.request.rows.range(row), k, winner);
    for (u32 slot = team.rank(); slot < k; slot += team.size()) {
      const Winner<Bits> one = winner(slot);
      to.keys[team.id() * k + slot] = one.key;
      to.columns[team.id() * k + slot] = one.position;
    }
  }
};

template <class Bits>
class RegisterPlan {
 public:
  RegisterPlan(Launcher& launcher, const TopKRequest& request, u32* overflowed)
      : launcher_(launcher),
        tuning_(launcher.tuning<GpuTopKTuning>()),
        rows_(request.rows),
        k_(std::min(request.k, rows_.length)),
        first_{{request, overflowed},
               {static_cast<Bits*>(const_cast<void*>(request.keys)), nullptr, u32(rows_.length)},
               {},
               1,
               std::bit_ceil<u32>(k_)},
        are_few_(rows_.elements() <= (rows_.count <= launcher.compute_units()
                                          ? tuning_.held_keys_per_unit
                                          : tuning_.light_keys_per_unit) *
                                         launcher.compute_units()) {}

  bool suits() const {
    if (rows_.ragged() || (!are_few_ && k_ * tuning_.held_share < rows_.length) ||
        Selector<Bits>::local_bytes(0, first_.winner_slots) >
            Index(free_local_bytes(launcher_) / 2))
      return false;
    const bool fills_squads =
        rows_.count > tuning_.held_rows_per_unit * launcher_.compute_units() || rows_.length <= 256;
    if (fills_squads && suits_squads(rows_.length, k_)) return false;
    return fits(first_.from) || (are_few_ && 2 * kShrinkage * k_ <= capacity());
  }

  void run() const {
    std::vector<Kernel> rounds{first_};
    while (!fits(rounds.back().from) || gains_by_a_cut(rounds.back().from)) {
      Kernel& last = rounds.back();
      // Long enough to balance the two launches, and that each compute unit gets one.
      const Index length = last.from.length;
      const Index wanted =
          std::max({Index(__builtin_sqrt(length * k_)), kShrinkage * k_,
                    tuning_.shortest_held_piece, rows_.count * length / launcher_.compute_units()});
      last.pieces =
          std::max<Index>(ceil_div(length, std::min<Index>(std::bit_ceil<u64>(wanted), capacity()) -
                                               spare(last.from) * kMostHeld<Bits>),
                          2);
      const Index winners = rows_.count * last.pieces * k_;
      last.to = {launcher_.scratch<Bits>(winners), launcher_.scratch<u32>(winners),
                 u32(last.pieces * k_)};
      rounds.push_back({first_.job, last.to, {}, 1, first_.winner_slots});
    }
    for (const Kernel& round : rounds) {
      // With fewer keys to an item, each step of a short row ends sooner.
      if constexpr (sizeof(Bits) == 4) {
        const SelectInRegisters<Bits, 4> light{round.job, round.from, round.to, round.pieces,
                                               round.winner_slots};
        const Index keys = rows_.count * round.from.length;
        if (keys <= tuning_.light_keys_per_unit * launcher_.compute_units() &&
            launch_if_it_fits(light))
          continue;
      }
      launch_if_it_fits(round);
    }
  }

 private:
  static constexpr Index kShrinkage = 4;  // a piece has at least half so many keys for each winner
  using Kernel = SelectInRegisters<Bits, kMostHeld<Bits>>;

  Index capacity() const { return team_size(launcher_, first_, kGroupSize.high) * kMostHeld<Bits>; }

  // Whether a row may begin within a pack, which then takes the room of one item.
  static bool spare(const Contestants<Bits>& rows) {
    return place_in_pack(rows.keys) || rows.length % Pack<Bits>::kSize;
  }

  bool fits(const Contestants<Bits>& rows) const {
    return Index{rows.length} + spare(rows) * kMostHeld<Bits> <= capacity();
  }

  // Two launches of light teams end sooner than one of a full team, if few keys win.
  bool gains_by_a_cut(const Contestants<Bits>& rows) const {
    return rows.length > capacity() / 2 && rows.length >= tuning_.cut_share * k_ &&
           rows_.count * rows.length <= tuning_.light_keys_per_unit * launcher_.compute_units();
  }

  template <int kHeld>
  bool launch_if_it_fits(const SelectInRegisters<Bits, kHeld>& kernel) const {
    const Index longest =
        ceil_div<Index>(ceil_div<Index>(kernel.from.length, kMostHeld<Bits>), kernel.pieces) *
        kMostHeld<Bits>;
    const Index items = std::bit_ceil<u64>(longest / kHeld + spare(kernel.from));
    if (items > kGroupSize.high) return false;
    // Few rows' winners are ranked faster by more items.
    const bool ranks =
        are_few_ && !kernel.to.keys && kernel.job.request.arrangement == Arrangement::kByRank;
    const int size =
        team_size(launcher_, kernel, std::max<Index>(items, ranks * kernel.winner_slots / 2));
    if (size >= items)
      launch<Team>(launcher_, "top_k.in_registers", {rows_.count * kernel.pieces, size}, kernel);
    return size >= items;
  }

  Launcher& launcher_;
  const GpuTopKTuning tuning_;
  const Rows& rows_;
  const Index k_;
  const Kernel first_;
  const bool are_few_;
};

}  // namespace

bool suits_registers(Launcher& launcher, const TopKRequest& request) {
  if (request.rows.length > kMax<int> || request.rows.length == 0) return false;
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    return RegisterPlan<Bits>(launcher, request, nullptr).suits();
  });
}

void select_in_registers(Launcher& launcher, const TopKRequest& request, u32* overflowed) {
  with_width(request.order.dtype.bytes,
             [&]<class Bits>(Bits) { RegisterPlan<Bits>(launcher, request, overflowed).run(); });
}

}  // namespace sa
