#pragma once

#include "group/key_order.hpp"
#include "group/select.hpp"

namespace sa {

// Position breaks ties, so no two candidates are equal, and the k-th is an exact threshold.
template <class Image>
struct alignas(2 * sizeof(Image)) Candidate {
  u32 position;
  Image image;

  SA_INLINE bool operator<(const Candidate& other) const {
    return comes_first(image, position, other.image, other.position);
  }

  SA_INLINE u32 place_among(const Candidate* others, u32 count) const {
    return count_before(count, [&](u32 other) { return others[other] < *this; });
  }

  static constexpr Candidate last() { return {kMax<u32>, kMax<Image>}; }
};

}  // namespace sa
