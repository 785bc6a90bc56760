// The vocabulary that the binding, the launchers and the kernels share. It needs no SYCL.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#define SA_INLINE inline __attribute__((always_inline))

namespace sa {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using Index = std::int64_t;

template <class T>
inline constexpr T kMax = std::numeric_limits<T>::max();
template <class T>
inline constexpr T kMin = std::numeric_limits<T>::lowest();

// A time is a signed count whose lowest value, NaT, is its NaN. Kernels only move the last three.
enum class Kind : u8 {
  kBool,
  kSigned,
  kUnsigned,
  kFloat,
  kBfloat,
  kTime,
  kComplex,
  kOpaque,
  kObject
};

struct DType {
  Kind kind = Kind::kSigned;
  u8 bytes = 8;

  constexpr bool operator==(const DType&) const = default;
  constexpr bool is_float() const { return kind == Kind::kFloat || kind == Kind::kBfloat; }
  constexpr bool is_integer() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }
  constexpr bool has_nan() const { return is_float() || kind == Kind::kTime; }
};

// Positions begin <= i < end.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
};

template <class T>
constexpr T ceil_div(T count, std::type_identity_t<T> size) {
  return (count + size - 1) / size;
}

// Block `index` of `size` positions, out of `count`.
constexpr Range block_of(Index index, Index size, Index count) {
  return {std::min(index * size, count), std::min((index + 1) * size, count)};
}

// Block `index` of `size` positions, out of `whole`; empty if `whole` ends before it.
constexpr Range block_of(Index index, Index size, Range whole) {
  const Index begin = std::min(whole.begin + index * size, whole.end);
  return {begin, std::min(begin + size, whole.end)};
}

// The first i in [begin, end) for which `reached(i)` holds, or `end`. It must hold from there on.
template <class I, class Predicate>
SA_INLINE I first_where(I begin, std::type_identity_t<I> end, Predicate reached) {
  while (begin < end) {
    const I middle = begin + (end - begin) / 2;
    if (reached(middle)) {
      end = middle;
    } else {
      begin = middle + 1;
    }
  }
  return begin;
}

// Calls `body` with a zero of the unsigned type that is `bytes` wide.
template <class Body>
SA_INLINE decltype(auto) with_width(int bytes, Body body) {
  // A call that is left in a kernel sends all that `body` captures to memory.
  [[clang::always_inline]] return bytes == 4 ? body(u32{})
  : bytes == 8                               ? body(u64{})
  : bytes == 2                               ? body(u16{})
                                             : body(u8{});
}

class Launcher;

}  // namespace sa
