// The three kinds of work-group that a kernel can be written for, and parts of a team.
#pragma once

#include <utility>

#include "group/atomics.hpp"
#include "group/local_memory.hpp"
#include "group/sub_group.hpp"

namespace sa {

struct Plus {
  template <class T>
  SA_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  template <class T>
  SA_INLINE T operator()(T a, T b) const {
    return a < b ? b : a;
  }
};

struct Smaller {
  template <class T>
  SA_INLINE T operator()(T a, T b) const {
    return b < a ? b : a;
  }
};

struct BitOr {
  template <class T>
  SA_INLINE T operator()(T a, T b) const {
    return a | b;
  }
};

template <class T>
struct Scanned {
  T before;  // over the items of lower rank
  T total;
};

// Items that share nothing.
class Workers {
 public:
  // What the group itself needs of local memory.
  static SA_INLINE std::byte* reserve(LocalMemory&) { return nullptr; }
  static SA_INLINE int sub_group_width(sycl::nd_item<1>) { return 1; }

  Workers(sycl::nd_item<1> item, Index first_group, Index groups, std::byte*)
      : item_(item), id_(first_group + item.get_group(0)), groups_(groups) {}

  SA_INLINE Index id() const { return id_; }
  SA_INLINE Index groups() const { return groups_; }
  SA_INLINE int rank() const { return item_.get_local_id(0); }
  SA_INLINE int size() const { return item_.get_local_range(0); }

 protected:
  sycl::nd_item<1> item_;

 private:
  Index id_;
  Index groups_;
};

// One item on its own, with a team's interface. It uses no sub-group and no barrier.
class Solo : public Workers {
 public:
  using Workers::Workers;

  static constexpr int rank() { return 0; }
  static constexpr int size() { return 1; }
  void sync() const {}

  template <class T, class Op>
  SA_INLINE Scanned<T> scan(T value, T identity, Op) const {
    return {identity, value};
  }

  template <class T, class Op>
  SA_INLINE T reduce(T value, T, Op) const {
    return value;
  }
};

// Items that cooperate. Every item must make each call below. `team_size` sees to it that
// all sub-groups are full.
class Team : public Workers {
  static constexpr int kLargestValue = 32;

 public:
  static SA_INLINE std::byte* reserve(LocalMemory& memory) {
    const int values = SubGroup::kMayBeNarrow ? std::max(memory.sub_groups(), 32) : 32;
    return memory.take<std::byte>(values * kLargestValue);
  }
  static SA_INLINE int sub_group_width(sycl::nd_item<1> item) { return SubGroup(item).width(); }

  Team(sycl::nd_item<1> item, Index first_group, Index groups, std::byte* reserved)
      : Workers(item, first_group, groups, nullptr), sub(item), exchange_(reserved) {}

  SA_INLINE int rank() const { return sub.rank_in_group(); }
  SA_INLINE int sub_groups() const { return static_cast<u32>(size()) / sub.width(); }

  SA_INLINE void sync() const {
#ifdef __NVPTX__
    __syncthreads();
#else
    sycl::group_barrier(item_.get_group());
#endif
  }

  // The order of the operands is fixed, so `op` need not commute and floats come out the same on
  // every run. It is not a barrier for other memory.
  template <class T, class Op>
  SA_INLINE Scanned<T> scan(T value, T identity, Op op) const {
    static_assert(sizeof(T) <= kLargestValue);
    const int last_lane = sub.width() - 1;
    const T inclusive = sub.inclusive_scan(value, op);
    const T below = sub.from_below(inclusive, 1);
    const T before = sub.lane() == 0 ? identity : below;
    if (sub_groups() == 1) return {before, sub.from_lane(inclusive, last_lane)};

    T* totals = reinterpret_cast<T*>(exchange_);
    sync();
    if (sub.lane() == last_lane) totals[sub.id()] = inclusive;
    sync();
    const Scanned<T> earlier = SubGroup::kMayBeNarrow && sub_groups() > sub.width()
                                   ? scan_many(totals, op)
                                   : scan_few(totals, identity, op);
    return {sub.id() == 0 ? before : op(earlier.before, before), earlier.total};
  }

  template <class T, class Op>
  SA_INLINE T reduce(T value, T identity, Op op) const {
    return scan(value, identity, op).total;
  }

  // Where this item's first element lies when each sub-group takes a stretch of `items` per lane.
  // Its others follow at steps of the sub-group's width.
  SA_INLINE int first_striped(int items) const {
    return sub.id() * sub.width() * items + sub.lane();
  }

  const SubGroup sub;

 private:
  // Both scan the sub-groups' totals. `before` means nothing in the first sub-group.
  template <class T, class Op>
  SA_INLINE Scanned<T> scan_few(const T* totals, T identity, Op op) const {
    const T upto =
        sub.inclusive_scan(sub.lane() < sub_groups() ? totals[sub.lane()] : identity, op);
    return {sub.from_lane(upto, std::max(sub.id() - 1, 0)), sub.from_lane(upto, sub_groups() - 1)};
  }

  template <class T, class Op>
  SA_INLINE Scanned<T> scan_many(const T* totals, Op op) const {
    const int share = sub_groups() / sub.width();
    const T* mine = totals + sub.lane() * share;
    T sum = mine[0];
    for (int i = 1; i < share; ++i) sum = op(sum, mine[i]);
    const T upto = sub.inclusive_scan(sum, op);
    const int whole_shares = sub.id() / share;
    const T of_shares = sub.from_lane(upto, std::max(whole_shares - 1, 0));
    T before = whole_shares ? of_shares : totals[0];
    for (int i = std::max(whole_shares * share, 1); i < sub.id(); ++i)
      before = op(before, totals[i]);
    return {before, sub.from_lane(upto, sub.width() - 1)};
  }

  std::byte* exchange_;
};

// Each item takes a share of `count` entries, and calls `visit(i, the amounts before i)` for its
// own in order. It returns the total, and is no barrier.
template <class Group, class Amount, class Visit>
SA_INLINE auto scan_entries(const Group& group, u32 count, Amount amount, Visit visit) {
  const u32 share = ceil_div<u32>(count, group.size()) | 1;  // odd, to spread over the banks
  const u32 first = std::min(group.rank() * share, count), end = std::min(first + share, count);
  decltype(amount(0)) mine = 0;
  for (u32 i = first; i < end; ++i) mine += amount(i);
  auto [before, total] = group.scan(mine, decltype(mine){0}, Plus{});
  for (u32 i = first; i < end; ++i) visit(i, std::exchange(before, before + amount(i)));
  return total;
}

// 2^`shift` neighbouring items of a team, which share a task that is too small for all of it.
class Squad {
 public:
  SA_INLINE Squad(const Team& team, int shift) : rank_in_team_(team.rank()), shift_(shift) {}

  SA_INLINE int id() const { return rank_in_team_ >> shift_; }  // within the team
  SA_INLINE int rank() const { return rank_in_team_ & (size() - 1); }
  SA_INLINE int size() const { return 1 << shift_; }

 private:
  int rank_in_team_;
  int shift_;
};

}  // namespace sa
