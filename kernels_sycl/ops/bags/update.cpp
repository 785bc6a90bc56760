// The sorted reads are cut into equal chunks, whatever the rows' popularity. A chunk applies the
// rows whose reads all lie in it. For the two rows that may cross its edges it leaves partial sums,
// and those are the terms of a next, shorter round.
#include "array/array.hpp"
#include "ops/bags/reads.hpp"
#include "ops/bags/strips.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// These set the order of additions, and so the bits.
constexpr int kSoloChunk = 128, kTeamChunk = 32;

// Several sub-groups share a chunk.
struct UpdateTuning : Tuning {
  Index shares_per_unit = tuned("bags.shares_per_unit", 32, kPerUnit);
  Index largest_share = tuned("bags.largest_share", 8, {1, kTeamChunk});
};

template <class Real>
struct UpdateRound {
  static constexpr int kTermsAhead = 12;
  static constexpr int kMaxGroupSize = 128;
  static constexpr int kResidentGroups = 8;

  TableStep step;
  Indices rows;  // equal ones are neighbours, and -1 is none
  Terms<Real> terms;
  Index count;
  Indices next_rows;  // two for each chunk
  Real* next_terms;
  int share = 0;  // a sub-group takes the runs that begin among so many terms

  void operator()(const Solo& solo) const {
    Strip<Real, Solo> strip(solo);
    const Cells<Real> table{step.table, step.dtype};
    const Index columns = terms.columns;
    const int wanted = std::min<Index>(columns, 256);
    Index fetched = solo.id() * kSoloChunk;
    walk<kSoloChunk>(strip, block_of(solo.id(), kSoloChunk, count), [&](Index position) {
      // The loads of a long run overlap by themselves.
      fetched = std::max(fetched, position - kTermsAhead);
      for (; fetched < std::min(position + kTermsAhead, count); ++fetched) {
        const Index row = rows[fetched];
        prefetch(terms.cells.address(terms.start(fetched)), wanted * terms.cells.dtype.bytes);
        if (row < 0 || (fetched && row == rows[fetched - 1])) continue;
        prefetch(table.address(row * columns), wanted * step.dtype.bytes);
        if (step.optimizer == Optimizer::kAdagrad) prefetch(step.state + row * columns, wanted * 4);
        if (step.optimizer == Optimizer::kRowwiseAdagrad) prefetch(step.state + row, 4);
      }
    });
  }

  // A sub-group has its own share, so only whole ones leave here.
  void operator()(const Team& team) const {
    constexpr int kLines = 4, kLineBytes = 128;
    Strip<Real, Team> strip(team);
    const Range own = block_of(team.id() * team.sub_groups() + team.sub.id(), share, count);
    if (own.size() == 0) return;
    // Each lane asks for a line of a term, and of its row.
    const Index ahead = own.begin + team.sub.lane() / kLines;
    if (const Index row = ahead < own.end ? rows[ahead] : -1; row >= 0) {
      const auto fetch = [&](const Cells<Real>& cells, Index start) __attribute__((always_inline)) {
        const int at = team.sub.lane() % kLines * kLineBytes;
        if (at < terms.columns * cells.dtype.bytes) prefetch_line(cells.address(start) + at);
      };
      fetch({step.table, step.dtype}, row * terms.columns), fetch(terms.cells, terms.start(ahead));
      if (step.optimizer == Optimizer::kRowwiseAdagrad) prefetch_line(step.state + row);
    }
    team.sub.rejoin();
    walk<kTeamChunk>(strip, own, [](Index) {});
  }

  // Takes the runs of a chunk that begin in `own`.
  template <int kChunk, class OwnStrip, class LookAhead>
  SA_INLINE void walk(OwnStrip& strip, Range own, LookAhead look_ahead) const {
    const Index chunk = u64(own.begin) / kChunk;
    const Range mine = block_of(chunk, kChunk, count);
    const bool opens = own.begin == mine.begin;
    while (!opens && own.begin < own.end && rows[own.begin] == rows[own.begin - 1]) ++own.begin;
    const Index first = rows[mine.begin], last = rows[mine.end - 1];
    const Index head = mine.begin > 0 && rows[mine.begin - 1] == first ? first : -1;
    const Index tail = mine.end < count && rows[mine.end] == last ? last : -1;
    if (opens && next_terms && strip.leads())
      next_rows.set(2 * chunk, head), next_rows.set(2 * chunk + 1, tail);
    // A row that crosses both edges has its sum in the first place, and nothing in the second.
    bool needs_blank = opens && head >= 0 && head == tail;
#pragma unroll 1
    for (Range run{own.begin, own.begin}; run.end < own.end || std::exchange(needs_blank, false);) {
      run.begin = run.end;
      const Index row = run.begin < mine.end ? rows[run.begin] : tail;
      while (run.end < mine.end && rows[run.end] == row) ++run.end;
      if (row < 0) continue;
      [[clang::always_inline]] look_ahead(run.end);
      const bool is_head = row == head && run.begin == mine.begin;
      const bool is_open = is_head || (row == tail && run.end == mine.end);
      take(strip, run, row,
           is_open ? next_terms + (2 * chunk + !is_head) * terms.columns : nullptr);
    }
  }

  // Sums a run into `partial`, or else applies it. A row-wise step needs all columns' squares
  // first, so a row of several strips is summed twice.
  template <class OwnStrip>
  SA_INLINE void take(OwnStrip& strip, Range run, Index row, Real* partial) const {
    const Cells<Real> table{step.table, step.dtype};
    const Index columns = terms.columns, start = row * columns;
    const Real eps = step.eps.at<Real>(0);
    Real rate = step.rate.at<Real>(0), squares = 0;
    bool measures = !partial && step.optimizer == Optimizer::kRowwiseAdagrad;
#pragma unroll 1
    for (Index column = 0; column < columns;) {
      const Index end = std::min<Index>(column + strip.width(), columns);
      strip.sum(terms, run, {std::exchange(column, end), end});
      if (measures) {
        squares += strip.squares();
        if (end < columns) continue;
        if (strip.leads()) squares = step.state[row] += squares / columns;
        rate /= __builtin_elementwise_sqrt(strip.shared(squares)) + eps;
        measures = false;
        if (columns > strip.width()) {
          column = 0;
          continue;
        }
      }
      if (partial) {
        strip.for_each([&](Index at, auto sums) { store_lanes(partial + at, sums); });
      } else if (step.optimizer == Optimizer::kAdagrad) {
        strip.for_each([&]<class Reals>(Index at, Reals sums) {
          constexpr int N = kLanesIn<Reals>;
          const Reals total = load_lanes<Real, N>(step.state + start + at) + sums * sums;
          store_lanes(step.state + start + at, total);
          const Reals change = rate * sums / (__builtin_elementwise_sqrt(total) + eps);
          table.store(start + at, table.template load<N>(start + at) - change);
        });
      } else {
        strip.for_each([&]<class Reals>(Index at, Reals sums) {
          table.store(start + at, table.template load<kLanesIn<Reals>>(start + at) - rate * sums);
        });
      }
    }
  }
};

template <class Real>
void update_in_rounds(Launcher& launcher, const TableStep& step, const Reads& reads,
                      const Reduction& grad) {
  using Round = UpdateRound<Real>;
  const int chunk = launcher.gpu_kernels() ? kTeamChunk : kSoloChunk;
  const Terms<Real> given{
      {grad.values, grad.dtype}, grad.gather.indices, grad.weights, grad.columns};
  std::vector<Round> rounds{{step, reads.rows, given, reads.count, {}, nullptr}};
  while (rounds.back().count > chunk) {
    Round& last = rounds.back();
    const Index count = 2 * ceil_div<Index>(last.count, chunk);
    last.next_rows = indices_below(launcher, step.rows, count);
    last.next_terms = launcher.scratch<Real>(count * grad.columns);
    const Terms<Real> partials{
        {last.next_terms, {Kind::kFloat, sizeof(Real)}}, {}, {}, grad.columns};
    rounds.push_back({step, last.next_rows, partials, count, {}, nullptr});
  }
  for (Round& round : rounds) {
    if (!launcher.gpu_kernels()) {
      launch<Solo>(launcher, "bags.update", {ceil_div<Index>(round.count, chunk), 1}, round);
      continue;
    }
    const auto tuning = launcher.tuning<UpdateTuning>();
    const Index to_fill = round.count / (tuning.shares_per_unit * launcher.compute_units());
    round.share = std::bit_floor<u64>(std::clamp<Index>(to_fill, 1, tuning.largest_share));
    const int size = team_size<Round>(launcher, Round::kMaxGroupSize);
    const Index each = size / limits_of<Team, Round>(launcher).sub_group_width * round.share;
    launch<Team>(launcher, "bags.update", {ceil_div(round.count, each), size}, round);
  }
}

}  // namespace

void update_table(Launcher& launcher, const TableStep& step, Reduction grad, const Gather& lookup,
                  Partition partition) {
  const Index count = partition.elements;
  if (count == 0 || partition.count == 0 || grad.columns == 0) return;
  if ((grad.dtype.bytes == 8) != (step.dtype.bytes == 8)) {
    const DType summed{Kind::kFloat, std::max<u8>(step.dtype.bytes, 4)};
    void* cast = launcher.scratch<std::byte>(grad.rows * grad.columns * summed.bytes);
    convert(launcher, cast, summed, grad.values, grad.dtype, grad.rows, grad.columns, grad.columns);
    grad.values = cast, grad.dtype = summed;
  }
  partition = repaired(launcher, partition);
  const Reads reads{indices_below(launcher, step.rows, count),
                    indices_below(launcher, partition.count, count), count,
                    step.is_across ? partition.count / lookup.tables.count : 0};
  sort_reads(launcher, reads, find_reads(launcher, reads, lookup, partition, step.rows, false),
             grad);
  weigh_means(launcher, grad, reads, lookup, partition, step.rows);
  with_real(step.dtype,
            [&]<class Real>(Real) { update_in_rounds<Real>(launcher, step, reads, grad); });
}

}  // namespace sa
