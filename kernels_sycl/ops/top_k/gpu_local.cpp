// A team for each row, or for each piece of a long one.
#include "ops/top_k/job.hpp"
#include "ops/top_k/selector.hpp"

namespace sa {
namespace {

// Only listed tasks get a loop, out of which the compiler hoists more than the registers hold.
template <class Bits, bool kListed>
struct SelectLocally {
  TopKJob<Bits> job;
  RowList tasks;
  Index longest_row;  // longer ones are another launch's
  u32 capacity;
  u32 winner_slots;

  SA_INLINE auto lay_out(LocalMemory& memory) const {
    return Selector<Bits>::lay_out(memory, capacity, winner_slots);
  }

  void operator()(const Team& team, typename Selector<Bits>::Local local) const {
    Selector<Bits> selector(team, job.order, capacity, local);
    const Arrangement arrangement = job.on_pieces ? Arrangement::kByIndex : job.request.arrangement;
    const auto run = [&](Index id) __attribute__((always_inline)) {
      typename TopKJob<Bits>::Task task;
      if (!job.find_task(id, task) || task.row.size() > longest_row) return;
      const u32 winners = std::min(job.request.k, task.count);
      const bool by_index = arrangement == Arrangement::kByIndex;
      selector.select(task.keys, task.count, winners);
      if (arrangement != Arrangement::kAny) selector.arrange(winners, task.count, by_index);
      job.write(team, task, winners, [&](u32 slot) -> Winner<Bits> {
        const auto [position, image] = selector.winner(slot);
        const Bits* stored = task.keys + position;
        return {position, by_index ? *stored : job.order.key_of(image, stored)};
      });
    };
    if constexpr (kListed) {
      for (Index nth = team.id(); nth < tasks.size(); nth += team.groups()) run(tasks[nth]);
    } else {
      run(team.id());
    }
  }
};

Index winner_slots(Index k, Index longest) { return std::bit_ceil<u64>(std::min(k, longest)); }

// The most candidates that local memory holds beside the winners.
template <class Bits>
Index largest_capacity(const Launcher& launcher, Index winners) {
  const Index free = free_local_bytes(launcher) - Selector<Bits>::local_bytes(0, winners);
  return std::min(kLargestBuffer, free / Index{sizeof(typename Selector<Bits>::Entry)} - 1);
}

// The smallest buffer that a task of `longest` keys is unlikely to overflow.
Index choose_capacity(const GpuTopKTuning& tuning, Index longest, Index k, Index most) {
  Index capacity = tuning.whole_row;
  while (capacity < std::min(longest, most) &&
         (capacity < 2 * k || Probe<Index>(longest, k, capacity).most_candidates() > capacity)) {
    capacity += std::bit_floor<u64>(capacity) / 2;
  }
  return std::min({capacity, longest, most});
}

template <bool kListed = false, class Bits>
void select(Launcher& launcher, const TopKJob<Bits>& job, RowList tasks, Index longest,
            Index typical, Index longest_row = kMax<Index>) {
  using Kernel = SelectLocally<Bits, kListed>;
  const auto tuning = launcher.tuning<GpuTopKTuning>();
  const Index winners = winner_slots(job.request.k, longest);
  const Index capacity =
      choose_capacity(tuning, longest, job.request.k, largest_capacity<Bits>(launcher, winners));
  const Kernel kernel{job, tasks, longest_row, static_cast<u32>(capacity),
                      static_cast<u32>(winners)};
  const Index local = Selector<Bits>::local_bytes(capacity, winners);

  // Small teams waste less at barriers, but too few teams leave the device idle.
  const Index per_unit = std::min<Index>(ceil_div<Index>(tasks.most, launcher.compute_units()),
                                         free_local_bytes(launcher) / local);
  const Index for_speed = std::min<Index>(typical / tuning.keys_per_item, tuning.group_size);
  const Index to_fill = std::min(tuning.items_per_unit / std::max<Index>(per_unit, 1),
                                 typical / tuning.fewest_keys_per_item);
  const int size = team_size(
      launcher, kernel, std::min<Index>(std::max(for_speed, to_fill), tuning.largest_group_size));
  const Index groups =
      kListed
          ? std::min<Index>(tasks.most, tuning.listed_groups_per_unit * launcher.compute_units())
          : tasks.most;
  launch<Team>(launcher, job.on_pieces ? "top_k.pieces" : "top_k.rows", {groups, size}, kernel);
}

}  // namespace

bool fits_local_memory(const Launcher& launcher, const TopKRequest& request) {
  const auto tuning = launcher.tuning<GpuTopKTuning>();
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const Index longest = request.rows.longest;
    const Index k = std::min(request.k, longest);
    return k <= tuning.largest_local_k &&
           largest_capacity<Bits>(launcher, winner_slots(k, longest)) >=
               std::min(longest, std::max(2 * k, tuning.whole_row));
  });
}

void select_locally(Launcher& launcher, const TopKRequest& request, u32* overflowed) {
  const auto tuning = launcher.tuning<PieceTuning>();
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const Rows& rows = request.rows;
    const Index k = request.k;
    TopKJob<Bits> job(request, overflowed);

    // Pieces fill the device, balance its two steps, and are short enough for a sample to work.
    Index spacing = std::max<Index>(tuning.spacing_for(rows, launcher.compute_units()),
                                    __builtin_sqrt(static_cast<double>(rows.longest) * k) / 2);
    const Index most = largest_capacity<Bits>(launcher, winner_slots(k, rows.longest));
    while (spacing > tuning.shortest &&
           Probe<Index>(std::min(2 * spacing, std::max(rows.longest, most)), k, most)
                   .most_candidates() > most) {
      spacing /= 2;
    }
    const bool one_team_suffices =
        rows.longest * Index{sizeof(Bits)} <= tuning.longest_uncut_bytes &&
        Probe<Index>(std::max(rows.longest, most), k, most).most_candidates() <= most;
    if (!one_team_suffices) job.cut_long_rows(launcher, spacing);
    if (job.spacing)
      select(launcher, job.for_pieces(), {job.marks()}, job.longest_piece(), job.spacing);

    // The rows of `tasks` that have up to `limit` keys.
    const Index longest = job.longest_row_task();
    const auto select_rows = [&](RowList tasks, Index limit, Index typical) {
      if (const Index keys = std::min(limit, rows.longest); suits_squads(keys, k))
        return select_by_squads(launcher, request, overflowed, tasks, keys, typical);
      const auto run = tasks.rows ? select<true, Bits> : select<false, Bits>;
      run(launcher, job, tasks, std::min(limit, longest), std::min(typical, longest), limit);
    };

    // The class of the typical row also takes all shorter ones, and so needs no list.
    const Index typical = rows.elements() / rows.count;
    std::array<Index, kRowClasses> floors = kRaggedClasses;
    const auto usual = std::ranges::lower_bound(floors, typical);
    if (!rows.ragged() || usual == floors.end() || rows.longest <= 2 * *usual)
      return select_rows({rows.count}, kMax<Index>, typical);
    std::fill(floors.begin(), usual, *usual);
    const auto lists = list_rows(launcher, rows, floors);
    for (int c = kRowClasses; c-- > 0;) {
      const Index limit = c + 1 < kRowClasses ? floors[c + 1] : kMax<Index>;
      if (lists[c].rows) select_rows(lists[c], limit, std::min(limit, longest));
    }
    select_rows({rows.count}, *usual, typical);
  });
}

}  // namespace sa
