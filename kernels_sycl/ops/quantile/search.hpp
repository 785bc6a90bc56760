// Selection by histograms: each read of the keys narrows the range of images that holds the key of
// the wanted rank. The same read notes the least key above the range, which may be its neighbour.
#pragma once

#include "group/batch.hpp"
#include "group/key_order.hpp"
#include "group/select.hpp"
#include "ops/quantile/position.hpp"

namespace sa {

inline constexpr int kBinBits = 11, kMostBins = 1 << kBinBits;
using Bins = Histogram<u32, kMostBins / kDigits>;

// What one read saw.
struct Seen {
  Bracket<u64> within;
  u64 above = kMax<u64>;
  u64 nans = 0;

  SA_INLINE Seen operator+(Seen other) const {
    return {within + other.within, std::min(above, other.above), nans + other.nans};
  }
};

struct Wanted {
  Share share;
  bool has_nan;
  bool skipna;
};

// Takes the place of the key order for images in local memory, which wide loads cannot read.
struct Held {
  SA_INLINE auto operator()(auto images) const { return images; }
};

struct Search {
  Bracket<u64> range;
  u64 within;  // the keys in it
  u64 above = kMax<u64>;
  Position position{};  // among those within
  Neighbours found = Neighbours::none();
  bool is_fresh = true;
  bool is_done = false;

  // Calls `visit(image)` for those of the keys that lie within the range. They are in global memory
  // unless they are `Held`.
  template <class Image, class Group, class Key, class ImageOfKey, class Visit>
  SA_INLINE Seen read(const Group& group, const Key* keys, u32 count, ImageOfKey image_of,
                      Visit visit) const {
    constexpr int kLanes = std::is_same_v<Group, Solo> ? kBatch : 1;
    const Image first = range.low, last = range.high;
    Image least = kMax<Image>, greatest = 0, nearest = kMax<Image>;
    u32 at_the_top = 0, done = 0;
    const auto take = [&](Image image) __attribute__((always_inline)) {
      least = std::min(least, image);
      greatest = std::max(greatest, image);
      at_the_top += image == last;
      visit(image);
    };
    if constexpr (kLanes > 1) {
      Batch<Image> beyond = kMax<Image>;
      for (; done + kLanes <= count; done += kLanes) {
        const Batch<Image> images = image_of(load_batch<Image>(keys + done));
        beyond = images > last ? smaller(beyond, images) : beyond;
        const u32 lanes = any_bits(lane_bits(images - first <= last - first, 0));
        if (lanes == (1 << kLanes) - 1) {
#pragma unroll
          for (int i = 0; i < kLanes; ++i) take(images[i]);
        } else {
          for (u32 rest = lanes; rest; rest &= rest - 1) take(images[sycl::ctz(rest)]);
        }
      }
      nearest = least_of(beyond);
    }
    const auto look = [&](Key key, u32) {
      const Image image = image_of(Image{key});
      if (image > last) {
        nearest = std::min(nearest, image);
      } else if (image >= first) {
        take(image);
      }
    };
    if constexpr (std::is_same_v<ImageOfKey, Held>) {
#pragma unroll 1
      for (u32 i = done + group.rank(); i < count; i += group.size()) look(keys[i], i);
    } else {
      for_each_element(group, keys + done, count - done, look);
    }
    return group.reduce(Seen{{least, greatest}, nearest, at_the_top}, {}, Plus{});
  }

  // The first read has the whole range, whose top is NaN's image.
  SA_INLINE void note(const Seen& seen, const Wanted& wanted) {
    above = std::min(above, seen.above);
    if (std::exchange(is_fresh, false)) {
      const u64 nans = wanted.has_nan ? seen.nans : 0;
      if ((is_done = nans == within || (nans && !wanted.skipna))) return;
      position = wanted.share.among(within - nans);
    }
    if (!seen.within.is_open()) end_at(seen.within.low, seen.within.low);
  }

  // `next` is the key of the next rank, if that lies within the range.
  SA_INLINE void end_at(u64 image, u64 next) {
    const u64 upper = !position.fraction ? image : position.rank + 1 < within ? next : above;
    found = {image, upper, position.fraction};
    is_done = true;
  }

  template <class Group, class Count>
  SA_INLINE void narrow(const Group& group, Reached& shared, const Seen& seen, const Count* bins,
                        int bin_bits) {
    const auto find = [&](u64 rank) __attribute__((always_inline)) {
      return bin_of_rank(group, shared, bins, 1 << bin_bits, rank + 1);
    };
    const Reached bin = find(position.rank);
    const int shift = range.shift_for(bin_bits);
    if (shift == 0) return end_at(range.low + bin.index, range.low + find(position.rank + 1).index);
    range.high = seen.within.high;
    range.narrow_to(bin.index, shift);
    range.low = std::max(range.low, seen.within.low);
    within = bins[bin.index];
    position.rank = bin.rest - 1;
  }

  // All keys within the range are `held`. The wanted one is the greatest with no more than its rank
  // below it.
  template <class Group, class Image>
  SA_INLINE void count_ranks(const Group& group, const Image* held, u32 count) {
    constexpr int kLanes = std::is_same_v<Group, Solo> ? kBatch : 1;
    using Images = Lanes<Image, kLanes>;
    const Image rank = position.rank;
    Images own = 0, next = 0;
    for (u32 first = group.rank() * kLanes; first < count; first += group.size() * kLanes) {
      const Images mine = count_lanes<Image, kLanes>() + first < count
                              ? load_lanes<Image, kLanes>(held + first)
                              : Images(0);
      const Images below =
          convert_lanes<Image>(count_before(count, [&](u32 other) { return held[other] < mine; }));
      own = below <= rank ? larger(own, mine) : own;
      next = below <= rank + 1 ? larger(next, mine) : next;
    }
    end_at(group.reduce(greatest_of(own), Image{0}, Larger{}),
           group.reduce(greatest_of(next), Image{0}, Larger{}));
  }
};

}  // namespace sa
