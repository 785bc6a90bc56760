// What the lanes of one sub-group do together. Every lane must make each call.
#pragma once

#include <sycl/sycl.hpp>

#include "core/types.hpp"

namespace sa {

class SubGroup {
 public:
  static constexpr int kWidest = 64;

#ifdef __NVPTX__
  using Mask = u32;
  static constexpr bool kMayBeNarrow = false;  // with fewer lanes than a team has sub-groups

  explicit SubGroup(sycl::nd_item<1> item) : rank_(item.get_local_id(0)) {}

  static constexpr int width() { return 32; }
  SA_INLINE int lane() const { return rank_ % 32; }
  SA_INLINE int id() const { return rank_ / 32; }
  SA_INLINE int rank_in_group() const { return rank_; }
  SA_INLINE void sync() const { __nvvm_bar_warp_sync(kAll); }
  // Lanes that have parted in a loop may otherwise run one by one from then on.
  SA_INLINE void rejoin() const { sync(); }
  SA_INLINE Mask ballot(bool vote) const { return __nvvm_vote_ballot_sync(kAll, vote); }

  // The lanes whose `digit`, which is below 256, equals this lane's.
  SA_INLINE Mask match_byte(u32 digit) const {
    // In PTX, because the compilers' own form takes half as many instructions again. A complement
    // by multiplying runs on a unit that is otherwise idle. The digit is tested in halves, since
    // ptxas can run out of predicate registers when it tests seven bits at once.
    const u32 minus_one = ballot(true);
    Mask agree[8];
#pragma unroll
    for (int bit = 0; bit < 8; ++bit) {
      asm volatile(
          "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0;\n"
          "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set mad.lo.s32 %0, %0, %3, %3; }"
          : "=&r"(agree[bit])
          : "r"(bit < 4 ? digit : digit >> 4), "r"(1u << bit % 4), "r"(minus_one));
    }
    Mask peers = agree[0] & agree[1];
#pragma unroll
    for (int bit = 2; bit < 8; bit += 2) {
      asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(peers) : "r"(agree[bit]), "r"(agree[bit + 1]));
    }
    return peers;
  }
#else
  using Mask = u64;
  static constexpr bool kMayBeNarrow = true;

  explicit SubGroup(sycl::nd_item<1> item) : handle_(item.get_sub_group()) {}

  SA_INLINE int width() const { return handle_.get_max_local_range()[0]; }
  SA_INLINE int lane() const { return handle_.get_local_linear_id(); }
  SA_INLINE int id() const { return handle_.get_group_linear_id(); }
  SA_INLINE int rank_in_group() const { return id() * width() + lane(); }

  SA_INLINE void rejoin() const {}

  SA_INLINE void sync() const {
#ifdef __AMDGCN__
    // There group_barrier stops the whole work-group, even when it is given a sub-group.
    sycl::atomic_fence(sycl::memory_order::release, sycl::memory_scope::sub_group);
    __builtin_amdgcn_wave_barrier();
    sycl::atomic_fence(sycl::memory_order::acquire, sycl::memory_scope::sub_group);
#else
    sycl::group_barrier(handle_);
#endif
  }

  SA_INLINE Mask ballot(bool vote) const {
    Mask lanes = 0;
    sycl::ext::oneapi::group_ballot(handle_, vote).extract_bits(lanes);
    return lanes;
  }

  SA_INLINE Mask match_byte(u32 digit) const {
    Mask peers = ~Mask{0} >> (kWidest - width());
    for (int bit = 0; bit < 8; ++bit) {
      const bool set = digit >> bit & 1;
      const Mask lanes = ballot(set);
      peers &= set ? lanes : ~lanes;
    }
    return peers;
  }
#endif

  SA_INLINE Mask lanes_below() const { return (Mask{1} << lane()) - 1; }
  SA_INLINE Mask lanes_above() const { return ~Mask{1} << lane(); }

  // In this lane's block of 2 * `half` lanes, the last lane of the lower half.
  SA_INLINE int lower_half_end(int half) const { return (lane() & -2 * half) + half - 1; }

  template <class T>
  SA_INLINE T from_lane(T value, int source) const {
    return by_words(value, [&](u32 word) { return word_from_lane(word, source); });
  }

  // The value of the lane `distance` below. The lowest lanes get something unspecified.
  template <class T>
  SA_INLINE T from_below(T value, int distance) const {
    return by_words(value, [&](u32 word) { return word_from_below(word, distance); });
  }

  template <class T, class Op>
  SA_INLINE T inclusive_scan(T value, Op op) const {
#pragma unroll
    for (int distance = 1; distance < width(); distance *= 2) {
      const T below = from_below(value, distance);
      if (lane() >= distance) value = op(below, value);
    }
    return value;
  }

 private:
  template <class T, class Move>
  static SA_INLINE T by_words(T value, Move move) {
    static_assert(sizeof(T) % 4 == 0);
    u32 words[sizeof(T) / 4];
    __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
    for (u32& word : words) word = move(word);
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
  }

#ifdef __NVPTX__
  static constexpr u32 kAll = ~0u;

  SA_INLINE u32 word_from_lane(u32 word, int source) const {
    return __nvvm_shfl_sync_idx_i32(kAll, word, source, 31);
  }
  SA_INLINE u32 word_from_below(u32 word, int distance) const {
    return __nvvm_shfl_sync_up_i32(kAll, word, distance, 0);
  }

  u32 rank_;
#else
  SA_INLINE u32 word_from_lane(u32 word, int source) const {
    return sycl::select_from_group(handle_, word, source);
  }
  SA_INLINE u32 word_from_below(u32 word, int distance) const {
    return word_from_lane(word, std::max(lane() - distance, 0));
  }

  sycl::sub_group handle_;
#endif
};

}  // namespace sa
