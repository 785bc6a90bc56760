// GPU, long rows of one length and one column. With no segment to look for, a team takes a piece of
// a row in wide loads, and neighbouring items take neighbouring packs.
#pragma once

#include "reducer/job.hpp"

namespace sa {

template <class Op>
inline constexpr int kPackLanes = kPackBytes / sizeof(typename Op::Word);

// A row of several pieces leaves their totals, which are the row of the next launch. If `kRagged`,
// each segment is a piece.
template <class Op, bool kRagged = false>
struct ReducePieces {
  using Value = typename Op::Value;
  static constexpr int kLanes = kPackLanes<Op>;
  static constexpr int kMaxGroupSize = kPieceItems;
  static constexpr int kResidentGroups = Op::kIsPlain ? 4 : 3;

  Op op;
  ReduceJob job;
  RowPieces pieces;
  const Value* earlier_totals;
  Value* totals;

  void operator()(const Team& team) const {
    auto [row, nth, range] = pieces[team.id()];
    Range whole = block_of(row, job.segments.length, job.segments.elements);
    if constexpr (kRagged) range = whole = repaired_segment(team);
    const Value own = !kRagged && earlier_totals ? join(team, range) : read(team, range);
    const Value total = team.reduce(own, identity_of<Op, 1>(), op);
    if (team.rank() > 0) return;
    if (totals) {
      totals[team.id()] = total;
    } else {
      job.write(op, row, 0, total, whole);
    }
  }

  SA_INLINE Range repaired_segment(const Team& team) const {
    const Segments& segments = job.segments;
    const auto clipped = [&](int nth) -> u32 {
      return std::clamp<Index>(segments.offsets[nth], 0, segments.elements);
    };
    const u32 end = clipped(team.id() + 1);
    u32 begin = 0;
#pragma unroll 4
    for (int nth = team.rank(); nth <= team.id(); nth += team.size())
      begin = std::max(begin, clipped(nth));
    team.sub.rejoin();
    begin = team.reduce(begin, 0u, Larger{});
    return {begin, std::max(begin, end)};
  }

  SA_INLINE Value read(const Team& team, Range range) const {
    Source source = job.source;
    source.weights.data = nullptr;
    source.is_aligned &= !kRagged;  // few of those would be
    const Reader<Op, kLanes, true> elements(op, source);
    const int step = team.sub.width() * kLanes, size = range.size();
    auto sums = identity_of<Op, kLanes>();
#pragma unroll 1
    for (int at = team.first_striped(kPiecePacks) * kLanes; at < size;
         at += team.size() * kPiecePacks * kLanes) {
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
  using Halves = std::array<u32, kHalves>;
  static constexpr u64 kReady = u64{1} << 32;
  static constexpr int kMaxGroupSize = kPieceItems;
  static constexpr int kResidentGroups = kLooksBack && kHalves > 1 ? 3 : 4;

  Op op;
  ReduceJob job;
  RowPieces pieces;
  bool is_exclusive;
  const Value* totals;  // of the pieces, unless it looks back
  u64* nodes;           // if it does: zeros, for a ticket and each row's tree
  Index ahead = 0;      // each piece asks the cache for the one so many later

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
    Number* totals;   // for each sub-group
    u32* falls;       // likewise
    Number* addends;  // for each bit of the piece's number; see `look_back`
    Index* ticket;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Number>(memory.sub_groups()), memory.take<u32>(memory.sub_groups()),
            memory.take<Number>(32 + std::countr_zero<u32>(SubGroup::kWidest)),
            memory.take<Index>(1)};
  }

  void operator()(const Team& team, Local local) const {
    const SubGroup& sub = team.sub;
    if constexpr (kLooksBack) {
      // Pieces are taken in order, so those that one waits for have started.
      if (team.rank() == 0) *local.ticket = GlobalAtomic<u64>(nodes[0]).fetch_add(1);
      // Loads that the cache serves all take about as long, so no piece waits for a straggler.
      fetch(team, team.id() + ahead);
      team.sync();
    }
    const Piece piece = pieces[kLooksBack ? *local.ticket : team.id()];
    const int own = team.first_striped(kPacks) * kLanes, step = sub.width() * kLanes;
    const int left = int(piece.range.size()) - own;

    // Scan each sub-group's stretch.
    const Source source = job.source.for_a_scan();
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
    if constexpr (kLooksBack) bounds = look_back(team, piece, total, local.addends);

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
      for (int p = 0; p < kPacks; ++p) store_aligned(results + p * step, packs[p].at[0]);
      return;
    }
#pragma unroll
    for (int i = 0; i < kPacks * kLanes; ++i) {
      const int at = i / kLanes * step + i % kLanes;
      if (at < left) results[at] = packs[i / kLanes].at[0][i % kLanes];
    }
  }

  SA_INLINE void fetch(const Team& team, Index id) const {
    const Index bytes = job.source.dtype.bytes, at = team.rank() * kLineBytes;
    const Range range = id < team.groups() ? pieces[id].range : Range{};
    if (at < range.size() * bytes)
      prefetch_line(static_cast<const u8*>(job.source.values) + range.begin * bytes + at);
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

  // The pieces are the leaves of a binary tree, and each adds the earlier sibling of itself and of
  // each ancestor, so timing cannot change the order. Only the nodes of a sub-group's width of
  // children are stored, by their last piece. A sub-group waits for each such level.
  SA_INLINE Bounds look_back(const Team& team, const Piece& piece, Number total,
                             Number* addends) const {
    const SubGroup& sub = team.sub;
    const int bits = sycl::ctz(sub.width()), last = sub.width() - 1;
    const auto is_last_in = [&](int level) { return (~piece.nth & low_bits(level * bits)) == 0; };
    if (team.rank() == 0) publish(piece, 0, bits, total);
#pragma unroll 1
    for (int level = sub.id(); level * bits < 32 && piece.nth >> level * bits;
         level += team.sub_groups()) {
      const int place = piece.nth >> level * bits & last;
      Number sum = sub.lane() < place
                       ? awaited(node(piece, level, bits) + (sub.lane() - place) * kHalves)
                       : kZero;
      if (level == 0 && sub.lane() == place) sum = total;
      sub.rejoin();
#pragma unroll
      for (int gap = 1; gap < sub.width(); gap *= 2) {
        const Number other = sub.from_lane(sum, sub.lane() ^ gap);
        if (sub.lane() == place) addends[level * bits + sycl::ctz(gap)] = other;
        sum += other;
      }
      if (level == 0 && sub.lane() == 0 && place == last) publish(piece, 1, bits, sum);
    }
    team.sync();
    Bounds bounds{kZero, total};
#pragma unroll 1
    for (u32 rest = piece.nth; rest; rest &= rest - 1) {
      const int bit = sycl::ctz(rest), levels = (bit + 1) / bits;
      bounds = bounds + Bounds{addends[bit], addends[bit]};
      if (team.rank() == 0 && levels > 1 && levels * bits == bit + 1 && is_last_in(levels))
        publish(piece, levels, bits, bounds.end);
    }
    return bounds;
  }

  // The piece's ancestor on a level.
  SA_INLINE u64* node(const Piece& piece, int level, int bits) const {
    u32 before = 0;
    for (int lower = 0; lower < level; ++lower) before += (u32(pieces.count) >> lower * bits) + 1;
    return nodes + 1 + piece.row * nodes_per_row(pieces.count) +
           (before + (piece.nth >> level * bits)) * kHalves;
  }

  // Each half of a node comes with a mark.
  SA_INLINE void publish(const Piece& piece, int level, int bits, Number sum) const {
    const auto halves = __builtin_bit_cast(Halves, sum);
#pragma unroll
    for (int i = 0; i < kHalves; ++i)
      GlobalAtomic<u64>(node(piece, level, bits)[i]).store(kReady | halves[i]);
  }

  static SA_INLINE Number awaited(u64* node) {
    Halves halves;
    for (u64 marks = 0; !(marks & kReady);) {
      marks = kReady;
#pragma unroll
      for (int i = 0; i < kHalves; ++i) {
        const u64 word = GlobalAtomic<u64>(node[i]).load();
        halves[i] = word, marks &= word;
      }
    }
    return __builtin_bit_cast(Number, halves);
  }
};

// For a scatter so small that each slot's team can look at all elements.
template <class Op>
struct ReduceMatches {
  static constexpr int kAtOnce = 4;

  Op op;
  ReduceJob job;
  Indices slots;

  void operator()(const Team& team) const {
    const Source& source = job.source;
    const Reader<Op, 1, true> elements(op, source);
    const int count = job.segments.elements;
    auto sum = identity_of<Op, 1>();
#pragma unroll 1
    for (int first = team.rank(); first < count; first += kAtOnce * team.size()) {
      Index own[kAtOnce];
      slots.typed([&](const auto* data) {
        load_padded(own, team.size(), count - first, -1, [&](int i) { return data[first + i]; });
      });
      u32 matches = 0;
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) matches |= u32{own[i] == team.id()} << i;
#pragma unroll 1
      for (; matches; matches &= matches - 1) {
        const int at = first + sycl::ctz(matches) * team.size();
        const typename Op::Word word =
            source.values ? load_bits(source.values, source.dtype.bytes, at) : 0;
        sum = op(sum, elements.lift_row(word, true, at, 1));
      }
    }
    team.sub.rejoin();
    sum = team.reduce(sum, identity_of<Op, 1>(), op);
    if (team.rank() == 0) job.write(op, team.id(), 0, sum, {0, count});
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
  if (job.segments.offsets.data) {
    using Ragged = ReducePieces<Op, true>;
    return launch<Team>(launcher, "reduce.few_segments",
                        {rows, team_size<Ragged>(launcher, kSegmentItems)},
                        Ragged{op, job, {1, 1}, nullptr, nullptr});
  }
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
                 Kernel{op, job, pieces, is_exclusive, nullptr, nodes,
                        launcher.tuning<ScanTuning>().bytes_ahead / (piece * bytes)});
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
