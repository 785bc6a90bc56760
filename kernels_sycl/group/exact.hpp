// A number of any dtype, without loss. It lets dtypes be compared by value, and needs no
// floating-point unit.
#pragma once

#include "core/order.hpp"

namespace sa {

// Where a number lies beside the value of another dtype that stands for it.
enum class Side : u8 { kEqual, kBelow, kAbove, kNan };

struct Nearest {
  u64 bits;
  Side side;
};

constexpr int fraction_bits(DType dtype) {
  return dtype.bytes == 8 ? 52 : dtype.bytes == 4 ? 23 : dtype.kind == Kind::kBfloat ? 7 : 10;
}

constexpr int exponent_bias(DType dtype) {
  return infinity_bits(dtype) >> fraction_bits(dtype) >> 1;
}

struct Exact {
  static constexpr int kInfinite = 1 << 20, kNan = kInfinite + 1;  // exponents

  u64 digits;    // the top bit is set, unless the number is zero
  int exponent;  // of that bit
  bool is_negative;

  // `magnitude` times 2 to the `scale`.
  static SA_INLINE Exact scaled(u64 magnitude, int scale, bool is_negative) {
    const int spare = __builtin_clzll(magnitude | 1);
    return {magnitude << spare, magnitude ? scale + 63 - spare : -kInfinite, is_negative};
  }

  static SA_INLINE Exact of(u64 bits, DType dtype) {
    const u64 sign = u64{1} << (8 * dtype.bytes - 1), magnitude = bits & (sign - 1);
    if (!dtype.is_float()) {
      const bool is_negative = dtype.kind == Kind::kSigned && bits >= sign;
      const u64 plain = dtype.kind == Kind::kBool ? bits != 0 : bits;
      return scaled(is_negative ? sign - magnitude : plain, 0, is_negative);
    }
    if (magnitude >= infinity_bits(dtype))
      return {u64{1} << 63, magnitude > infinity_bits(dtype) ? kNan : kInfinite, bits >= sign};
    const int fraction = fraction_bits(dtype), steps = std::max<int>(magnitude >> fraction, 1) - 1;
    return scaled(magnitude - (u64(steps) << fraction), steps + 1 - exponent_bias(dtype) - fraction,
                  bits >= sign);
  }

  // To as many digits as that float has, with ties to even.
  SA_INLINE Exact rounded_as(DType dtype) const {
    const u64 unit = u64{1} << (63 - fraction_bits(dtype));
    const u64 kept = (digits + (unit / 2 - 1) + ((digits & unit) != 0)) & -unit;
    return digits && !kept ? Exact{u64{1} << 63, exponent + 1, is_negative}
                           : Exact{kept, exponent, is_negative};
  }

  // The nearest value of `dtype` towards zero.
  SA_INLINE Nearest truncated(DType dtype) const {
    const u64 sign = u64{1} << (8 * dtype.bytes - 1);
    const Side outside = is_negative ? Side::kBelow : Side::kAbove;
    const auto dropping = [&](int count) -> Nearest {
      const u64 kept = count < 64 ? digits >> count : 0;
      return {kept, (count < 64 ? kept << count : 0) == digits ? Side::kEqual : outside};
    };
    if (!dtype.is_float()) {
      if (exponent == kNan) return {0, Side::kNan};
      const u64 limit = extreme_bits(dtype, !is_negative);
      Nearest near = dropping(std::max(63 - exponent, 0));
      if (exponent > 63 || near.bits > limit) near = {limit, outside};
      return {is_negative ? -near.bits & (sign | (sign - 1)) : near.bits, near.side};
    }
    const int fraction = fraction_bits(dtype), biased = exponent + exponent_bias(dtype);
    Nearest near = dropping(63 - fraction + std::max(1 - biased, 0));
    near.bits += u64(std::max(biased, 1) - 1) << fraction;
    if (exponent > exponent_bias(dtype)) near = {infinity_bits(dtype) - 1, outside};
    if (exponent >= kInfinite) near = {infinity_bits(dtype) + (exponent == kNan), Side::kEqual};
    return {near.bits | (is_negative ? sign : 0), near.side};
  }
};

}  // namespace sa
