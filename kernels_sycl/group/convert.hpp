// Reading and writing numbers whose dtype is known only at run time. A kernel needs fp64 only if
// its own type is double, and never needs fp16.
#pragma once

#include "core/types.hpp"

namespace sa {

SA_INLINE float half_to_float(u16 half) {
#ifdef __NVPTX__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
  return value;
#elif defined(__AMDGCN__)
  return __builtin_bit_cast(_Float16, half);
#else
  const u32 sign = u32{half & 0x8000u} << 16;
  const u32 magnitude = half & 0x7fffu;
  u32 bits = (magnitude << 13) + (magnitude >= 0x7c00 ? 224u << 23 : 112u << 23);
  if (magnitude < 0x400) bits = __builtin_bit_cast(u32, static_cast<float>(magnitude) * 0x1p-24f);
  return __builtin_bit_cast(float, sign | bits);
#endif
}

// The float nearest to the double with these bits, except that only zero becomes zero.
SA_INLINE float double_bits_to_float(u64 bits) {
  const u32 sign = bits >> 32 & 0x8000'0000;
  const u64 magnitude = bits << 1 >> 1;
  const int exponent = static_cast<int>(magnitude >> 52) - (1023 - 127);
  if (magnitude > u64{0x7ff} << 52) return __builtin_bit_cast(float, 0x7fc0'0000);
  if (exponent >= 255) return __builtin_bit_cast(float, sign | 0x7f80'0000);
  const int dropped = std::min(29 + std::max(1 - exponent, 0), 60);
  const u64 digits = magnitude << 12 >> 12 | u64{1} << 52;
  const u32 rounded = (digits + (u64{1} << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  const u32 narrow = (std::max(exponent - 1, 0) << 23) + rounded;
  return __builtin_bit_cast(float, sign | std::max<u32>(narrow, magnitude != 0));
}

// Rounds to nearest, ties to even.
SA_INLINE u16 float_to_half(float value) {
  const u32 bits = __builtin_bit_cast(u32, value);
  const u32 sign = bits >> 16 & 0x8000;
  const u32 magnitude = bits & 0x7fff'ffff;
  if (magnitude > 0x7f80'0000) return sign | 0x7e00;
  if (magnitude >= 143u << 23) return sign | 0x7c00;
  if (magnitude < 113u << 23) {
    // The last bit of 0.5f is worth the smallest float16, so this sum does the rounding.
    return sign | (__builtin_bit_cast(u32, __builtin_bit_cast(float, magnitude) + 0.5f) & 0x7ff);
  }
  return sign | (magnitude - (112u << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
}

SA_INLINE u16 float_to_bfloat(float value) {
  const u32 bits = __builtin_bit_cast(u32, value);
  return value != value ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// Rounds to odd, so that rounding the result again to 16 bits gives what rounding once would.
SA_INLINE float narrow_for_half(double value) {
  const float nearest = static_cast<float>(value);
  if (nearest == value || value != value) return nearest;
  const u32 too_far = value < 0 ? nearest < value : nearest > value;
  return __builtin_bit_cast(float, (__builtin_bit_cast(u32, nearest) - too_far) | 1);
}

SA_INLINE u64 load_bits(const void* data, int bytes, Index i) {
  return with_width(bytes,
                    [&]<class Bits>(Bits) -> u64 { return static_cast<const Bits*>(data)[i]; });
}

SA_INLINE void store_bits(void* data, int bytes, Index i, u64 bits) {
  with_width(bytes, [&]<class Bits>(Bits) { static_cast<Bits*>(data)[i] = bits; });
}

// A real number for each row: from an array of any real dtype, or else the same for all.
struct RealPerRow {
  u64 bits = 0;
  const void* data = nullptr;
  DType dtype{Kind::kFloat, 8};

  // An integer type reads only integers.
  template <class Real>
  SA_INLINE Real at(Index row) const {
    const u64 word = data ? load_bits(data, dtype.bytes, row) : bits;
    const int spare = 64 - 8 * dtype.bytes;
    if (dtype.kind == Kind::kSigned) return static_cast<Index>(word << spare) >> spare;
    if (dtype.kind == Kind::kBool) return word != 0;
    if constexpr (std::is_integral_v<Real>) {
      return word;
    } else {
      if (dtype.kind == Kind::kUnsigned) return word;
      if (dtype.kind == Kind::kBfloat) return __builtin_bit_cast(float, u32(word) << 16);
      if (dtype.bytes == 2) return half_to_float(word);
      if (dtype.bytes == 4) return __builtin_bit_cast(float, static_cast<u32>(word));
      if constexpr (sizeof(Real) == 8) return __builtin_bit_cast(Real, word);
      return double_bits_to_float(word);
    }
  }
};

// The bits of `value` as NumPy's astype would cast it. An integer Number gives only integers and
// bool, and float does not give float64.
template <class Number>
SA_INLINE u64 bits_as(DType dtype, Number value) {
  if constexpr (std::is_integral_v<Number>) {
    return dtype.kind == Kind::kBool ? value != 0 : value;
  } else {
    if (dtype.kind == Kind::kBool) return value != 0;
    if (!dtype.is_float()) return value < 0 ? static_cast<Index>(value) : static_cast<u64>(value);
    if (dtype.bytes == 4) return __builtin_bit_cast(u32, static_cast<float>(value));
    float narrow = value;
    if constexpr (sizeof(Number) == 8) {
      if (dtype.bytes == 8) return __builtin_bit_cast(u64, value);
      narrow = narrow_for_half(value);
    }
    return dtype.kind == Kind::kBfloat ? float_to_bfloat(narrow) : float_to_half(narrow);
  }
}

}  // namespace sa
