// Several key columns as one long integer. Each has just the bits that its range needs, so most
// tables fit in one word and sort in few passes.
#pragma once

#include "group/convert.hpp"
#include "group/key_order.hpp"
#include "ops/groups/groups.hpp"

namespace sa {

struct Field {
  const void* data;
  DType dtype;
  KeyOrder<u64> order;
  // Found on the device.
  u64 low = 0;  // the least image
  Index shift = 0;
  int bits = 0;

  SA_INLINE u64 image(Index row) const { return order(load_bits(data, dtype.bytes, row)); }
};

struct Packing {
  // If it waits, `bits` is exact. Otherwise it is what the dtypes could need.
  Packing(Launcher& launcher, const KeyTable& keys, bool waits);

  Index words() const { return std::max<Index>(ceil_div<Index>(bits, 64), 1); }
  int bits_in(Index word) const { return std::min<Index>(bits - 64 * word, 64); }
  DType dtype_of(Index word) const {
    return {Kind::kUnsigned, static_cast<u8>(bits_in(word) > 32 ? 8 : 4)};
  }

  // Writes those words as (words, rows), with the rows in `order` if there is one.
  void pack(Launcher& launcher, Range words, Indices order, Indices packed) const;

  Index rows;
  Index bits = 0;
  std::vector<Field> known;  // on the host; whole only if it waited
  Field* fields;
  Index* lengths;  // for each word, the number of rows; or 0 if no field reaches it
};

}  // namespace sa
