// Finds the token at which a row's count or weight, taken in rank order, reaches a target. Each
// round makes a histogram over the tokens that may be the one, and keeps those of one bin.
#pragma once

#include "group/select.hpp"
#include "ops/sample/logits.hpp"

namespace sa {

template <class Group, class Bits>
class Cutter {
 public:
  using Real = RealOf<Bits>;
  using Entry = Token<Real>;

  // Tokens in memory. Without positions, token i stands at the end of chunk i.
  struct List {
    Real* logits;
    u32* positions;
    u32 count;

    SA_INLINE Entry operator[](u32 i) const {
      return {logits[i], positions ? positions[i] : i * kChunk + kChunk - 1};
    }
  };

  struct Shared {
    Reached reached;
    u32 gathered;
  };

  struct Local {
    Shared* shared;
    u64* bins;
    List held;  // the counts of these two are their capacities
    List few;
    Entry* ranked;
  };

  // The tokens of `list`, or if it has no memory those of the chunks in `live`.
  struct Source {
    List list;
    const u32* live = nullptr;
    u32 chunks = 0;
  };

  // The tokens from `first` to `last`.
  struct Tokens {
    Entry first;
    Entry last;

    static SA_INLINE Tokens none() { return {{-kInfinity<Real>, 0}, {kInfinity<Real>, 0}}; }

    SA_INLINE Tokens operator+(Tokens other) const {
      return {other.first < first ? other.first : first, last < other.last ? other.last : last};
    }
    SA_INLINE auto holds(auto logits, auto positions) const {
      return first.precedes(logits, positions) & last.covers(logits, positions);
    }
  };

  static SA_INLINE Local lay_out(LocalMemory& memory, const DrawSizes& sizes) {
    return {memory.take<Shared>(1),
            memory.take<u64>(sizes.most_bins),
            {memory.take<Real>(sizes.held), memory.take<u32>(sizes.held), sizes.held},
            {memory.take<Real>(sizes.few), memory.take<u32>(sizes.few), sizes.few},
            memory.take<Entry>(sizes.few)};
  }

  SA_INLINE Cutter(const Group& group, Local local, u32 most_bins, Logits<Bits> row,
                   Scale<Real> scale)
      : group_(group), local_(local), most_bins_(most_bins), row_(row), scale_(scale) {}

  // Ends `bracket` at the token that reaches the target. False, and no change, if none does.
  template <bool kMayBeChunks>
  SA_INLINE bool cut(Source source, Tokens& bracket, bool by_weight, Target target) const {
    for (Tokens open = bracket;;) {
      const bool is_local = source.list.positions;
      if (is_local && source.list.count <= local_.few.count)
        return cut_few(source.list, bracket.last, by_weight, target);

      const u32 size = source.list.logits ? source.list.count : most_bins_;
      const Bins bins(open, std::clamp(size, local_.few.count, most_bins_));
      add_up<kMayBeChunks>(source, open, bins, by_weight);
      const Reached bin = reach(
          group_, local_.shared->reached, bins.count, [&](u32 i) { return local_.bins[i]; },
          [&](u64 total) { return target.of(total); });
      if (bin.rest == 0) return false;
      target = {bin.rest};

      const List room = is_local ? local_.few : local_.held;
      Tokens mine;
      const u32 count = gather<kMayBeChunks>(source, room, mine, [&](auto logits, auto positions) {
        return open.holds(logits, positions) & (bins(logits, positions) == bin.index);
      });
      if (count > local_.few.count) open = group_.reduce(mine, Tokens::none(), Plus{});
      if (count <= room.count) source = {{room.logits, room.positions, count}};
    }
  }

  // The tokens up to `last` in local memory, or the source as it was if they are too many.
  SA_INLINE Source held(Source source, Entry last) const {
    Tokens unused;
    const List room = local_.held;
    const u32 count = gather<true>(source, room, unused, [&](auto logits, auto positions) {
      return last.covers(logits, positions);
    });
    return count <= room.count ? Source{{room.logits, room.positions, count}} : source;
  }

 private:
  // Equal steps of logit over a bracket, or of position if all its logits are equal.
  struct Bins {
    SA_INLINE Bins(Tokens bracket, u32 count)
        : count(count),
          first(bracket.first),
          are_tied(first.logit == bracket.last.logit),
          ruler(smaller(kMax<Real>, first.logit - bracket.last.logit), count),
          shift(bits_in((bracket.last.position - first.position) / count)) {}

    // It means nothing for tokens outside the bracket.
    template <class Positions>
    SA_INLINE Positions operator()(auto logits, Positions positions) const {
      if (are_tied) return (positions - first.position) >> shift;
      using Steps = Like<float, Positions>;
      const Steps steps = larger(Steps(0), ruler(first.logit, logits));
      return convert_lanes<u32>(convert_lanes<int>(smaller(Steps(count - 1), steps)));
    }

    u32 count;
    Entry first;
    bool are_tied;
    Ruler<Real> ruler;
    int shift;
  };

  template <bool kMayBeChunks, class Visit>
  SA_INLINE void visit_batches(const Source& source, Visit visit) const {
    const List& list = source.list;
    if (kMayBeChunks && !list.logits) {
      return row_.visit_chunks(
          group_, source.chunks, [&](u32 nth) { return source.live[nth]; },
          [&](u32, const auto& logits, auto positions) {
            in_parts(logits, positions, [&](auto some, auto where) {
              [[clang::always_inline]] visit(some, where, Like<int, decltype(some)>(-1));
            });
          });
    }
    constexpr int kLanes = kListLanes<Group>;
#pragma unroll 1
    for (u32 first = group_.rank() * kLanes; first < list.count; first += group_.size() * kLanes) {
      const Lanes<u32, kLanes> nth = count_lanes<u32, kLanes>() + first;
      [[clang::always_inline]] visit(load_lanes<Real, kLanes>(list.logits + first),
                                     kMayBeChunks || list.positions
                                         ? load_lanes<u32, kLanes>(list.positions + first)
                                         : nth * kChunk + (kChunk - 1),
                                     nth < list.count);
    }
  }

  template <bool kMayBeChunks>
  SA_INLINE void add_up(const Source& source, Tokens bracket, const Bins& bins,
                        bool by_weight) const {
    for (u32 i = group_.rank(); i < bins.count; i += group_.size()) local_.bins[i] = 0;
    group_.sync();
    visit_batches<kMayBeChunks>(source, [&](auto logits, auto positions, auto exist) {
      const auto count = exist & bracket.holds(logits, positions);
      if (!any_bits(count)) return;
      using Amounts = Like<float, decltype(logits)>;
      const Amounts amounts = by_weight ? scale_.unrounded(logits) : Amounts(1);
      add(group_, count ? bins(logits, positions) : 0, rounded_down(count ? amounts : 0));
    });
    group_.sync();
  }

  SA_INLINE void add(const Solo&, Batch<u32> bins, Batch<Index> amounts) const {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) local_.bins[bins[i]] += amounts[i];
  }

  template <class Positions>
  SA_INLINE void add(const Team&, Positions bins, Like<Index, Positions> amounts) const {
#pragma unroll
    for (int i = 0; i < kLanesIn<Positions>; ++i) {
      if (const Index amount = lane_of(amounts, i))
        add_in_halves<LocalAtomic>(local_.bins[lane_of(bins, i)], amount);
    }
  }

  // Copies the chosen tokens to `room` as far as they fit, and gives their count. `mine` becomes
  // the bracket of those that this item saw.
  template <bool kMayBeChunks, class Choose>
  SA_INLINE u32 gather(const Source& source, List room, Tokens& mine, Choose choose) const {
    u32& gathered = local_.shared->gathered;
    group_.sync();
    if (group_.rank() == 0) gathered = 0;
    group_.sync();
    mine = Tokens::none();
    visit_batches<kMayBeChunks>(source, [&](auto logits, auto positions, auto exist) {
      u32 chosen = any_bits(lane_bits(exist & choose(logits, positions), 0));
      if (!chosen) return;
      u32 slot = gathered;
      if constexpr (std::is_same_v<Group, Solo>) {
        gathered += sycl::popcount(chosen);
      } else {
        slot = LocalAtomic<u32>(gathered).fetch_add(sycl::popcount(chosen));
      }
      for (; chosen; chosen &= chosen - 1, ++slot) {
        const Entry token{lane_of(logits, sycl::ctz(chosen)),
                          lane_of(positions, sycl::ctz(chosen))};
        mine = mine + Tokens{token, token};
        if (slot >= room.count) continue;
        room.logits[slot] = token.logit;
        room.positions[slot] = token.position;
      }
    });
    group_.sync();
    return gathered;
  }

  // The list may hold tokens after `last`, but none before the bracket.
  SA_INLINE bool cut_few(List list, Entry& last, bool by_weight, Target target) const {
    rank_by_counting(group_, list, list.count, list.count, local_.ranked);
    group_.sync();
    const auto amount = [&](u32 i) -> u64 {
      const Entry token = local_.ranked[i];
      return last < token ? 0 : by_weight ? static_cast<Index>(scale_.unrounded(token.logit)) : 1;
    };
    const Reached reached = reach(group_, local_.shared->reached, list.count, amount,
                                  [&](u64 total) { return target.of(total); });
    if (reached.rest) last = local_.ranked[reached.index];
    group_.sync();
    return reached.rest;
  }

  const Group& group_;
  const Local local_;
  const u32 most_bins_;
  const Logits<Bits> row_;
  const Scale<Real> scale_;
};

}  // namespace sa
