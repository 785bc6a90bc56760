// GPU, long rows of one length and one column. With no segment to look for, a team takes a piece of
// a row in wide loads, and neighbouring items take neighbouring packs.
#pragma once

#include "reducer/job.hpp"

namespace sa {

template <class Op>
inline constexpr int kPackLanes = kPackBytes / sizeof(typename Op::Word);

// A row of several pieces leaves their totals, which are the row of the next launch.
template <class Op>
struct ReducePieces {
  using Value = typename Op::Value;
  static constexpr int kLanes = kPackLanes<Op>;
  static constexpr int kMaxGroupSize = kPieceItems;
  static constexpr int kResidentGroups = 5;

  Op op;
  ReduceJob job;
  RowPieces pieces;
  const Value* earlier_totals;
  Value* totals;

  void operator()(const Team& team) const {
    const auto [row, nth, range] = pieces[team.id()];
    const Value own = earlier_totals ? join(team, range) : read(team, range);
    const Value total = team.reduce(own, identity_of<Op, 1>(), op);
    if (team.rank() > 0) return;
    if (totals) {
      totals[team.id()] = total;
    } else {
      job.write(op, row, 0, total, block_of(row, job.segments.length, job.segments.elements));
    }
  }

  SA_INLINE Value read(const Team& team, Range range) const {
    Source source = job.source;
    source.weights.data = nullptr;
    const Reader<Op, kLanes, true> elements(op, source);
    const int step = team.size() * kLanes, size = range.size();
    auto sums = identity_of<Op, kLanes>();
#pragma unroll 1
    for (int at = team.rank() * kLanes; at < size; at += kPiecePacks * step) {
      // The identity workaround: see ReduceTiles.
      decltype(sums) packs[kPiecePacks] = {identity_of<Op, kLanes>()};
      elements.read_spaced(packs, range.begin + at, step, size - at);
      sums = op(sums, op(op(packs[0], packs[1]), op(packs[2], packs[3])));
    }
    team.sub.rejoin();
    return join_lanes(op, sums);
  }

  SA_INLINE Value join(const Team& team, Range range) const {
    Value sum = identity_of<Op, 1>();
#pragma unroll 1
    for (int at = team.rank(), size = range.size(); at < size; at += 8 * team.size()) {
      Value loaded[8] = {Op::kIdentity};
      load_padded(loaded, team.size(), size - at, identity_of<Op, 1>(),
                  [&](int i) { return earlier_totals[range.begin + at + i]; });
#pragma unroll
      for (const Value& each : loaded) sum = op(sum, each);
    }
    team.sub.rejoin();
    return sum;
  }
};

// A running sum. Each result is what came before its piece, plus a sum within the piece.
//
// Rounding keeps order, so a sum of floats in a fixed order never falls when a term grows. A
// stretch therefore ends exactly where the next one starts, if both are that one sum with the later
// terms left out. Results are capped by the end of each stretch that has no negative element.
template <class Op, bool kLooksBack>
struct ScanPieces {
  using Value = typename Op::Value;
  using Number = typename Op::Number;
  using Piece = RowPieces::Piece;
  static constexpr int kLanes = kPackLanes<Op>, kPacks = kLooksBack ? kLookBackPacks : kPiecePacks;
  using Numbers = Lanes<Number, kLanes>;
  static constexpr bool kCaps = std::is_floating_point_v<Number>;
  static constexpr Number kZero = Op::kIdentity.at[0];
  static constexpr int kHalves = sizeof(Number) / 4;
  static constexpr int kMaxGroupSize = kPieceItems;
  static constexpr int kResidentGroups = 4;

  Op op;
  ReduceJob job;
  RowPieces pieces;
  bool is_exclusive;
  const Value* totals;  // of the pieces, unless it looks back
  u64* nodes;           // if it does: zeros, for a ticket and each row's tree

  static constexpr Index nodes_per_row(Index pieces) { return (pieces * 3 / 2 + 32) * kHalves; }

  // The sums up to a piece, and up to its end.
  struct Bounds {
    Number start = kZero;
    Number end = kZero;

    SA_INLINE Bounds operator+(Bounds other) const {
      return {start + other.start, end + other.end};
    }
  };

  struct Local {
    Number* totals;  // for each sub-group
    u32* falls;      // likewise
    Bounds* bounds;
    Index* ticket;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Number>(memory.sub_groups()), memory.take<u32>(memory.sub_groups()),
            memory.take<Bounds>(1), memory.take<Index>(1)};
  }

  void operator()(const Team& team, Local local) const {
    const SubGroup& sub = team.sub;
    if constexpr (kLooksBack) {
      // Pieces are taken in order, so those that one waits for have started.
      if (team.rank() == 0) *local.ticket = GlobalAtomic<u64>(nodes[0]).fetch_add(1);
      team.sync();
    }
    const Piece piece = pieces[kLooksBack ? *local.ticket : team.id()];
    const int own = team.first_striped(kPacks) * kLanes, step = sub.width() * kLanes;
    const int left = int(piece.range.size()) - own;

    // Scan each sub-group's stretch.
    Source source = job.source;
    source.weights.data = nullptr, source.skips_nan = false;
    // The identity workaround: see ReduceTiles.
    typename Op::template Of<kLanes> packs[kPacks] = {identity_of<Op, kLanes>()};
    Reader<Op, kLanes, true>(op, source).read_spaced(packs, piece.range.begin + own, step, left);
    sub.rejoin();
    Bounds bounds;
    if (!kLooksBack && totals) bounds = add_earlier(team, piece);
    Number carry = kZero;
    bool falls = false;
#pragma unroll
    for (auto& pack : packs) scan_pack(sub, pack.at[0], carry, falls);
    falls = kCaps && sub.ballot(falls);
    if (sub.lane() == 0) local.totals[sub.id()] = carry, local.falls[sub.id()] = falls;
    team.sync();

    // Find what comes before it.
    Number before = kZero, total = kZero;
#pragma unroll 4
    for (int nth = 0; nth < team.sub_groups(); ++nth) {
      if (nth == sub.id()) before = total;
      total += local.totals[nth];
      if constexpr (kCaps) falls |= local.falls[nth];
    }
    if constexpr (kLooksBack) {
      if (sub.id() == 0) look_back(sub, piece, total, *local.bounds);
      team.sync();
      bounds = *local.bounds;
    }

    // Write.
    const bool is_capped = kCaps && !falls && piece.nth + 1 < pieces.count;
    Number* results = static_cast<Number*>(job.results) + piece.range.begin + own;
#pragma unroll
    for (auto& pack : packs) {
      pack.at[0] = bounds.start + (before + pack.at[0]);
      if (is_capped) pack.at[0] = smaller(pack.at[0], Numbers(bounds.end));
      pack.at[0] += is_exclusive ? 0 : kZero;  // an empty sum is 0.0
    }
    if ((kPacks - 1) * step + kLanes <= left && place_in_pack(results) == 0) {
#pragma unroll
      for (int p = 0; p < kPacks; ++p) store_pack(results + p * step, packs[p].at[0]);
      return;
    }
#pragma unroll
    for (int i = 0; i < kPacks * kLanes; ++i) {
      const int at = i / kLanes * step + i % kLanes;
      if (at < left) results[at] = packs[i / kLanes].at[0][i % kLanes];
    }
  }

  // Each lane has a pack. They become running sums from `carry` on, which becomes their end.
  SA_INLINE void scan_pack(const SubGroup& sub, Numbers& pack, Number& carry, bool& falls) const {
    bool has_negative = false;
    Number upto = kZero;
#pragma unroll
    for (int i = 0; i < kLanes; ++i) {
      if constexpr (kCaps) has_negative |= pack[i] < 0;
      const Number earlier = std::exchange(upto, upto + pack[i]);
      pack[i] = is_exclusive ? earlier : upto;
    }
    // The upper half of each block of lanes gets the lower half's total.
#pragma unroll
    for (int half = 1; half < sub.width(); half *= 2) {
      const Number lower = sub.from_lane(upto, sub.lower_half_end(half));
      if (sub.lane() & half) upto += lower;
    }
    const Number below = sub.from_below(upto, 1);
    pack += sub.lane() ? below : kZero;
    if constexpr (kCaps) pack = has_negative ? pack : smaller(pack, Numbers(upto));
    pack += carry;
    carry += sub.from_lane(upto, sub.width() - 1);
    falls |= has_negative;
  }

  SA_INLINE Bounds add_earlier(const Team& team, const Piece& piece) const {
    const Value* of_row = totals + piece.row * pieces.count;
    Bounds own;
#pragma unroll 4
    for (u32 nth = team.rank(); nth <= piece.nth; nth += team.size())
      own = own + Bounds{nth < piece.nth ? of_row[nth].at[0] : kZero, of_row[nth].at[0]};
    team.sub.rejoin();
    return team.reduce(own, {}, Plus{});
  }

  // The pieces are the leaves of a tree whose nodes have a sub-group's width of children, and the
  // last child of each publishes it. A piece adds the earlier siblings of itself and of each
  // ancestor, so timing cannot change the order. Each half of a node comes with a mark.
  SA_INLINE void look_back(const SubGroup& sub, const Piece& piece, Number total,
                           Bounds& shared) const {
    using Halves = std::array<u32, kHalves>;
    constexpr u64 kReady = u64{1} << 32;
    u64* level = nodes + 1 + piece.row * nodes_per_row(pieces.count);
    Bounds bounds{kZero, total};
    bool is_last = true;
#pragma unroll 1
    for (u32 nth = piece.nth, size = pieces.count;; nth /= sub.width()) {
      Halves halves = __builtin_bit_cast(Halves, bounds.end);
#pragma unroll
      for (int i = 0; i < kHalves; ++i) {
        if (is_last && sub.lane() == 0)
          GlobalAtomic<u64>(level[nth * kHalves + i]).store(kReady | halves[i]);
      }
      if (nth == 0) break;
      const int place = nth % sub.width();
      for (u64 marks = sub.lane() < place ? 0 : kReady; !(marks & kReady);) {
        marks = kReady;
#pragma unroll
        for (int i = 0; i < kHalves; ++i) {
          const u64 word =
              GlobalAtomic<u64>(level[(nth - place + sub.lane()) * kHalves + i]).load();
          halves[i] = word, marks &= word;
        }
      }
      sub.rejoin();
      const Number sibling = sub.lane() < place ? __builtin_bit_cast(Number, halves) : kZero;
      if (sub.lane() != place) bounds = {sibling, sibling};
#pragma unroll
      for (int gap = 1; gap < sub.width(); gap *= 2)
        bounds = bounds + sub.from_lane(bounds, sub.lane() ^ gap);
      is_last &= place == sub.width() - 1;
      level += size * kHalves;
      size = ceil_div<u32>(size, sub.width());
    }
    if (sub.lane() == 0) shared = bounds;
  }
};

// What a team of that kernel takes at once.
template <class Kernel>
std::pair<int, Index> team_for_pieces(Launcher& launcher, Index length, int packs) {
  const int each = packs * Kernel::kLanes;
  const Index wanted = std::min<Index>(ceil_div<Index>(length, each), kPieceItems);
  const int size = team_size<Kernel>(launcher, std::bit_ceil<u64>(wanted));
  return {size, size * each};
}

template <class Op>
void reduce_in_pieces(Launcher& launcher, const Op& op, const ReduceJob& job) {
  using Kernel = ReducePieces<Op>;
  const Index rows = job.segments.count, length = job.segments.length;
  const auto [size, step] = team_for_pieces<Kernel>(launcher, length, kPiecePacks);
  const Index fewest = length <= kStepsOfLonePiece * step ? kStepsOfLonePiece : 1;
  const Index steps = std::clamp(rows * length / step / kEnoughPieces, fewest, kMostPieceSteps);
  std::vector<Kernel> rounds{{op, job, {length, steps * step}, nullptr, nullptr}};
  while (rounds.back().pieces.count > 1) {
    const Index count = rounds.back().pieces.count;
    auto* totals = rounds.back().totals = launcher.scratch<typename Op::Value>(rows * count);
    rounds.push_back({op, job, {count, kMostPieceSteps * size}, totals, nullptr});
  }
  for (const Kernel& round : rounds)
    launch<Team>(launcher, "reduce.pieces", {rows * round.pieces.count, size}, round);
}

// False if the rows have too many pieces to add up.
template <class Op>
bool scan_in_pieces(Launcher& launcher, const Op& op, const ReduceJob& job, bool is_exclusive) {
  const Index rows = job.segments.count, length = job.segments.length;
  const Index bytes = sizeof(typename Op::Value);
  if (launcher.groups_may_wait() && rows * length * bytes > kMostCachedBytes &&
      length > kPieceItems * kPiecePacks * kPackLanes<Op>) {
    using Kernel = ScanPieces<Op, true>;
    const auto [size, piece] = team_for_pieces<Kernel>(launcher, length, kLookBackPacks);
    const RowPieces pieces(length, piece);
    u64* nodes = launcher.zeros<u64>(1 + rows * Kernel::nodes_per_row(pieces.count));
    launch<Team>(launcher, "scan.pieces_once", {rows * pieces.count, size},
                 Kernel{op, job, pieces, is_exclusive, nullptr, nodes});
    return true;
  }
  using Kernel = ScanPieces<Op, false>;
  const auto [size, piece] = team_for_pieces<Kernel>(launcher, length, kPiecePacks);
  const RowPieces pieces(length, piece);
  if (pieces.count > kMostPiecesAdded) return false;
  typename Op::Value* totals = nullptr;
  if (pieces.count > 1) {
    totals = launcher.scratch<typename Op::Value>(rows * pieces.count);
    launch<Team>(launcher, "reduce.pieces",
                 {rows * pieces.count, team_size<ReducePieces<Op>>(launcher, size)},
                 ReducePieces<Op>{op, job, pieces, nullptr, totals});
  }
  launch<Team>(launcher, "scan.pieces", {rows * pieces.count, size},
               Kernel{op, job, pieces, is_exclusive, totals, nullptr});
  return true;
}

}  // namespace sa
