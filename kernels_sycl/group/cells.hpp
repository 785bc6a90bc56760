// An array of floats that are computed with as `Real`: its own dtype, or float for 16 bits.
#pragma once

#include "group/lanes.hpp"

namespace sa {

template <class Real>
struct Cells {
  const void* data;
  DType dtype;

  SA_INLINE bool is_native() const { return sizeof(Real) == 8 || dtype.bytes == sizeof(Real); }
  SA_INLINE Real* natives() const { return static_cast<Real*>(const_cast<void*>(data)); }
  SA_INLINE const std::byte* address(Index at) const {
    return static_cast<const std::byte*>(data) + at * dtype.bytes;
  }

  template <int N = 1>
  SA_INLINE Lanes<Real, N> load(Index at) const {
    if constexpr (sizeof(Real) == 4) {
      if (!is_native())
        return widen_lanes(load_lanes<u32, N>(static_cast<const u16*>(data) + at), dtype.kind);
    }
    return load_lanes<Real, N>(natives() + at);
  }

  template <class Reals>
  SA_INLINE void store(Index at, Reals values) const {
    if constexpr (sizeof(Real) == 4) {
      if (!is_native()) {
        u16* halves = static_cast<u16*>(const_cast<void*>(data)) + at;
        return dtype.kind == Kind::kBfloat
                   ? store_lanes(halves,
                                 map_lanes(values, [](float x) { return float_to_bfloat(x); }))
                   : store_lanes(halves,
                                 map_lanes(values, [](float x) { return float_to_half(x); }));
      }
    }
    store_lanes(natives() + at, values);
  }
};

// Calls `body` with a number of the type that those floats are computed with.
template <class Body>
void with_real(DType dtype, Body body) {
  dtype.bytes == 8 ? body(double{}) : body(float{});
}

}  // namespace sa
