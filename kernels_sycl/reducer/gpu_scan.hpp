// GPU, a scan of one column: a team takes a tile, and each item kTailBits neighbouring elements.
#pragma once

#include "reducer/gpu_tiles.hpp"
#include "reducer/scan.hpp"

namespace sa {

// A bit for each of this item's elements that ends a segment. `words` has an entry for each item.
// Elements before the first offset belong to no segment, so they are closed off too.
SA_INLINE u32 tails_in_tile(const Team& team, const Segments& segments, Index nth, u32* words) {
  if (segments.tails) return segments.tails[nth * team.size() + team.rank()];
  const Range tile = segments.tile_range(nth);
  const TileStart start = segments.start(nth);
  const Range own{start.segment, segments.start(nth + 1).segment};
  const bool opens = start.begin > tile.begin && start.begin <= tile.end;
  if (own.size() == 0 && !opens) return 0;
  const auto mark = [&](Index end) __attribute__((always_inline)) {
    const u32 last = end - 1 - tile.begin;
    if (end > tile.begin)
      LocalAtomic<u32>(words[last / kTailBits]).fetch_or(1u << last % kTailBits);
  };
  words[team.rank()] = 0;
  team.sync();
  if (opens && team.rank() == 0) mark(start.begin);
  if (segments.need_repair()) {
    walk_repaired(team, segments.offsets, {own.begin + 1, own.end + 1}, segments.elements,
                  start.begin, [&](Index, Index, Range range) { mark(range.end); });
  } else if (segments.would_crowd(own.size())) {
    const Range mine = block_of(team.rank(), kTailBits, tile);
    for (Index segment = own.begin, end = mine.begin;; mark(end)) {
      segment = segments.ending_after(end, {segment, own.end});
      if (segment == own.end || (end = segments.offset(segment + 1)) > mine.end) break;
    }
  } else {
#pragma unroll 1
    for (Index segment = own.begin + team.rank(); segment < own.end; segment += team.size())
      mark(segments.offset(segment + 1));
  }
  team.sync();
  return words[team.rank()];
}

template <class Op, int kUsualBytes = 0>
struct ScanTiles : ScanKernel<Op> {
  using Base = ScanKernel<Op>;
  using Base::job, Base::op, Base::step;
  using Value = typename Op::Value;
  using Tiles = ReduceTiles<Op>;
  static constexpr int kItems = Tiles::kItems, kLanes = Tiles::kLanes;
  static constexpr int kMaxGroupSize = kTileItems;
  static constexpr int kResidentGroups = (sizeof(Value) == 4 ? 3 : 2) + (kUsualBytes ? 2 : 0);

  // What runs up to some elements, and up to their end.
  struct Bounds {
    Value start;
    Value end;
  };

  struct Local {
    Value* staged;
    Open<Value>* totals;  // for each sub-group
    u32* stops;           // likewise
    Bounds* of_tile;
    u32* ticket;
    u32* words;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Value>(padded(memory.group_size * kItems)),
            memory.take<Open<Value>>(memory.sub_groups()),
            memory.take<u32>(memory.sub_groups()),
            memory.take<Bounds>(1),
            memory.take<u32>(1),
            memory.take<u32>(memory.group_size)};
  }

  void operator()(const Team& team, Local local) const {
    ScanTiles known = *this;
    assume_usual<kUsualBytes>(known.op, known.job);
    known.job.source = known.job.source.for_a_scan();
    known.scan(team, local);
  }

  SA_INLINE void scan(const Team& team, Local local) const {
    const Segments& segments = job.segments;
    Index nth = team.id();
    if (step.nodes) {
      // Tiles are taken in order, so those that one waits for have started.
      if (team.rank() == 0) *local.ticket = GlobalAtomic<u64>(step.nodes[0]).fetch_add(1);
      team.sync();
      nth = *local.ticket;
    }

    // Load.
    const Range tile = segments.tile_range(nth);
    const Index first = tile.begin + team.rank() * kItems;
    typename Tiles::Elements elements(op, job.source);
    typename Tiles::Elements::Words words[kItems / kLanes];
    const u32 found = elements.fetch(words, first, tile.end - first);
    const u32 tails = tails_in_tile(team, segments, nth, local.words);

    // Scan each item's stretch.
    typename Tiles::Elements::Values values[kItems / kLanes];
    elements.lift_all(values, words, found, first);
    Value partials[kItems] = {Op::kIdentity};  // the identity workaround: see ReduceTiles
    Open<Value> open{identity_of<Op, 1>(), tails != 0};
    bool falls = false;  // in its open part
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Value value = value_in(values[i / kLanes], i % kLanes), with = op(open.value, value);
      partials[i] = choose(step.is_exclusive, open.value, with);
      open.value = choose(tails >> i & 1, identity_of<Op, 1>(), with);
      if constexpr (Base::kCaps) falls = (falls | (value.at[0] < 0)) & !(tails >> i & 1);
    }
    // In registers they would spill while the tile looks back.
    Value* mine = local.staged + padded(team.rank() * kItems);
#pragma unroll
    for (int i = 0; i < kItems; ++i) mine[i] = partials[i];

    // Add what comes before it to its first segment, and cap its last.
    const SubGroup::Mask stops = Base::kCaps ? team.sub.ballot(tails || falls) : 0;
    if (Base::kCaps && team.sub.lane() == 0) local.stops[team.sub.id()] = stops != 0;
    const auto scanned = scan_team(team, open, local.totals);
    bool is_stopped = false;
    bool reaches_end = Base::kCaps && nth + 1 < segments.tiles && !(stops & team.sub.lanes_above());
    if constexpr (Base::kCaps) {
      for (int later = team.sub.lane(); later < team.sub_groups(); later += team.sub.width())
        is_stopped |= later > team.sub.id() && local.stops[later];
      reaches_end &= !team.sub.ballot(is_stopped);
    }
    const u32 capped = !Base::kCaps || falls ? 0 : tails ? ~1u << (31 - sycl::clz(tails)) : ~0u;
    const Bounds of_tile =
        step.nodes ? look_back(team, *local.of_tile, nth, scanned.total)
                   : Bounds{this->template carried<1>(nth, 0, 1),
                            this->template carried<1>(
                                Base::kCaps ? std::min(nth + 1, segments.tiles - 1) : 0, 0, 1)};
    const Value before = join_open(op, {of_tile.start, 0}, scanned.before).value;
    Value limit = join_open(op, {of_tile.start, 0}, scanned.total).value;
    if (reaches_end) limit.at[0] = smaller(limit.at[0], of_tile.end.at[0]);
    const auto complete = [&](auto is_first, auto is_capped) __attribute__((always_inline)) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const Value value = choose(is_first(i), op(before, mine[i]), mine[i]);
        mine[i] = choose(is_capped(i) & (limit.at[0] < value.at[0]), limit, value);
      }
    };
    if (tails == 0) {
      complete([](int) { return true; }, [&](int) { return capped != 0; });
    } else {
      complete([&](int i) { return (tails ^ (tails - 1)) >> i & 1; },
               [&](int i) { return capped >> i & 1; });
    }
    team.sub.sync();

    // Write, each sub-group its own stretch.
    const Range inside = segments.inside();
    const int own = team.first_striped(kItems), width = team.sub.width();
    if (op.is_native && !step.is_exclusive && tile.size() == segments.tile &&
        tile.begin >= inside.begin && tile.end <= inside.end) {
      auto* results = static_cast<Op::Number*>(job.results) + tile.begin + own;
#pragma unroll
      for (int i = 0; i < kItems; ++i)
        results[i * width] = op.finished(local.staged[padded(own + i * width)], {0, 1});
      return;
    }
#pragma unroll 1
    for (int at = own; at < std::min<int>(own + kItems * width, tile.size()); at += width) {
      const Index row = tile.begin + at;
      row >= inside.begin&& row < inside.end ? this->write(row, 0, local.staged[padded(at)])
                                             : this->copy(row, 0);
    }
  }

  // As `scan_open`, for the whole team.
  SA_INLINE Scanned<Open<Value>> scan_team(const Team& team, Open<Value> mine,
                                           Open<Value>* totals) const {
    const SubGroup& sub = team.sub;
    const auto [before, upto] = scan_open<true>(sub, op, mine);
    if (sub.lane() == sub.width() - 1) totals[sub.id()] = upto;
    team.sync();
    Open<Value> earlier{identity_of<Op, 1>(), 0};
#pragma unroll 1
    for (int nth = 0; nth < sub.id(); ++nth) earlier = join_open(op, earlier, totals[nth]);
    return {join_open(op, earlier, before), join_open(op, earlier, upto)};
  }

  // The single-read form, for values of 4 bytes. The tiles are the leaves of a tree whose nodes
  // have a sub-group's width of children, and the last child of each publishes it. A tile joins the
  // earlier siblings of itself and of each ancestor, so timing cannot change the order.
  SA_INLINE Bounds look_back(const Team& team, Bounds& shared, u32 nth, Open<Value> own) const {
    if constexpr (sizeof(Value) == 4) {
      constexpr u32 kReady = 1u << 31;
      const SubGroup& sub = team.sub;
      const bool looks = sub.id() == team.sub_groups() - 1;
      own = sub.from_lane(own, sub.width() - 1);
      Open<Value> before{identity_of<Op, 1>(), 0};
      u64* level = step.nodes + 1;
      bool is_last = true;
      for (u32 size = job.segments.tiles; looks; nth /= sub.width()) {
        const int place = nth % sub.width();
        if (is_last && sub.lane() == 0)
          GlobalAtomic<u64>(level[nth])
              .store(__builtin_bit_cast(u64, Open<Value>{own.value, kReady | (own.ends != 0)}));
        if (nth == 0 || (before.ends && !is_last)) break;
        Open<Value> sibling{identity_of<Op, 1>(), sub.lane() < place ? 0 : kReady};
        while (!(sibling.ends & kReady))
          sibling = __builtin_bit_cast(Open<Value>,
                                       GlobalAtomic<u64>(level[nth - place + sub.lane()]).load());
        sibling.ends &= ~kReady;
#pragma unroll
        for (int half = 1; half < sub.width(); half *= 2) {
          const Open<Value> lower = sub.from_lane(sibling, sub.lower_half_end(half));
          if (!(sub.lane() & half)) continue;
          sibling = join_open(op, lower, sibling);
          before = join_open(op, lower, before);
          own = join_open(op, lower, own);
        }
        before = sub.from_lane(before, place);
        own = sub.from_lane(own, place);
        is_last &= place == sub.width() - 1;
        level += size;
        size = ceil_div<u32>(size, sub.width());
      }
      if (looks && sub.lane() == 0) shared = {before.value, own.value};
      team.sync();
    }
    return shared;
  }
};

}  // namespace sa
