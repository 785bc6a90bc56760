#pragma once

#include <bit>
#include <functional>

#include "core/order.hpp"
#include "core/rows.hpp"

namespace sa {

// What travels with each key: an item of `from`, or else the key's index.
struct Payload {
  const void* from = nullptr;
  void* to = nullptr;     // null if there is no payload
  Index bytes = 0;        // of one item; 4 or 8 for indices
  bool absolute = false;  // indices count from the start of the array, not of the row

  bool fits_a_word() const {
    const u64 addresses = reinterpret_cast<u64>(from) | reinterpret_cast<u64>(to);
    return bytes <= 8 && std::has_single_bit<u64>(bytes) && addresses % bytes == 0;
  }
};

// A stable sort of each row on bits [begin_bit, end_bit) of the keys' images. An output is either
// its own input, exactly, or overlaps no input; a payload of another size than 1, 2, 4 or 8 bytes,
// or not aligned to its size, overlaps none. Windowed rows must be sorted in place.
struct SortRequest {
  const void* keys;
  void* sorted_keys;  // null if only the payload is wanted
  Payload payload;
  Rows rows;
  Order order;
  int begin_bit;
  int end_bit;

  // The compared bits of an image are `image >> shift() & mask()`.
  int bits() const { return end_bit - begin_bit; }
  // Long rows then take an even number of passes.
  bool is_in_place() const {
    return keys == sorted_keys || (payload.from && payload.from == payload.to);
  }
  bool is_whole() const { return bits() == 8 * order.dtype.bytes; }
  int shift() const { return bits() ? begin_bit : 0; }
  u64 mask() const { return bits() ? kMax<u64> >> (64 - bits()) : 0; }
};

// Of one row, ascending, by its low `bits` or by all.
inline SortRequest whole_sort(const void* keys, void* sorted_keys, DType dtype, Index count,
                              Payload payload, int bits = 64) {
  return {keys,
          sorted_keys,
          payload,
          Rows::uniform(1, count),
          {dtype},
          0,
          std::min(bits, 8 * dtype.bytes)};
}

// Launches that have their scratch and are yet to be submitted.
using Prepared = std::function<void()>;

// Takes all the scratch. No output is written until the result is called, and in place no key is
// read.
Prepared prepare_sort(Launcher& launcher, const SortRequest& request);

}  // namespace sa
