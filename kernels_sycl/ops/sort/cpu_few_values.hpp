// A row in the cache with so few distinct keys that one digit of their range tells them all apart.
// Only its payload moves, once, and its keys are written from their counts.
#pragma once

#include "group/select.hpp"
#include "ops/sort/cpu_cached.hpp"
#include "ops/sort/job.hpp"

namespace sa {

template <class Bits>
class FewValues {
  using Image = ImageOf<Bits>;
  static constexpr u32 kValues = 1 << kMostDigitBits, kStretch = 32 * kBatch;

 public:
  // `memory` has room for kCountedDigits tables of counts.
  SA_INLINE FewValues(const SortJob<Bits>& job, Range row, u32* memory)
      : job_(job), row_(row), counts_(memory), keys_(reinterpret_cast<Image*>(memory + kValues)) {}

  // False, and nothing written, if the row has other keys. `scratch` has 10 bytes for each key.
  SA_INLINE bool sort(void* scratch) const {
    const u32 length = row_.size();
    if (length < kShortestFewValued || !repeats_early()) return false;
    u16* digits = reinterpret_cast<u16*>(static_cast<u64*>(scratch) + length);
    if (!count(digits)) return false;
    for (u32 digit = 0, start = 0; digit < kValues; ++digit) {
      const u32 count = std::exchange(counts_[digit], start);
      if (job_.sorted_keys) fill(job_.sorted_keys + row_.begin + start, count, keys_[digit]);
      start += count;
    }
    if (!job_.payload.to) return true;
    with_width(job_.payload.bytes,
               [&]<class T>(T) { move_payload(digits, static_cast<T*>(scratch)); });
    return true;
  }

 private:
  // Most other rows are spared a read by this.
  SA_INLINE bool repeats_early() const {
    const Bits* keys = job_.keys + row_.begin;
    for (u32 i = 0; i < kBatch; ++i) {
      Batch<Image> equal = 0;
      for (u32 other = kBatch; other < kShortestFewValued / 4; other += kBatch)
        equal |= load_batch<Image>(keys + other) == Image{keys[i]};
      if (any_bits(equal)) return true;
    }
    return false;
  }

  // It stops soon after two different keys have shared a digit.
  SA_INLINE bool count(u16* digits) const {
    const Bits* keys = job_.keys + row_.begin;
    const u32 length = row_.size();
    const auto each_batch = [&](u32 first, u32 end, auto visit) __attribute__((always_inline)) {
      for (u32 i = first; i < end; i += kBatch) {
        const u32 at = std::min(i, end - kBatch);
        [[clang::always_inline]] visit(
            at, job_.order(load_batch<Image>(keys + at)) >> job_.shift & job_.mask);
      }
    };
    Batch<Image> lows = kMax<Image>, highs = 0;
    each_batch(0, length, [&](u32, Batch<Image> images) {
      lows = smaller(lows, images), highs = larger(highs, images);
    });
    const Bracket<Image> range{least_of(lows), greatest_of(highs)};
    const int shift = range.shift_for(kMostDigitBits);
    for (u32 i = 0; i < kValues; i += kBatch) store_lanes(counts_ + i, Batch<u32>(0));
    for (u32 first = 0; first < length; first += kStretch) {
      const u32 end = std::min(first + kStretch, length);
      each_batch(first, end, [&](u32 at, Batch<Image> images) {
        store_lanes(digits + at, convert_lanes<u32>((images - range.low) >> shift));
      });
      Image strays = 0;
#pragma unroll 4
      for (u32 i = first; i < end; ++i) {
        const u32 digit = digits[i];
        if (counts_[digit]++ == 0) [[unlikely]]
          keys_[digit] = keys[i];
        strays |= keys_[digit] ^ keys[i];
      }
      if (strays) return false;
    }
    return true;
  }

  static SA_INLINE void fill(Bits* to, u32 count, Image key) {
    u32 i = 0;
    for (; i + kBatch <= count; i += kBatch) store_lanes(to + i, Batch<Image>(key));
    for (; i < count; ++i) to[i] = key;
  }

  // Through `stage`, so it may work in place.
  template <class T>
  SA_INLINE void move_payload(const u16* digits, T* stage) const {
    const Payload& payload = job_.payload;
    const T* from = payload.from ? static_cast<const T*>(payload.from) + row_.begin : nullptr;
    const Index base = payload.absolute ? row_.begin : 0;
    u32* next = counts_;
    in_batches(
        row_.size(), [=](int i) { return std::pair<u32, T>(digits[i], from ? from[i] : base + i); },
        [=](int, std::pair<u32, T> item) { stage[next[item.first]++] = item.second; });
    __builtin_memcpy(static_cast<T*>(payload.to) + row_.begin, stage, row_.size() * sizeof(T));
  }

  const SortJob<Bits>& job_;
  const Range row_;
  u32* const counts_;
  Image* const keys_;  // that each digit stands for
};

}  // namespace sa
