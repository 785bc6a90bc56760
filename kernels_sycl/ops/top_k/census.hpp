// The first launch of bracket.hpp.
#pragma once

#include "ops/top_k/bracket.hpp"

namespace sa::bracketed {

template <class Bits>
struct TakeCensus : Bracketing<Bits> {
  using Image = ImageOf<Bits>;

  static constexpr int kKeys = PieceWalk<Bits>::kKeys;

  struct Local {
    Image* contestants;
    Image* staged;
    u32* counts;  // of each bin, and then of the keys set aside
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Image>(kMostContestants), memory.take<Image>(kKeys * memory.group_size),
            memory.take<u32>(kBins + 1)};
  }

  void operator()(const Team& team, Local local) const {
    const u32 id = team.id(), row = id / this->pieces, room = this->room;
    const KeyOrder<Image>& order = this->job.order;
    PieceWalk walk(team, this->job.keys(), this->piece(row, id % this->pieces));
#pragma unroll 1
    for (u32 bin = team.rank(); bin <= kBins; bin += team.size()) local.counts[bin] = 0;
    const Bins<Image> bins(bracket(team, local.contestants, this->piece(row, 0).begin));
    const Bracket<Image> seen{this->sample.lacks_low() ? 0 : bins.ends.low,
                              this->sample.lacks_high() ? kMax<Bits> : bins.ends.high};

    const Sieve<Bits> up_to_seen = order.template up_to<Bits>(seen.high);
    const Sieve<Bits> before_seen = order.template below<Bits>(seen.low);
    Bits* const by_bin = this->room_of(id);
    Bits* const unordered = by_bin + room;
    const SubGroup& sub = team.sub;
    Image* const staged = local.staged + sub.id() * sub.width() * kKeys;
    u32 better = 0;
    while (walk.goes_on()) {
#pragma unroll
      for (Image& each : walk.held) each = up_to_seen.place_of(each);
      const u32 ahead = passing(walk.held, before_seen) & walk.exist;
      const u32 within = passing(walk.held, up_to_seen) & walk.exist & ~ahead;
      better += sycl::popcount(ahead);

      // The few within the bracket are dealt out again, so that all lanes have one.
      const u32 upto = sub.inclusive_scan<u32>(sycl::popcount(within), Plus{});
      const u32 count = sub.from_lane(upto, sub.width() - 1);
      if (count) store_chosen<1>(staged + upto - sycl::popcount(within), walk.held, within);
      walk.advance(team);
      sub.sync();
#pragma unroll 1
      for (u32 first = 0; first < count; first += sub.width()) {
        const u32 i = first + sub.lane();
        const Bits key = up_to_seen.key_at(staged[std::min(i, count - 1)]);
        const u32 bin = bins.of(order(key));
        if (i < count) count_one(team, local.counts[bin]);
        const bool is_kept = i < count && bin != bins.kLow && bin != bins.kHigh;
        const SubGroup::Mask kept = sub.ballot(is_kept);
        u32 slot = 0;
        if (sub.lane() == 0)
          slot = LocalAtomic<u32>(local.counts[kBins]).fetch_add(sycl::popcount(kept));
        slot = sub.from_lane(slot, 0) + sycl::popcount(kept & sub.lanes_below());
        if (is_kept && slot < room) unordered[slot] = key;
      }
      sub.sync();
    }
    better = team.sub.inclusive_scan(better, Plus{});
    if (team.sub.lane() == team.sub.width() - 1)
      LocalAtomic<u32>(local.counts[bins.kBefore]).fetch_add(better);
    team.sync();

    // The bins' counts become their places in the room.
    const u32 aside = local.counts[kBins] <= room ? local.counts[kBins] : 0;
    const auto counted = [&](u32 bin) -> Counted {
      const bool is_aside = bin == bins.kBefore  ? this->sample.lacks_low()
                            : bin == bins.kAfter ? this->sample.lacks_high()
                                                 : bin != bins.kLow && bin != bins.kHigh;
      return {local.counts[bin], is_aside && aside ? local.counts[bin] : 0};
    };
    Census<Image>& census = this->censuses[id];
    const u32 share = ceil_div<u32>(kBins, team.size());
    const u32 first = std::min(team.rank() * share, kBins), end = std::min(first + share, kBins);
    Counted mine{};
#pragma unroll 1
    for (u32 bin = first; bin < end; ++bin) mine = mine + counted(bin);
    Counted before = team.scan(mine, {}, Plus{}).before;
#pragma unroll 1
    for (u32 bin = first; bin < end; ++bin) {
      const Counted own = counted(bin);
      if (bin % kBlock == 0) census.before_blocks[bin / kBlock] = before.keys;
      census.before[bin] = before;
      local.counts[bin] = before.aside;
      before = before + own;
    }
    if (team.rank() == 0)
      census.before[kBins] = {u32(walk.piece.size()), aside}, census.bins = bins;
    team.sync();
#pragma unroll 1
    for (u32 at = team.rank(); at < aside; at += kBatch * team.size()) {
      Image keys[kBatch];
      load_striped(keys, unordered + at, team.size(), aside - at);
#pragma unroll
      for (u32 i = 0; i < kBatch; ++i) {
        if (at + i * team.size() < aside)
          by_bin[LocalAtomic<u32>(local.counts[bins.of(order(keys[i]))]).fetch_add(1)] = keys[i];
      }
    }
  }

 private:
  static constexpr u32 kBatch = 4;

  // Of the sample: its first and last contestants, and those of the two ranks.
  struct Picks {
    Bracket<Image> all;
    Image low = 0;
    Image high = 0;

    SA_INLINE Picks operator+(Picks other) const {
      return {all + other.all, std::max(low, other.low), std::max(high, other.high)};
    }
  };

  // All of a row's teams find the same.
  SA_INLINE Bracket<Image> bracket(const Team& team, Image* contestants, Index row_begin) const {
    const Sample& sample = this->sample;
    const Bits* keys = this->job.keys() + row_begin;
#pragma unroll 1
    for (int nth = team.rank(); nth < sample.size; nth += team.size()) {
      Image best = kMax<Image>;
#pragma unroll 1
      for (u32 draw = 0; draw < sample.draws; draw += kBatch) {
        Image drawn[kBatch];
#pragma unroll
        for (u32 i = 0; i < kBatch; ++i)
          drawn[i] = keys[position(std::min(draw + i, sample.draws - 1) * sample.size + nth)];
#pragma unroll
        for (const Image key : drawn) best = std::min(best, this->job.order(key));
      }
      contestants[nth] = best;
    }
    team.sync();
    Picks picks;
    const Image* all = static_cast<const Image*>(__builtin_assume_aligned(contestants, kPackBytes));
#pragma unroll 1
    for (int nth = team.rank(); nth < sample.size; nth += team.size()) {
      const Image own = all[nth];
      int ahead = 0;
#pragma unroll 1
      for (int first = 0; first < sample.size; first += 32)
        ahead += count_before<32>(32, [&](u32 other) { return all[first + other] < own; });
      picks =
          picks + Picks{{own, own}, ahead < sample.low ? own : 0, ahead < sample.high ? own : 0};
    }
    picks = team.reduce(picks, {}, Plus{});
    const Image low = sample.lacks_low() ? picks.all.low : picks.low, width = picks.high - low;
    return {
        low - (sample.lacks_low() ? std::min(low, width) : 0),
        picks.high + (sample.lacks_high() ? std::min<Image>(kMax<Bits> - picks.high, width) : 0)};
  }

  // As if at random, so that no order of a row misleads the sample.
  SA_INLINE u32 position(u32 draw) const {
    u32 mixed = (draw + 1) * 0x9e3779b9u;
    mixed = (mixed ^ mixed >> 15) * 0x9e3779b9u;
    mixed = (mixed ^ mixed >> 15) * 0x9e3779b9u;
    return u64{mixed} * u32(this->job.request.rows.length) >> 32;
  }
};

}  // namespace sa::bracketed
