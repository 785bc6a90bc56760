// Few long rows and a large k, in two launches. A sample brackets each row's threshold. In the
// first launch each team counts its piece's keys in bins over that bracket, and sets those within
// it aside by their bins. In the second each team finds the threshold's bin from all pieces'
// counts, and the threshold among that bin's keys. A wrong bracket costs only time.
#pragma once

#include "group/select.hpp"
#include "ops/top_k/winners.hpp"

namespace sa::bracketed {

inline constexpr u32 kBins = 256, kBlock = 16;

// The bracket's ends have bins of their own, since any number of keys may tie with a sampled one.
template <class Image>
struct Bins {
  static constexpr u32 kBefore = 0, kLow = 1, kInner = 2, kHigh = kBins - 2, kAfter = kBins - 1;

  Bins() = default;
  SA_INLINE explicit Bins(Bracket<Image> ends) : ends(ends), shift(ends.shift_for(kDigitBits)) {
    shift += ends.bin_of(ends.high, shift) >= kHigh - kInner;
  }

  SA_INLINE u32 of(Image image) const {
    if (image <= ends.low) return image < ends.low ? kBefore : kLow;
    if (image >= ends.high) return image > ends.high ? kAfter : kHigh;
    return kInner + ends.bin_of(image, shift);
  }

  // Of a bin that has keys.
  SA_INLINE Bracket<Image> images(u32 bin, Image last) const {
    if (bin == kBefore) return {0, ends.low - 1};
    if (bin == kAfter) return {ends.high + 1, last};
    if (bin == kLow) return {ends.low, ends.low};
    if (bin == kHigh) return {ends.high, ends.high};
    Bracket<Image> own = ends;
    own.narrow_to(bin - kInner, shift);
    return {std::max<Image>(own.low, ends.low + 1), std::min<Image>(own.high, ends.high - 1)};
  }

  Bracket<Image> ends;
  int shift;
};

// A piece's keys, and those of them that are set aside.
struct alignas(8) Counted {
  u32 keys;
  u32 aside;

  SA_INLINE Counted operator+(Counted other) const {
    return {keys + other.keys, aside + other.aside};
  }
};

template <class Image>
struct Census {
  u32 before_blocks[kBins / kBlock];
  Counted before[kBins + 1];
  Bins<Image> bins;
};

// The ranks in the sample that bracket the threshold, counted from 1. Where the sample has no such
// rank, that end is guessed, and the keys beyond it are set aside too.
struct Sample {
  Sample(Index length, Index k, int size, Index most_draws)
      : size(size), draws(std::clamp<Index>(length / (2 * k), 1, most_draws)) {
    constexpr double kDeviations = 4.5, kSkew = 5;
    const double share = static_cast<double>(k) / length;
    const double chance = 1 - __builtin_pow(1 - share, draws), mean = size * chance;
    const double margin = kDeviations * __builtin_sqrt(mean * (1 - chance));
    low = __builtin_floor(mean - margin - kSkew * chance);
    high = __builtin_ceil(mean + margin + kSkew * (1 - chance)) + 1;
  }

  SA_INLINE bool lacks_low() const { return low < 1; }
  SA_INLINE bool lacks_high() const { return high > size; }

  // Of a row, on average.
  double share_set_aside() const {
    const auto share_after = [&](double rank) {
      return __builtin_pow(1 - std::clamp(rank / size, 0.0, 1.0), 1.0 / draws);
    };
    return share_after(low) - share_after(high);
  }

  int size;   // in contestants
  u32 draws;  // each contestant is the best of so many keys
  int low;
  int high;
};

template <class Bits>
struct Bracketing {
  using Image = ImageOf<Bits>;

  TopKJob<Bits> job;
  Sample sample;
  u32 pieces;  // of a row
  u32 spacing;
  u32 room;  // of a piece, which has it twice: for its keys as they come, and by their bins
  Census<Image>* censuses = nullptr;
  Bits* asides = nullptr;

  SA_INLINE Range piece(u32 row, u32 nth) const {
    const Index length = job.request.rows.length;
    return block_of(nth, spacing, {row * length, (row + 1) * length});
  }
  SA_INLINE Bits* room_of(u32 team) const { return asides + Index{team} * 2 * room; }
};

}  // namespace sa::bracketed
