// A sub-group walks a tile in stretches of kTailBits elements for each lane. This finds the
// segments that end in each stretch. Positions count from the tile's start.
#pragma once

#include "reducer/segments.hpp"

namespace sa {

class StretchEnds {
 public:
  static constexpr int kItems = kTailBits;
  static constexpr int kInFlight = kBytesInFlight / 32;  // offsets of one lane

  struct Local {
    u32* words;
    std::int16_t* bounds;
  };

  struct Cursor {
    Index segment;
    int begin;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<u32>(memory.group_size),
            memory.take<std::int16_t>(memory.group_size * (kItems + kInFlight) + 1)};
  }

  SA_INLINE StretchEnds(const SubGroup& sub, const Segments& segments, Index nth, Local local)
      : sub_(sub),
        segments_(segments),
        words_(local.words),
        bounds_(local.bounds),
        tile_(segments.tile_range(nth)),
        start_(segments.start(nth)),
        stop_segment_(segments.start(nth + 1).segment),
        repairs_(segments.need_repair()),
        next_{start_.segment, within(start_.begin)},
        next_end_(stop_segment_ > start_.segment ? 0 : kBeyond) {}

  SA_INLINE TileStart start() const { return start_; }
  SA_INLINE Index segments_in_tile() const { return stop_segment_ - start_.segment; }

  // Moves to the stretch from `at`, and gives a bit for each of this lane's elements that ends a
  // segment. Elements before the first offset belong to no segment, so they are closed off too.
  SA_INLINE u32 advance(int at) {
    first_ = next_;
    at_ = at;
    stop_ = std::min<int>(at + sub_.width() * kItems, tile_.size());
    if (segments_.tails) return from_runs();
    const bool opens = first_.begin > at && first_.begin <= stop_;
    if (next_end_ > stop_ && !opens) return 0;

    words_[sub_.lane()] = 0;
    sub_.sync();
    if (sub_.lane() == 0) {
      bounds_[0] = first_.begin;
      if (opens) mark(first_.begin);
    }
    is_listed_ = !repairs_ && !segments_.would_crowd(segments_in_tile()) && list();
    if (!is_listed_) [[unlikely]]
      next_ = walk([&](Index, int, int end) { mark(end); });
    sub_.sync();
    return words_[sub_.lane()];
  }

  // Of the stretch's segments.
  SA_INLINE Index first_segment() const { return first_.segment; }
  SA_INLINE Index count() const { return next_.segment - first_.segment; }
  SA_INLINE bool are_listed() const { return is_listed_; }

  // Listed segment `nth` runs from bound `nth` to the next. -1 lies before the tile.
  SA_INLINE int bound(int nth) const { return bounds_[nth]; }

  SA_INLINE Range in_array(int begin, int end) const {
    return {begin < 0 ? start_.begin : tile_.begin + begin, tile_.begin + end};
  }

  // For those that are not listed: calls `visit(segment, begin, end)` for each, but for a crowd's
  // empty ones. It returns the first that is still open.
  template <class Visit>
  SA_INLINE Cursor walk(Visit visit) const {
    const int lane = sub_.lane(), width = sub_.width();
    const bool searches = segments_.would_crowd(segments_in_tile()) && !repairs_;
    // Each lane takes the next segment, or in a crowd searches among its own elements.
    const int own_stop = searches ? std::min(at_ + (lane + 1) * kItems, stop_) : stop_;
    Cursor next = first_;
    for (int position = std::min(at_ + lane * kItems, stop_);;) {
      const Index segment =
          searches ? segments_.ending_after(tile_.begin + position, {next.segment, stop_segment_})
                   : next.segment + lane;
      int end = kBeyond, begin;
      if (segment < stop_segment_)
        end = within(std::min(segments_.offset(segment + 1), segments_.elements));
      if (searches) {
        begin = within(segments_.offset(segment));
      } else {
        end = std::max(next.begin, sub_.inclusive_scan(end, Larger{}));
        const int below = sub_.from_below(end, 1);
        begin = lane ? below : next.begin;
      }
      if (end <= own_stop) [[clang::always_inline]]
        visit(segment, begin, position = end);
      const int taken = sycl::popcount(sub_.ballot(end <= own_stop));
      if (searches) {
        if (taken) continue;
        return {sub_.from_lane(segment, width - 1), sub_.from_lane(begin, width - 1)};
      }
      if (taken) next = {next.segment + taken, sub_.from_lane(end, taken - 1)};
      if (taken < width) return next;
    }
  }

 private:
  static constexpr int kBeyond = kMax<std::int16_t>;

  SA_INLINE int within(Index position) const {
    return std::clamp<Index>(position, tile_.begin - 1, tile_.begin + kBeyond) - tile_.begin;
  }

  SA_INLINE void mark(int end) const {
    const u32 last = end - 1 - at_;
    if (end > at_) LocalAtomic<u32>(words_[last / kItems]).fetch_or(1u << last % kItems);
  }

  SA_INLINE u32 from_runs() {
    const u32 tails = segments_.tails[static_cast<u64>(tile_.begin + at_) / kItems + sub_.lane()];
    if (!sub_.ballot(tails)) return 0;
    const int upto = sub_.inclusive_scan<u32>(sycl::popcount(tails), Plus{});
    if (sub_.lane() == 0) bounds_[0] = first_.begin;
    int nth = upto - sycl::popcount(tails);
    for (u32 rest = tails; rest; rest &= rest - 1)
      bounds_[++nth] = at_ + sub_.lane() * kItems + sycl::ctz(rest) + 1;
    sub_.sync();
    const int count = sub_.from_lane(upto, sub_.width() - 1);
    next_ = {first_.segment + count, bounds_[count]};
    return tails;
  }

  // Lists and marks the ends of ordered offsets. False if empty segments make them too many.
  SA_INLINE bool list() {
    const int width = sub_.width(), left = stop_segment_ - first_.segment;
    int count = 0, upcoming = kBeyond;
    // Each lane takes `kRounds` ends. True if all lie within the stretch.
    const auto take = [&]<int kRounds>() __attribute__((always_inline)) {
      const int first = count + sub_.lane(), all = count + kRounds * width;
      u32 low_words[kRounds];
      load_ends(low_words, first_.segment + first, left - first);
#pragma unroll
      for (int round = 0; round < kRounds; ++round) {
        const int end = low_words[round] - static_cast<u32>(tile_.begin);
        if (end <= stop_) {
          mark(bounds_[first + round * width + 1] = end);
        } else {
          upcoming = std::min(upcoming, end);
        }
        count += sycl::popcount(sub_.ballot(end <= stop_));
      }
      return count == all;
    };
    // Very short segments are many, so then several loads are in flight.
    for (bool has_more = take.template operator()<1>(); has_more;) {
      if (count > width * kItems) return false;
      has_more = take.template operator()<kInFlight>();
    }
    sub_.sync();
    next_ = {first_.segment + count, bounds_[count]};
    next_end_ = sub_.from_lane(upcoming, count & (width - 1));
    return true;
  }

  // An end within the tile is known by its low bits.
  template <int kCount>
  SA_INLINE void load_ends(u32 (&ends)[kCount], Index segment, int left) const {
    const Indices offsets = segments_.offsets;
    const u32 beyond = tile_.begin + kBeyond;
    if (offsets.data) {
      const int step = offsets.bytes() / 4;
      const u32* words = static_cast<const u32*>(offsets.data) + (segment + 1) * step;
      load_padded(ends, sub_.width(), left, beyond, [&](int i) { return words[i * step]; });
    } else {
      load_padded(ends, sub_.width(), left, beyond,
                  [&](int i) { return u32(segment + 1 + i) * u32(segments_.length); });
    }
  }

  const SubGroup& sub_;
  const Segments& segments_;
  u32* const words_;
  std::int16_t* const bounds_;
  const Range tile_;
  const TileStart start_;
  const Index stop_segment_;
  const bool repairs_;
  Cursor first_;  // of the stretch
  Cursor next_;
  int next_end_;  // no segment from `next_` on ends before it
  int at_;        // of the stretch
  int stop_;
  bool is_listed_ = true;
};

}  // namespace sa
