// One work-item chooses among up to 32 words in its registers, and stores the chosen ones. NVIDIA
// has these in PTX: the compiler's own forms take twice the instructions, and spill.
#pragma once

#include <utility>

#include "group/key_order.hpp"

namespace sa {

// A bit for each word that lies at most `length` after `start`, on the circle of bit patterns.
template <class Word, int kCount>
SA_INLINE u32 choose_within(const Word (&words)[kCount], Word start, Word length) {
  static_assert(kCount <= 32);
#ifdef __NVPTX__
  if constexpr (sizeof(Word) == 4) {
    u32 others = kMax<u32>;
#pragma unroll
    for (int i = kCount; i-- > 0;) {
      asm("{ .reg .u32 sum; add.cc.u32 sum, %1, %2; addc.u32 %0, %0, %0; }"
          : "+r"(others)
          : "r"(words[i] - start), "r"(~length));
    }
    return ~others;
  }
#endif
  u32 chosen = 0;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (words[i] - start <= length) chosen |= 1u << i;
  }
  return chosen;
}

// A bit for each key that passes, given the keys' places on the sieve's circle.
template <class Bits, int kCount>
SA_INLINE u32 passing(const ImageOf<Bits> (&places)[kCount], Sieve<Bits> sieve) {
  return sieve.is_open ? choose_within(places, sieve.start, sieve.length) : 0;
}

// The chosen words go to every `kStep`-th word of local memory, from `to` on.
template <int kStep, class Word, int kCount>
SA_INLINE void store_chosen(Word* to, const Word (&words)[kCount], u32 chosen) {
#ifdef __NVPTX__
  if constexpr (sizeof(Word) == 4) {
    u32 address = reinterpret_cast<std::uintptr_t>((__attribute__((opencl_local)) u32*)to);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      asm volatile(
          "{ .reg .pred is; setp.ne.u32 is, %1, 0;\n"
          "@is st.shared.u32 [%0], %2; @is add.u32 %0, %0, %3; }"
          : "+r"(address)
          : "r"(chosen & 1u << i), "r"(words[i]), "n"(4 * kStep)
          : "memory");
    }
    return;
  }
#endif
  u32 at = 0;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (chosen >> i & 1) to[std::exchange(at, at + kStep)] = words[i];
  }
}

}  // namespace sa
