// Guesses a key's place among equal steps. A later key never gets a lower guess, however the floats
// round, so an exact answer can be built on it.
#pragma once

#include "group/convert.hpp"
#include "group/key_order.hpp"

namespace sa {

template <class Bits>
class Ruler {
 public:
  using Image = ImageOf<Bits>;

  // With `steps` from one image to a later one.
  SA_INLINE Ruler(const KeyOrder<Image>& order, Order asked, Image first, Image last, float steps)
      : kind_(asked.dtype.kind), first_(first), origin_(0), scale_(1) {
    origin_ = of_image(order, first);
    scale_ = steps / of_image(order, last);
    const bool is_turned = asked.descending && asked.dtype.is_float();
    const float length = is_turned ? -scale_ : scale_;
    if (!(length >= 0x1p-126f && length <= kMax<float>)) origin_ = 0, scale_ = is_turned ? -1 : 1;
  }

  SA_INLINE bool reads_floats() const {
    return sizeof(Bits) > 1 && (kind_ == Kind::kFloat || kind_ == Kind::kBfloat);
  }

  // The guess for a NaN means nothing. The fma keeps later steps from being fused with this one.
  SA_INLINE float of_float(Bits key) const {
    return __builtin_fmaf(value_of(key) - origin_, scale_, 0);
  }

  SA_INLINE float of_integer(Image image) const {
    return image < first_ ? -kMax<float> : __builtin_fmaf(float(image - first_), scale_, 0);
  }

  SA_INLINE float of_key(const KeyOrder<Image>& order, Bits key) const {
    return reads_floats() ? of_float(key) : of_integer(order(key));
  }

  SA_INLINE float of_image(const KeyOrder<Image>& order, Image image) const {
    return reads_floats() ? of_float(order.template usual_keys<Bits>(image)) : of_integer(image);
  }

 private:
  SA_INLINE float value_of(Bits key) const {
    if constexpr (sizeof(Bits) == 8) {
      // It cuts off digits, which keeps the order.
      const Index magnitude = static_cast<Index>(key << 1 >> 30) - (Index{1023 - 127} << 23);
      const u32 bits = std::clamp<Index>(magnitude, 0, 0x7f80'0000) | (key >> 63 << 31);
      return __builtin_bit_cast(float, bits);
    } else if constexpr (sizeof(Bits) == 4) {
      return __builtin_bit_cast(float, key);
    } else {
      return kind_ == Kind::kBfloat ? __builtin_bit_cast(float, u32{key} << 16)
                                    : half_to_float(key);
    }
  }

  Kind kind_;
  Image first_;
  float origin_;
  float scale_;
};

}  // namespace sa
