// Segments, cut by elements into tiles of one size. A segment belongs to the tile that holds its
// last element; an empty one goes with the element before it, or with the first tile.
#pragma once

#include "group/convert.hpp"
#include "group/offsets.hpp"
#include "reducer/reducer.hpp"
#include "runtime/launch.hpp"

namespace sa {

// A bit for each element, set on the last one of a run.
using TailBits = u16;
inline constexpr int kTailBits = 16;

// The first segment that belongs to a tile or a later one, and where it begins.
struct TileStart {
  Index segment = 0;
  Index begin = 0;
  Index unbroken = 0;  // of runs: the earlier tiles in which none ends
};

// What is written for each run, apart from its values: nothing, or its key and any of the rest.
struct Labels {
  const void* keys = nullptr;
  int key_bytes = 0;
  // For each tile, a slot for each word of its tail bits. If its runs are no more than that, they
  // hold the key after each, which saves a second read of nearly all keys.
  const void* noted_keys = nullptr;
  const Index* origins = nullptr;
  void* first_keys = nullptr;
  Index* counts = nullptr;
  Index* firsts = nullptr;
  Index* offsets = nullptr;

  SA_INLINE void write(Index run, Range range) const {
    if (first_keys) store_bits(first_keys, key_bytes, run, load_bits(keys, key_bytes, range.begin));
    if (counts) counts[run] = range.size();
    if (firsts) firsts[run] = origins[range.begin];
    if (offsets) offsets[run + 1] = range.end;
    if (offsets && run == 0) offsets[0] = 0;
  }

  // The same for `count` runs.
  template <class RangeOf>
  SA_INLINE void write_all(const SubGroup& sub, Index first_run, int count,
                           RangeOf range_of) const {
    if (!first_keys) return;
    if (!counts && !offsets)
      return copy_keys(sub, first_run, count, keys, [&](int nth) { return range_of(nth).begin; });
#pragma unroll 1
    for (int nth = sub.lane(); nth < count; nth += sub.width())
      write(first_run + nth, range_of(nth));
  }

  // The same for the `count` runs of a tile with `slots`, if their noted keys are all that it
  // takes.
  SA_INLINE bool copy_noted(const SubGroup& sub, Index tile, int slots, TileStart start,
                            Index count) const {
    if (!noted_keys || !first_keys || counts || offsets || count > slots) return false;
    if (count > 0 && sub.lane() == 0) write(start.segment, {start.begin, start.begin});
    copy_keys(sub, start.segment + 1, count - 1, noted_keys,
              [&](int nth) { return tile * slots + nth; });
    return true;
  }

  // With several loads in flight.
  template <class PositionOf>
  SA_INLINE void copy_keys(const SubGroup& sub, Index first_run, int count, const void* from,
                           PositionOf position_of) const {
    constexpr int kInFlight = kBytesInFlight / 32;
    with_width(key_bytes, [&]<class Bits>(Bits) {
#pragma unroll 1
      for (int nth = sub.lane(); nth < count; nth += kInFlight * sub.width()) {
        Bits loaded[kInFlight];
        load_padded(loaded, sub.width(), count - nth, 0,
                    [&](int i) { return static_cast<const Bits*>(from)[position_of(nth + i)]; });
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) {
          if (nth + i * sub.width() < count)
            static_cast<Bits*>(first_keys)[first_run + nth + i * sub.width()] = loaded[i];
        }
      }
    });
  }
};

// They come from offsets, from runs, or are all `length` long.
struct Segments {
  static constexpr Index kCrowd = 256;

  Index elements;
  int tile;
  Index tiles;
  Index count;              // 0 for runs
  Index length;             // 0 unless all have it
  Index longest;            // 0 unless the host knows a bound
  const TileStart* starts;  // tiles + 1 of them; null if all are equally long
  Indices offsets;
  const u32* disordered = nullptr;  // if not null, says whether the offsets need repair
  // If not null, says whether the segments are short, and so leave the tiles nothing to do.
  const u32* shortness = nullptr;
  const TailBits* tails = nullptr;
  Labels labels;
  Indices slots;  // if not null, the row of the results that each element's run goes to
  Index slot_count;
  u32 batch = 0;  // see Partition
  u32 batches = 0;

  void take_batches(const Partition& partition) {
    if ((batch = partition.batch)) batches = partition.count / batch;
  }

  SA_INLINE Range tile_range(Index nth) const { return block_of(nth, tile, elements); }
  SA_INLINE Index offset(Index nth) const { return offsets.data ? offsets[nth] : nth * length; }
  SA_INLINE bool need_repair() const { return disordered && *disordered; }
  SA_INLINE bool are_short() const { return shortness && *shortness; }

  SA_INLINE TileStart start(Index nth) const {
    if (starts) return starts[nth];
    const Index segment = nth == 0       ? 0
                          : nth == tiles ? count
                                         : static_cast<u64>(nth * tile) / length;
    return {segment, segment * length};
  }

  // The elements that lie in some segment.
  SA_INLINE Range inside() const {
    return starts ? Range{starts[0].begin, starts[tiles].begin} : Range{0, elements};
  }

  SA_INLINE Index row_of(Index segment) const {
    return batch ? u32(segment) % batch * batches + u32(segment) / batch : segment;
  }

  // The row of the results, or -1 for none.
  SA_INLINE Index destination(Index segment, Range range) const {
    if (!slots.data) return segment;
    const Index slot = slots[range.begin];
    return slot < slot_count ? slot : -1;
  }

  // A tile with this many segments passes over its empty ones. Other work-items write those, kCrowd
  // each.
  SA_INLINE bool would_crowd(Index segments) const { return segments > 4 * Index{tile}; }
  SA_INLINE bool is_crowded(Index segments) const {
    return would_crowd(segments) && !need_repair();
  }
  Index crowds() const { return would_crowd(count) ? ceil_div(count, kCrowd) : 0; }

  // Crowd `nth`, or nothing if it cannot lie in a crowded tile. Such a tile holds a whole block of
  // twice as many segments as it has elements, and all its others are in the blocks beside one.
  // A crowd may span several blocks.
  SA_INLINE Range crowd(Index nth) const {
    if (need_repair()) return {};
    const Range own = block_of(nth, kCrowd, count);
    const Index block = 2 * tile, shift = sycl::ctz(block);
    const Index stop = std::min(((own.end - 1) >> shift) + 2, count >> shift);
#pragma unroll 1
    for (Index b = std::max<Index>((own.begin >> shift) - 1, 0); b < stop; ++b) {
      if (offset((b + 1) * block) - offset(b * block + 1) <= tile) return own;
    }
    return {};
  }

  // Among `segments`, the first that ends after `position`.
  SA_INLINE Index ending_after(Index position, Range segments) const {
    return first_where(segments.begin, segments.end,
                       [&](Index s) { return offset(s + 1) > position; });
  }
};

// One work-item's walk through the segments of a tile, in order.
class SegmentCursor {
 public:
  SA_INLINE SegmentCursor(const Segments& segments, Index nth)
      : segments_(segments),
        segment_(segments.start(nth).segment - 1),
        stop_(segments.start(nth + 1).segment),
        range_{0, segments.start(nth).begin},
        tile_begin_(nth * segments.tile),
        word_(nth * (segments.tile / kTailBits) - 1),
        is_crowded_(segments.is_crowded(stop_ - segment_ - 1)) {}

  // Without a further segment, `range().end` is where the one still open begins.
  SA_INLINE bool advance() {
    ++segment_;
    if (is_crowded_) segment_ = segments_.ending_after(range_.end, {segment_, stop_});
    if (segment_ >= stop_) return false;
    range_.begin = range_.end;
    if (segments_.tails) {
      while (bits_ == 0) bits_ = segments_.tails[++word_];
      range_.end = word_ * kTailBits + sycl::ctz(bits_) + 1;
      bits_ &= bits_ - 1;
    } else {
      range_.end = std::clamp(segments_.offset(segment_ + 1), range_.begin, segments_.elements);
    }
    return true;
  }

  // The same, after `take(segment, range)` for those within the tile that have up to `few`
  // elements.
  template <class Take>
  SA_INLINE bool advance_past(Index few, Take take) {
    bool is_closed;
    while ((is_closed = advance()) && range_.size() <= few && range_.begin >= tile_begin_)
        [[clang::always_inline]]
      take(segment_, range_);
    return is_closed;
  }

  // If all are equally long: passes over those that are left, and gives their elements.
  SA_INLINE Range pass_equal() {
    const Range passed{range_.end, stop_ * segments_.length};
    segment_ = stop_ - 1, range_.end = passed.end;
    return passed;
  }

  SA_INLINE Index segment() const { return segment_; }
  SA_INLINE Range range() const { return range_; }

 private:
  const Segments& segments_;
  Index segment_;
  Index stop_;
  Range range_;
  Index tile_begin_;
  Index word_;
  u32 bits_ = 0;
  bool is_crowded_;
};

// Segments that know their tiles and nothing else.
Segments tiled(Index elements, int tile);

Segments equal_segments(Index elements, int tile, Index count);
// With `finds_shortness`, the tiles' starts are left out if the segments are short.
Segments segments_of(Launcher& launcher, const Partition& partition, int tile,
                     bool finds_shortness = false);

// It also fills `tails` and `noted_keys`, if they are not null.
Segments segments_from_runs(Launcher& launcher, Segments tiles, const RunsRequest& runs,
                            TailBits* tails, void* noted_keys);

// Sets the tail bits of some tiles.
void mark_tails(Launcher& launcher, const Segments& segments, Range tiles, const RunsRequest& runs,
                TailBits* tails);

struct Table;
const Table* list_tables(Launcher& launcher, const Segments& segments, const Reduction& reduction);

}  // namespace sa
