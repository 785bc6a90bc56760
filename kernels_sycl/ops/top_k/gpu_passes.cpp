// Selection for a k that local memory cannot hold: a histogram pass for each digit of the k-th key,
// and a pass that writes the winners in index order. Once few keys share the digits found so far,
// each piece sets those aside, and only the last pass reads the rest again.
#include "group/select.hpp"
#include "ops/top_k/winners.hpp"

namespace sa {
namespace {

// The winners are the keys below `image`, and the first `ties` of those that equal it. While it is
// open, `image` has only its upper digits, and `sharing` keys have those.
struct Threshold {
  u64 image;
  u64 ties;
  u64 sharing;

  SA_INLINE bool is_open() const { return ties < sharing; }
};

// What a piece has set aside, and how many of its other keys win.
struct Aside {
  u32 count;
  u32 better;
};

// What all passes share.
template <class Bits>
struct Passes {
  static constexpr int kBits = 8 * sizeof(Bits);
  static constexpr Index kAsideShare = 16;  // one in so many of a piece's keys has room

  struct Piece {
    Index row;
    Range whole;
    Range own;
    Index nth;
    Index first_mark;
  };

  TopKJob<Bits> job;
  Index spacing;
  int digit_bits;  // the last digit may have fewer
  int digits;      // 0 if all keys win
  int step = 0;
  u64* histograms = nullptr;        // [row][digit][value]
  Threshold* thresholds = nullptr;  // [row][digit], as it was before that digit
  u32* running_counts = nullptr;    // [group][value of the last digit], of the keys before it
  Aside* asides = nullptr;          // [group]
  Bits* aside_keys = nullptr;

  SA_INLINE int shift(int digit) const { return std::max(kBits - (digit + 1) * digit_bits, 0); }
  SA_INLINE u32 values(int digit) const {
    return 1u << std::min(kBits - digit * digit_bits, digit_bits);
  }
  SA_INLINE u64* histogram(Index row, int digit) const {
    return histograms + ((row * digits + digit) << digit_bits);
  }
  SA_INLINE u32* running_counts_of(Index group) const {
    return running_counts + group * (values(digits - 1) + 1);
  }

  // Each row has a first piece, and a further one for each mark. False if a mark lies in no row.
  SA_INLINE bool find_piece(Index group, Piece& piece) const {
    const Rows& rows = job.request.rows;
    const Index mark = group - rows.count;
    const Index row = mark < 0 ? group : rows.nearest(mark * spacing);
    const Pieces pieces(rows.range(row), spacing, 1);
    const Index nth = mark < 0 ? 0 : pieces.at(mark);
    piece = {row, pieces.row, pieces[nth], nth, pieces.first_mark};
    return mark < 0 || pieces.has(mark);
  }

  SA_INLINE Index group_of(const Piece& piece, Index nth) const {
    return nth == 0 ? piece.row : job.request.rows.count + piece.first_mark + nth - 1;
  }

  // What the passes before this one have found. The row must have more than k keys.
  SA_INLINE Threshold threshold(const Team& team, Reached& shared, const Piece& piece) const {
    if (step == 0) return {0, u64(job.request.k), u64(piece.whole.size())};
    const Threshold known = thresholds[piece.row * digits + step - 1];
    if (!known.is_open()) return known;
    const u64* counts = histogram(piece.row, step - 1);
    const Reached value = bin_of_rank(team, shared, counts, values(step - 1), known.ties);
    const u64 unit = u64{1} << shift(step - 1);
    Threshold found{known.image + value.index * unit, value.rest, counts[value.index]};
    if (!found.is_open()) found.image += unit - 1;
    return found;
  }
};

// One pass, which counts the next digit of the keys that share the threshold's upper digits.
template <class Bits>
struct NarrowThreshold : Passes<Bits> {
  using Image = ImageOf<Bits>;

  struct Local {
    Reached* reached;
    u32* set_aside;
    u32* counts;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    return {memory.take<Reached>(1), memory.take<u32>(1), memory.take<u32>(this->values(0))};
  }

  void operator()(const Team& team, Local local) const {
    typename Passes<Bits>::Piece piece;
    if (!this->find_piece(team.id(), piece) || piece.whole.size() <= this->job.request.k) return;
    const int step = this->step;
    const bool is_last = step == this->digits - 1;
    const Threshold threshold = this->threshold(team, *local.reached, piece);
    if (team.rank() == 0) {
      if (piece.nth == 0) this->thresholds[piece.row * this->digits + step] = threshold;
      if (step == 0) this->asides[team.id()] = {kMax<u32>, 0};
    }
    if (!threshold.is_open() && !is_last) return;

    // The keys to read, and whether to set some of them aside.
    constexpr Index kShare = Passes<Bits>::kAsideShare;
    Bits* const room = this->aside_keys + piece.own.begin / kShare;
    const u32 slots = piece.own.end / kShare - piece.own.begin / kShare;
    const bool has_aside = step > 0 && this->asides[team.id()].count <= slots;
    const Aside left =
        has_aside ? this->asides[team.id()] : Aside{static_cast<u32>(piece.own.size()), 0};
    const Bits* keys = has_aside ? room : this->job.keys() + piece.own.begin;
    const bool sets_aside =
        !has_aside && !is_last && threshold.sharing <= u64(piece.whole.size() / kShare);

    const u32 values = this->values(step);
    for (u32 i = team.rank(); i < values; i += team.size()) local.counts[i] = 0;
    if (team.rank() == 0) *local.set_aside = 0;
    team.sync();
    const int shift = this->shift(step);
    const Image lowest = threshold.image & ~(u64{values - 1} << shift);
    u32 better = team.rank() == 0 ? left.better : 0;
    for_each_element(team, keys, left.count, [&](Bits key, u32) {
      const Image image = this->job.order(key), value = (image ^ lowest) >> shift;
      better += image < lowest;
      if (value >= values) return;
      count_one(team, local.counts[value]);
      if (!sets_aside) return;
      const u32 slot = LocalAtomic<u32>(*local.set_aside).fetch_add(1);
      if (slot < slots) room[slot] = key;
    });
    team.sync();

    u64* totals = this->histogram(piece.row, step);
    for (u32 i = team.rank(); i < values; i += team.size()) {
      if (local.counts[i]) GlobalAtomic<u64>(totals[i]).fetch_add(local.counts[i]);
    }
    if (!sets_aside && !is_last) return;
    better = team.reduce(better, 0u, Plus{});
    if (!is_last && team.rank() == 0) this->asides[team.id()] = {*local.set_aside, better};
    if (!is_last) return;
    // From these a later piece learns how many winners this one has, whatever the last digit is.
    u32* running = this->running_counts_of(team.id());
    const auto count = [&](u32 i) { return i < values ? local.counts[i] : 0; };
    scan_entries(team, values + 1, count, [&](u32 i, u32 before) { running[i] = better + before; });
  }
};

template <class Bits>
struct WriteWinners : Passes<Bits> {
  using Image = ImageOf<Bits>;
  using Piece = Passes<Bits>::Piece;

  struct Local {
    Reached* reached;
    WinnerWriter<Bits> winners;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Reached>(1), WinnerWriter<Bits>(memory)};
  }

  void operator()(const Team& team, Local local) const {
    Piece piece;
    if (!this->find_piece(team.id(), piece)) return;
    const TopKJob<Bits>& job = this->job;
    if (piece.whole.size() > job.request.k) {
      const Threshold threshold = this->threshold(team, *local.reached, piece);
      const Tally before = tally_before(team, piece, threshold);
      PieceWalk walk(team, job.keys(), piece.own);
      return local.winners.write(team, job, piece.row, walk, threshold.image,
                                 threshold.is_open() ? threshold.ties : kMax<u64>, before);
    }

    // All of the row wins.
    const RowWriter writer = job.writer(piece.row);
    const Index first_column = piece.own.begin - job.request.rows.origin(piece.row);
    const bool is_held = writer.holds(first_column + piece.own.size());
    const Bits* keys = job.keys() + piece.own.begin;
    const int count = piece.own.size();
    constexpr int kLoads = 4;
    for (int first = team.rank(); first < count; first += kLoads * team.size()) {
      Image loaded[kLoads];
      load_striped(loaded, keys + first, team.size(), count - first);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        const int position = first + i * team.size();
        if (position < count)
          writer.write(piece.own.begin - piece.whole.begin + position, Bits(loaded[i]),
                       first_column + position, is_held);
      }
    }
    if (piece.nth == 0) job.pad(team, piece.row, piece.whole.size());
  }

  // The keys of the row's earlier pieces that are below the threshold's image, or equal it.
  SA_INLINE Tally tally_before(const Team& team, const Piece& piece, Threshold threshold) const {
    const u32 value = threshold.image & (this->values(this->digits - 1) - 1);
    Tally mine{};
    for (Index nth = team.rank(); nth < piece.nth; nth += team.size()) {
      const u32* running = this->running_counts_of(this->group_of(piece, nth)) + value;
      mine = mine + Tally{running[0], running[1] - running[0]};
    }
    return team.reduce(mine, {}, Plus{});
  }
};

}  // namespace

void select_by_passes(Launcher& launcher, const TopKRequest& request, u32* overflowed) {
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const auto tuning = launcher.tuning<GpuTopKTuning>();
    const Rows& rows = request.rows;

    // A group takes long to start, so there are as few as fill the device a whole number of times.
    const Index units = launcher.compute_units();
    const Index size = rows.count < units ? tuning.spread_group_size : tuning.group_size;
    const Index resident = ceil_div(tuning.radix_items_per_unit, size) * units;
    const Index marks = ceil_div(2 * rows.count, resident) * resident - rows.count;
    const Index spacing = std::clamp<Index>(ceil_div(rows.elements(), marks),
                                            tuning.shortest_radix_piece, Index{1} << 30);
    const Index groups = rows.count + ceil_div(rows.elements(), spacing);

    // Wide digits save passes, but their tables would outweigh a short row.
    const bool is_wide = sizeof(Bits) > 2 && rows.elements() / rows.count >= tuning.wide_digit_row;
    const int digit_bits = is_wide ? kWideDigitBits : kDigitBits;
    const int digits = rows.longest > request.k ? ceil_div(Passes<Bits>::kBits, digit_bits) : 0;
    Passes<Bits> passes{{request, overflowed}, spacing, digit_bits, digits};
    if (digits) {
      passes.histograms = launcher.zeros<u64>(rows.count * digits << digit_bits);
      passes.thresholds = launcher.scratch<Threshold>(rows.count * digits);
      passes.running_counts = launcher.scratch<u32>(groups * (passes.values(digits - 1) + 1));
      passes.asides = launcher.scratch<Aside>(groups);
      if (digits > 2)
        passes.aside_keys = launcher.scratch<Bits>(rows.elements() / passes.kAsideShare);
    }
    for (; passes.step < digits; ++passes.step) {
      const NarrowThreshold<Bits> pass{passes};
      launch<Team>(launcher, "top_k.pass", {groups, team_size(launcher, pass, size)}, pass);
    }
    using Write = WriteWinners<Bits>;
    const Index items = std::min<Index>(size, rows.longest / PieceWalk<Bits>::kKeys);
    launch<Team>(launcher, "top_k.write", {groups, team_size<Write>(launcher, items)},
                 Write{passes});
  });
}

}  // namespace sa
