// What one CPU work-item sorts in its cache. It makes passes over at most three digits of the keys'
// range, and leaves what little disorder remains to insertion.
#pragma once

#include "group/batch.hpp"
#include "ops/sort/tuning.hpp"

namespace sa {

inline constexpr int kMostDigitBits = 11, kCountedDigits = 3;

template <class Image>
struct Bare {
  Image image;
};

template <class Image>
struct Placed {
  Image image;
  u32 origin;
};

// A stable sort of elements whose images lie in [low, high].
template <class Element>
class CachedSort {
  using Image = decltype(Element::image);

 public:
  SA_INLINE CachedSort(Element* elements, Element* spare, u32 length, u32* counts)
      : elements_(elements), spare_(spare), length_(length), counts_(counts) {}

  // It gives the buffer that ends up holding them.
  SA_INLINE Element* sorted(Image low, Image high) {
    const int bits = 8 * sizeof(Image) - sycl::clz(high - low),
              length_bits = 32 - sycl::clz(length_);
    const int widest = std::clamp(length_bits - 1, 5, kMostDigitBits);
    if (bits == 0 || (length_ <= kInsertionRow && insert(kMax<Index>))) return elements_;
    const int digits = ceil_div(bits, widest), width = ceil_div(bits, digits);
    // The first round takes the top digits. If that fails, others take all, from the lowest.
    int shift = std::max(digits - kCountedDigits, 0) * width;
    for (bool is_first = true;; is_first = false) {
      const int used = std::min(ceil_div(bits - shift, width), kCountedDigits);
      count(low, shift, width, used);
      const bool is_spread = is_first && used == kCountedDigits &&
                             length_bits + 4 <= bits - shift - width && is_flat(width);
#pragma unroll 1
      for (int digit = is_spread; digit < used; ++digit)
        scatter(low, shift + digit * width, width, counts_ + (digit << width));
      if (is_first && (shift > 0 || is_spread)) {
        if (insert(kMovesPerKey * Index{length_})) return elements_;
        shift = 0;
      } else if ((shift += used * width) >= bits) {
        return elements_;
      }
    }
  }

 private:
  SA_INLINE void count(Image low, int shift, int width, int used) {
    const u32 mask = (1u << width) - 1;
    u32 *first = counts_, *second = first + mask + 1, *third = second + mask + 1;
    for (int i = 0; i < kCountedDigits << width; i += kBatch)
      store_lanes(counts_ + i, Batch<u32>(0));
    const auto add = [&](auto also) __attribute__((always_inline)) {
#pragma unroll 2
      for (u32 i = 0; i < length_; ++i) {
        const Image digits = (elements_[i].image - low) >> shift;
        ++first[digits & mask];
        also(digits >> width);
      }
    };
    if (used == 1) return add([](Image) {});
    if (used == 2) return add([&](Image digits) { ++second[digits & mask]; });
    add([&](Image digits) { ++second[digits & mask], ++third[digits >> width & mask]; });
  }

  // Whether the top digit spreads the keys so evenly that two digits tell nearly all apart.
  SA_INLINE bool is_flat(int width) const {
    u32 most = 0;
    for (u32 i = 2u << width; i < 3u << width; ++i) most = std::max(most, counts_[i]);
    return most <= (8 * length_ >> width) + 4;
  }

  SA_INLINE void scatter(Image low, int shift, int width, u32* next) {
    const u32 mask = (1u << width) - 1;
    const auto digit = [=](Image image) -> u32 { return (image - low) >> shift & mask; };
    if (next[digit(elements_[0].image)] == length_) return;
    for (u32 d = 0, start = 0; d <= mask; ++d) start += std::exchange(next[d], start);
    const Element* from = elements_;
    Element* to = spare_;
    in_batches(
        length_, [=](int i) { return from[i]; },
        [=](int, Element element) { to[next[digit(element.image)]++] = element; });
    std::swap(elements_, spare_);
  }

  // False if it stopped for want of moves. Equal images keep their order either way.
  SA_INLINE bool insert(Index moves) {
    for (u32 i = 1; i < length_; ++i) {
      const Element element = elements_[i];
      if (element.image >= elements_[i - 1].image) continue;
      u32 place = i;
      for (; place > 0 && element.image < elements_[place - 1].image; --place)
        elements_[place] = elements_[place - 1];
      elements_[place] = element;
      if ((moves -= i - place) < 0) return false;
    }
    return true;
  }

  Element* elements_;
  Element* spare_;
  const u32 length_;
  u32* const counts_;
};

}  // namespace sa
