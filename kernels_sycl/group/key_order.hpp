// The one order of all primitives, as a map from a key's bits to an unsigned image: a smaller image
// comes first, and equal keys have equal images. It needs no floating-point unit.
#pragma once

#include "core/order.hpp"

namespace sa {

template <class Bits>
using ImageOf = std::conditional_t<sizeof(Bits) == 8, u64, u32>;

// Whether the key with image `a` at position `at_a` precedes the other: position breaks a tie.
template <class Image>
SA_INLINE bool comes_first(Image a, u32 at_a, Image b, u32 at_b) {
  if constexpr (sizeof(Image) == 4) return (u64{a} << 32 | at_a) < (u64{b} << 32 | at_b);
  return (a < b) | ((a == b) & (at_a < at_b));
}

// Tells the keys that come no later than some image, in half the steps that their images take. With
// the negative floats turned round, those keys are one arc of the circle of bit patterns.
template <class Bits>
struct Sieve {
  using Word = ImageOf<Bits>;
  static constexpr int kSpare = 8 * (sizeof(Word) - sizeof(Bits));  // below a key in its word

  Word turned;  // the bits that a set sign flips
  Word start;
  Word length;
  bool is_open;  // otherwise no key passes, whatever `passes` says

  // These take one key as a Word, or a Batch of them.
  template <class Words>
  SA_INLINE Words place_of(Words keys) const {
    return turn(keys << kSpare);
  }
  SA_INLINE auto passes(auto keys) const { return place_of(keys) - start <= length; }
  SA_INLINE Word key_at(Word place) const { return turn(place) >> kSpare; }

 private:
  template <class Words>
  SA_INLINE Words turn(Words words) const {
    return words ^ (-(words >> (8 * sizeof(Word) - 1)) & turned);
  }
};

// An image has as many bits as its key, which may be fewer than Image has.
template <class Image>
class KeyOrder {
 public:
  explicit KeyOrder(const Order& order) {
    const Image sign = Image{1} << (8 * order.dtype.bytes - 1);
    const Image ones = sign | (sign - 1);
    const Image direction = order.descending ? ones : 0;
    flip_ = order.dtype.kind == Kind::kSigned ? direction ^ sign : direction;
    if (order.dtype.is_float()) {
      plain_ = false;
      sign_ = sign;
      negative_above_ = sign;  // which leaves -0.0 with 0.0
      negative_flip_ = direction ^ ones;
      magnitude_ = sign - 1;
      infinity_ = infinity_bits(order.dtype);
      beyond_infinity_ = order.nan_first ? 0 : ones;
    } else if (order.dtype.kind == Kind::kBool) {
      // Any byte but zero is True, as any payload is NaN.
      plain_ = false;
      magnitude_ = ones;
      beyond_infinity_ = direction ^ 1;
    } else if (order.dtype.kind == Kind::kTime) {
      // NaT lies at one end, and a step round the circle takes it to the other.
      plain_ = false;
      flip_ ^= sign;
      rotation_ = order.descending ? Image{order.nan_first} : -Image{!order.nan_first};
    }
  }

  // Takes one key, or a Batch of them.
  template <class Keys>
  SA_INLINE auto operator()(Keys keys) const {
    using Images = std::conditional_t<std::is_integral_v<Keys>, Image, Keys>;
    const Images bits = keys;
    Images images = bits > negative_above_ ? bits ^ negative_flip_ : (bits | sign_) ^ flip_;
    if constexpr (sizeof(Image) == 8) images += rotation_;
    return (bits & magnitude_) > infinity_ ? Images(beyond_infinity_) : images;
  }

  // The key that has this image. Where several have it, as the zeros do, that is `*stored`.
  template <class Bits>
  SA_INLINE Bits key_of(Image image, const Bits* stored) const {
    const Image bits = (image - rotation_) ^ flip_;
    if (!magnitude_) return bits;
    if (!sign_ || bits == sign_ || image == beyond_infinity_) return *stored;
    return bits & sign_ ? bits ^ sign_ : ~bits;
  }

  // The same for lanes, with one key for each image: 0.0, the NaN that NumPy makes, and True as 1.
  template <class Bits, class Images>
  SA_INLINE Images usual_keys(Images images) const {
    const Images bits = (images - rotation_) ^ flip_;
    if (!sign_) return bits;
    const Images numbers = bits >= sign_ ? bits ^ sign_ : bits ^ Image{kMax<Bits>};
    return images == beyond_infinity_ ? Images(infinity_ | infinity_ >> 1) : numbers;
  }

  // For the keys whose image is at most `limit`.
  template <class Bits>
  SA_INLINE Sieve<Bits> up_to(Image limit) const {
    constexpr Image kOnes = kMax<Bits>;
    const bool descending = flip_ & 1;
    Image first = 0, last = std::min(limit, kOnes);
    bool is_open = true;
    if (sign_ && last < kOnes) {
      // The NaNs lie on the arc from the worst number round to the best, and the zeros side by
      // side.
      const Image best = sign_ - 1 - infinity_, worst = sign_ + infinity_;
      const bool nan_first = beyond_infinity_ == 0;
      if (last == sign_ - 1) last = descending ? sign_ : sign_ - 2;
      is_open = nan_first || last >= best;
      first = nan_first ? worst + 1 : best;
      last = std::clamp(last, best - 1, worst);
    } else if (!sign_ && magnitude_) {  // bool
      is_open = last >= (beyond_infinity_ & flip_);
      if (!descending && last > 0) last = kOnes;
    }
    constexpr int kSpare = Sieve<Bits>::kSpare;
    const Image start = ((descending ? last : first) - rotation_) ^ flip_ ^ sign_;
    return {sign_ ? kMax<Image> >> 1 : 0, start << kSpare,
            (last - first) << kSpare | ((Image{1} << kSpare) - 1), is_open};
  }

  template <class Bits>
  SA_INLINE Sieve<Bits> below(Image limit) const {
    Sieve<Bits> sieve = up_to<Bits>(std::min<Image>(limit, kMax<Bits>) - 1);
    sieve.is_open &= limit > 0;
    return sieve;
  }

  // Calls `body` with the cheapest function that gives the same images. For the hottest loops.
  template <class Body>
  SA_INLINE void specialised(Body body) const {
    if (plain_) {
      [[clang::always_inline]] body([flip = flip_](auto keys) { return keys ^ flip; });
    } else {
      [[clang::always_inline]] body(*this);
    }
  }

 private:
  Image flip_;
  Image sign_ = 0;
  Image negative_above_ = kMax<Image>;
  Image negative_flip_ = 0;
  Image magnitude_ = 0;
  Image infinity_ = 0;
  Image beyond_infinity_ = 0;
  Image rotation_ = 0;
  bool plain_ = true;
};

}  // namespace sa
