// A squad takes the runs that begin among a few terms, and each of its items four columns. The
// squads of a sub-group take their runs in step, since a row-wise optimizer adds across the items.
#include "ops/bags/round.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

template <class Real>
struct UpdateBySquads : UpdateRound<Real> {
  using Round = UpdateRound<Real>;
  using Round::step, Round::rows, Round::terms, Round::count;
  using Walk = ChunkWalk<Real, kTeamChunk>;
  static constexpr int kHeld = 4, kInFlight = kBytesInFlight / 8 / sizeof(Real);
  using Reals = Lanes<Real, kHeld>;
  static constexpr int kMaxGroupSize = 128;
  static constexpr int kResidentGroups = 6;

  int shift;       // of a squad's size
  int share;       // of the terms; a power of two
  bool is_packed;  // the table and the terms are native, and each item's columns are aligned

  void operator()(const Team& team) const {
    const Squad squad(team, shift);
    const Range own = block_of(team.id() * (team.size() >> shift) + squad.id(), share, count);
    const Real eps = step.eps.template at<Real>(0), rate = step.rate.template at<Real>(0);
    fetch_ahead(squad, own);
    Walk walk(*this, own, squad.rank() == 0);
    team.sub.rejoin();
#pragma unroll 1
    while (team.sub.ballot(walk.has_next()))
      take(team.sub, squad, walk.has_next() ? walk.next() : typename Walk::Run{}, rate, eps);
  }

  SA_INLINE void fetch_ahead(const Squad& squad, Range own) const {
    constexpr int kLines = 2;
#pragma unroll 1
    for (int i = squad.rank(); i < own.size() * kLines; i += squad.size()) {
      const Index row = rows[own.begin + i / kLines];
      const int at = i % kLines * kLineBytes;
      if (row >= 0 && at < terms.columns * step.dtype.bytes)
        prefetch_line(Cells<Real>{step.table, step.dtype}.address(row * terms.columns) + at);
    }
  }

  // A row-wise step needs all columns' squares first, so a row of several strips is summed twice.
  SA_INLINE void take(const SubGroup& sub, const Squad& squad, typename Walk::Run run, Real rate,
                      Real eps) const {
    const Cells<Real> table{step.table, step.dtype};
    const Index columns = terms.columns, width = kHeld * squad.size();
    const bool applies = run.row >= 0 && !run.partial;
    bool measures = step.optimizer == Optimizer::kRowwiseAdagrad;
    const float state = measures && applies ? step.state[run.row] : 0;
    Real squares = 0;
#pragma unroll 1
    for (Index first = 0; first < columns; first += width) {
      const Index column = first + kHeld * squad.rank(), at = run.row * columns + column;
      const int held = run.row < 0 ? 0 : std::clamp<Index>(columns - column, 0, kHeld);
      const Reals old = applies && held ? load(table, at, held) : Reals(0);
      const Reals sums = held ? sum(run.terms, column, held) : Reals(0);
      sub.rejoin();
      if (measures) {
        squares += sum_of(sums * sums);
        if (first + width < columns) continue;
        for (int gap = 1; gap < squad.size(); gap *= 2)
          squares += sub.from_lane(squares, sub.lane() ^ gap);
        const float total = state + squares / columns;
        if (applies && squad.rank() == 0) step.state[run.row] = total;
        rate /= __builtin_elementwise_sqrt(Real{total}) + eps;
        measures = false;
        if (first > 0) {
          first = -width;
          continue;
        }
      }
      if (!held) continue;
      if (run.partial) {
        store({run.partial, {Kind::kFloat, sizeof(Real)}}, column, sums, held);
      } else if (step.optimizer == Optimizer::kAdagrad) {
        const Reals total = sums * sums + make_lanes<kHeld>([&](int i) -> Real {
                              return step.state[at + std::min(i, held - 1)];
                            });
        store_first(step.state + at, total, held);
        store(table, at, old - rate * sums / (__builtin_elementwise_sqrt(total) + eps), held);
      } else {
        store(table, at, old - rate * sums, held);
      }
    }
    sub.rejoin();
  }

  SA_INLINE Reals sum(Range taken, Index column, int held) const {
    Reals sums = 0;
    if (!is_packed || terms.weights.data) {
#pragma unroll 1
      for (Index i = taken.begin; i < taken.end; ++i)
        sums += load(terms.cells, terms.start(i) + column, held) * terms.weight(i);
      return sums;
    }
#pragma unroll 1
    for (int done = 0, size = taken.size(); done < size; done += kInFlight) {
      Index starts[kInFlight];
      Reals loaded[kInFlight];
      load_padded(starts, 1, size - done, 0,
                  [&](int i) { return terms.start(taken.begin + done + i); });
      load_padded(loaded, 1, size - done, Reals(0), [&](int i) {
        return load_aligned<Reals>(terms.cells.natives() + starts[i] + column);
      });
#pragma unroll
      for (const Reals each : loaded) sums += each;
    }
    return sums;
  }

  // The lanes from `held` on are zeros.
  SA_INLINE Reals load(const Cells<Real>& cells, Index at, int held) const {
    if (is_packed) return load_aligned<Reals>(cells.natives() + at);
    return make_lanes<kHeld>([&](int i) -> Real { return i < held ? cells.load(at + i) : 0; });
  }

  SA_INLINE void store(const Cells<Real>& cells, Index at, Reals values, int held) const {
    if (is_packed) return store_aligned(cells.natives() + at, values);
#pragma unroll 1
    for (int i = 0; i < held; ++i) cells.store(at + i, lane_of(values, i));
  }
};

}  // namespace

template <class Real>
void update_by_squads(Launcher& launcher, const UpdateRound<Real>& round) {
  using Kernel = UpdateBySquads<Real>;
  const auto tuning = launcher.tuning<UpdateTuning>();
  const Index columns = round.terms.columns;
  const int size = team_size<Kernel>(launcher, Kernel::kMaxGroupSize);
  const int items = std::min<Index>(std::bit_ceil<u64>(ceil_div<Index>(columns, Kernel::kHeld)),
                                    limits_of<Team, Kernel>(launcher).sub_group_width);
  const Index to_fill = round.count * items / (tuning.items_per_unit * launcher.compute_units());
  const int share = std::bit_floor<u64>(std::clamp<Index>(to_fill, 1, tuning.largest_share));
  const auto is_packed = [&](const Cells<Real>& cells) {
    return cells.is_native() && place_in_pack(cells.natives()) == 0;
  };
  launch<Team>(launcher, "bags.update", {ceil_div<Index>(round.count, size / items * share), size},
               Kernel{round, std::countr_zero<u32>(items), share,
                      columns % Kernel::kHeld == 0 && is_packed(round.terms.cells) &&
                          is_packed({round.step.table, round.step.dtype})});
}

template void update_by_squads(Launcher&, const UpdateRound<float>&);
template void update_by_squads(Launcher&, const UpdateRound<double>&);

}  // namespace sa
