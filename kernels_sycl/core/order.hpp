#pragma once

#include "core/types.hpp"

namespace sa {

// The order that a call asks for.
struct Order {
  DType dtype;
  bool descending = false;
  bool nan_first = false;  // otherwise NaN comes last, whatever the direction
};

// The bits of +inf.
constexpr u64 infinity_bits(DType dtype) {
  if (dtype.bytes == 8) return 0x7ff0'0000'0000'0000;
  if (dtype.bytes == 4) return 0x7f80'0000;
  return dtype.kind == Kind::kBfloat ? 0x7f80 : 0x7c00;
}

// The bits of NaN, of NaT, or else of 0.
constexpr u64 missing_bits(DType dtype) {
  if (dtype.is_float()) return infinity_bits(dtype) | infinity_bits(dtype) >> 1;
  return dtype.kind == Kind::kTime ? u64{1} << 63 : 0;
}

// The bits of the greatest or the least value that is not NaN.
constexpr u64 extreme_bits(DType dtype, bool greatest) {
  const u64 sign = u64{1} << (8 * dtype.bytes - 1);
  if (dtype.is_float()) return infinity_bits(dtype) | (greatest ? 0 : sign);
  if (dtype.kind == Kind::kBool) return greatest;
  if (dtype.kind == Kind::kUnsigned) return greatest ? sign | (sign - 1) : 0;
  return greatest ? sign - 1 : sign + (dtype.kind == Kind::kTime);
}

}  // namespace sa
