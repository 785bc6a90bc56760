// The second launch of bracket.hpp, and the plan for both.
#include "ops/top_k/census.hpp"
#include "ops/top_k/selector.hpp"

namespace sa {
namespace bracketed {
namespace {

template <class Bits>
struct WriteBracketed : Bracketing<Bits> {
  using Image = ImageOf<Bits>;

  static constexpr int kKeys = PieceWalk<Bits>::kKeys;

  // An item takes a key of a short span, and a sub-group a stretch of a longer one.
  struct Tasks {
    u32 keys = 0;
    u32 stretches = 0;

    SA_INLINE Tasks operator+(Tasks other) const {
      return {keys + other.keys, stretches + other.stretches};
    }
  };

  // Where a piece's keys in the threshold's bin are: in its room, or else among all its keys.
  struct Span {
    const Bits* keys;
    u32 count;
    Tasks before;  // of the earlier spans
  };

  struct Local {
    Selector<Bits>::Local selector;
    u32* sums;  // before each block, and before each bin of one
    Span* spans;
    WinnerWriter<Bits> winners;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    return {Selector<Bits>::lay_out(memory, 0, 0), memory.take<u32>(2 * kBlock),
            memory.take<Span>(this->pieces), WinnerWriter<Bits>(memory)};
  }

  void operator()(const Team& team, Local local) const {
    const TopKJob<Bits>& job = this->job;
    const u32 id = team.id(), row = id / this->pieces, nth = id % this->pieces;
    const Census<Image>* censuses = this->censuses + (id - nth);
    const Bins<Image> bins = censuses[nth].bins;
    PieceWalk walk(team, job.keys(), this->piece(row, nth));
    Selector<Bits> selector(team, job.order, 0, local.selector);
#pragma unroll 1
    for (u32 i = team.rank(); i < 2 * kBlock; i += team.size()) local.sums[i] = 0;
    team.sync();
    const u32 block = last_below_k(
        team, local.sums, [&](u32 piece, u32 i) { return censuses[piece].before_blocks[i]; });
    const u32 bin = block * kBlock + last_below_k(team, local.sums + kBlock, [&](u32 piece, u32 i) {
                      return censuses[piece].before[block * kBlock + i].keys;
                    });
    const Bracket<Image> of_bin = bins.images(bin, kMax<Bits>);
    u32 ties = job.request.k - local.sums[kBlock + bin % kBlock];

    const Listed listed = list_spans(team, local.spans, row, nth, bin);
    Tally before{listed.earlier_better, listed.earlier_in_bin};
    Bracket<Image> bracket = of_bin;
    if (of_bin.is_open()) {
      const bool takes_all = selector.narrow(bracket, ties, 0, [&](auto count) {
        visit_spans(team, local.spans, listed, this->pieces, count);
      });
      if (takes_all) ties = kMax<u32>;
      u64 both = 0;
      visit_spans(team, local.spans, listed, nth, [&](Image image) {
        both += (image >= of_bin.low && image < bracket.high) + (u64{image == bracket.high} << 32);
      });
      both = team.reduce(both, u64{0}, Plus{});
      before = {before.better + u32(both), both >> 32};
    }
    local.winners.write(team, job, row, walk, bracket.high, ties, before);
  }

 private:
  struct Listed {
    Tasks tasks;
    u32 earlier_better = 0;  // of the pieces before this team's
    u32 earlier_in_bin = 0;

    SA_INLINE Listed operator+(Listed other) const {
      return {tasks + other.tasks, earlier_better + other.earlier_better,
              earlier_in_bin + other.earlier_in_bin};
    }
  };

  // Adds up kBlock rising counts over the pieces. It returns the last whose sum is below k.
  template <class Count>
  SA_INLINE u32 last_below_k(const Team& team, u32* sums, Count count) const {
    const u32 columns = std::min<u32>(team.size(), kBlock), step = team.size() / columns;
#pragma unroll 1
    for (u32 i = team.rank() & (columns - 1); i < kBlock; i += columns) {
      u32 sum = 0;
#pragma unroll 4
      for (u32 piece = team.rank() / kBlock; piece < this->pieces; piece += step)
        sum += count(piece, i);
      if (sum) LocalAtomic<u32>(sums[i]).fetch_add(sum);
    }
    team.sync();
    const u32 k = this->job.request.k;
    return count_before<kBlock>(kBlock, [&](u32 i) { return sums[i] < k; }) - 1;
  }

  SA_INLINE Listed list_spans(const Team& team, Span* spans, u32 row, u32 nth, u32 bin) const {
    Listed all;
#pragma unroll 1
    for (u32 first = 0; first < this->pieces; first += team.size()) {
      const u32 other = first + team.rank(), id = row * this->pieces + other;
      Span span{};
      Listed own;
      if (other < this->pieces) {
        const Counted begin = this->censuses[id].before[bin],
                      end = this->censuses[id].before[bin + 1];
        const u32 count = end.keys - begin.keys;
        const Range whole = this->piece(row, other);
        span = end.aside - begin.aside == count
                   ? Span{this->room_of(id) + begin.aside, count, {}}
                   : Span{this->job.keys() + whole.begin, u32(whole.size()), {}};
        const u32 width = team.sub.width();
        own = {span.count <= width ? Tasks{span.count, 0}
                                   : Tasks{0, ceil_div(span.count, kKeys * width)},
               other < nth ? begin.keys : 0, other < nth ? count : 0};
      }
      const Scanned<Listed> scanned = team.scan(own, {}, Plus{});
      span.before = all.tasks + scanned.before.tasks;
      if (other < this->pieces) spans[other] = span;
      all = all + scanned.total;
    }
    team.sync();
    return all;
  }

  // Calls `visit(image)` for the keys of the first `count` spans.
  template <class Visit>
  SA_INLINE void visit_spans(const Team& team, const Span* spans, Listed listed, u32 count,
                             Visit visit) const {
    const KeyOrder<Image>& order = this->job.order;
    const Tasks tasks = count < this->pieces ? spans[count].before : listed.tasks;
    const auto span_of = [&](u32 Tasks::* kind, u32 task) __attribute__((always_inline)) {
      return spans[first_where<u32>(1, count, [&](u32 s) { return spans[s].before.*kind > task; }) -
                   1];
    };
#pragma unroll 1
    for (u32 i = team.rank(); i < tasks.keys; i += team.size()) {
      const Span span = span_of(&Tasks::keys, i);
      visit(order(span.keys[i - span.before.keys]));
    }
    team.sub.rejoin();
    if (!tasks.stretches) [[likely]]
      return;
    const int width = team.sub.width();
#pragma unroll 1
    for (u32 i = team.sub.id(); i < tasks.stretches; i += team.sub_groups()) {
      const Span span = span_of(&Tasks::stretches, i);
      const int first = (i - span.before.stretches) * kKeys * width + team.sub.lane();
      const int left = span.count - first;
      Image keys[kKeys];
      load_striped(keys, span.keys + first, width, left);
#pragma unroll
      for (int j = 0; j < kKeys; ++j) {
        if (j * width < left) visit(order(keys[j]));
      }
    }
    team.sub.rejoin();
  }
};

template <class Bits>
Bracketing<Bits> plan_brackets(const Launcher& launcher, const TopKRequest& request,
                               u32* overflowed) {
  const auto tuning = launcher.tuning<BracketTuning>();
  const Rows& rows = request.rows;
  const Index per_unit =
      std::clamp<Index>(rows.elements() / (launcher.compute_units() * tuning.keys_per_group), 1,
                        tuning.groups_per_unit);
  const Index wanted =
      std::clamp<Index>(per_unit * launcher.compute_units() / rows.count, 1, kMostBracketedPieces);
  const Index spacing = ceil_div(ceil_div(rows.length, wanted), tuning.tile) * tuning.tile;
  const Index pieces = ceil_div(rows.length, spacing), teams = rows.count * pieces;
  const Index bytes = kAsideBytes + rows.elements() * Index{sizeof(Bits)} / kAsideShare;
  const Index room =
      (bytes / teams - Index{sizeof(Census<ImageOf<Bits>>)}) / Index{2 * sizeof(Bits)};
  const Index draws = std::clamp<Index>(rows.length / tuning.keys_for_each_draw, 4, 16);
  Sample sample(rows.length, request.k, kMostContestants / 2, draws);
  if (sample.share_set_aside() * rows.length > tuning.few_set_aside)
    sample = Sample(rows.length, request.k, kMostContestants, draws);
  return {{request, overflowed},
          sample,
          u32(pieces),
          u32(spacing),
          u32(std::clamp<Index>(room, 0, spacing))};
}

}  // namespace
}  // namespace bracketed

bool suits_brackets(const Launcher& launcher, const TopKRequest& request) {
  using namespace bracketed;
  const auto tuning = launcher.tuning<BracketTuning>();
  const Rows& rows = request.rows;
  const Index units = std::max<Index>(launcher.compute_units(), kFewestUnits);
  const auto others = launcher.tuning<GpuTopKTuning>();
  // With many keys and a smaller k, one read through the filter ends sooner than our two.
  const Index smallest_k = rows.elements() <= others.held_keys_per_unit * units
                               ? tuning.smallest_k
                               : std::max(tuning.smallest_k, others.smallest_spread_k);
  if (rows.ragged() || request.k < smallest_k || request.k >= rows.length ||
      rows.length < tuning.shortest_row || rows.length > 1 << 30 ||
      rows.count * tuning.fewest_units_per_row > units)
    return false;
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const Bracketing<Bits> plan = plan_brackets<Bits>(launcher, request, nullptr);
    const double share = plan.sample.share_set_aside();
    // At worst they all fall into the threshold's bin, which every team reads.
    return share * rows.length <= tuning.most_set_aside + rows.length / kBins &&
           plan.room >= std::min(2 * share, 1.0) * plan.spacing;
  });
}

void select_by_brackets(Launcher& launcher, const TopKRequest& request, u32* overflowed) {
  using namespace bracketed;
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const auto tuning = launcher.tuning<BracketTuning>();
    Bracketing<Bits> plan = plan_brackets<Bits>(launcher, request, overflowed);
    const Index teams = request.rows.count * plan.pieces;
    plan.censuses = launcher.scratch<Census<ImageOf<Bits>>>(teams);
    plan.asides = launcher.scratch<Bits>(2 * teams * plan.room);
    const Index items = std::min<Index>(plan.spacing / PieceWalk<Bits>::kKeys, tuning.group_size);
    const TakeCensus<Bits> census{plan};
    launch<Team>(launcher, "top_k.census", {teams, team_size(launcher, census, items)}, census);
    const WriteBracketed<Bits> write{plan};
    launch<Team>(launcher, "top_k.write_bracketed", {teams, team_size(launcher, write, items)},
                 write);
  });
}

}  // namespace sa
