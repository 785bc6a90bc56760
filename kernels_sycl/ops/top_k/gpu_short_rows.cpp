// A squad for each short row. Its keys find their ranks by counting those before them; in all but
// the shortest rows, a threshold first leaves only a few more than k to do so.
#include "ops/top_k/candidate.hpp"
#include "ops/top_k/job.hpp"

namespace sa {
namespace {

constexpr int kKeysPerItem = 16;

template <class Bits, bool kFilters>
struct SelectBySquads {
  using Image = ImageOf<Bits>;
  using Entry = Candidate<Image>;
  static constexpr int kMaxGroupSize = 256;
  static constexpr int kResidentGroups = sizeof(Bits) == 8 ? 3 : kFilters ? 4 : 6;

  TopKJob<Bits> job;
  RowList tasks;
  u32 longest_row;  // longer ones are another launch's
  int shift;        // of a squad's size
  u32 capacity;
  u32 most_winners;

  // Each has a part for each squad.
  struct Local {
    Entry* candidates;
    Entry* winners;
    u32* held;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    const u32 squads = memory.group_size >> shift;
    return {memory.take<Entry>(squads * capacity), memory.take<Entry>(squads * most_winners),
            memory.take<u32>(squads)};
  }

  void operator()(const Team& team, Local local) const {
    const Squad squad(team, shift);
    Entry* candidates = local.candidates + squad.id() * capacity;
    Entry* winners = local.winners + squad.id() * most_winners;
    const Index squads = team.size() >> shift, all = tasks.size();
    for (Index first = team.id() * squads; first < all; first += team.groups() * squads) {
      // A squad without a row still passes the barriers.
      const Index row = tasks[std::min(first + squad.id(), all - 1)];
      const Range range = job.request.rows.range(row);
      const bool has_row = first + squad.id() < all && range.size() <= longest_row;
      const Bits* keys = job.keys() + range.begin;
      const u32 count = has_row ? range.size() : 0;
      const u32 k = std::min(most_winners, count);

      // Hold the candidates.
      u32 held = count;
      if constexpr (kFilters) {
        held = filter(team, squad, keys, count, candidates, winners[0], local.held[squad.id()]);
      } else {
        for (u32 i = squad.rank(); i < count; i += squad.size())
          candidates[i] = {i, job.order(keys[i])};
        team.sync();
      }

      // Rank them.
      rank_by_counting(squad, candidates, held, k, winners);
      team.sync();
      const Entry* arranged = winners;
      if (job.request.arrangement == Arrangement::kByIndex) {
        rank_by_counting(squad, winners, k, k, candidates,
                         [](Entry a, Entry b) { return a.position < b.position; });
        arranged = candidates;
        team.sync();
      }

      if (has_row) {
        job.write_row(squad, row, range, k, [&](u32 slot) -> Winner<Bits> {
          const auto [position, image] = arranged[slot];
          return {position, job.order.key_of(image, keys + position)};
        });
      }
      team.sync();
    }
  }

  // The threshold is the k-th of the items' best keys, so no more than k items have candidates. It
  // returns how many there are, and ends with a barrier.
  SA_INLINE u32 filter(const Team& team, const Squad& squad, const Bits* keys, u32 count,
                       Entry* candidates, Entry& shared_threshold, u32& held) const {
    const int left = count - squad.rank();
    Image images[kKeysPerItem];
    load_striped(images, keys + squad.rank(), squad.size(), left);
    Entry best = Entry::last();
#pragma unroll
    for (int i = kKeysPerItem; i-- > 0;) {
      images[i] = job.order(images[i]);
      if (i * squad.size() < left && images[i] <= best.image)
        best = {static_cast<u32>(i * squad.size() + squad.rank()), images[i]};
    }
    candidates[squad.rank()] = best;
    if (squad.rank() == 0) {
      shared_threshold = Entry::last();
      held = 0;
    }
    team.sync();
    if (left > 0 && best.place_among(candidates, squad.size()) + 1 == most_winners)
      shared_threshold = best;
    team.sync();

    const Entry threshold = shared_threshold;
    u32 passed = 0;
#pragma unroll
    for (int i = 0; i < kKeysPerItem; ++i) {
      if (images[i] <= threshold.image) passed |= 1u << i;
    }
    for (; passed; passed &= passed - 1) {
      const u32 position = sycl::ctz(passed) * squad.size() + squad.rank();
      if (position >= count) break;
      const Entry entry{position, job.order(keys[position])};
      if (!(threshold < entry)) candidates[LocalAtomic<u32>(held).fetch_add(1)] = entry;
    }
    team.sync();
    return held;
  }
};

// With twice as many items as winners, about 1.4 k keys pass the threshold.
Index items_to_filter(Index longest, Index k) {
  return std::bit_ceil<u64>(
      std::max(ceil_div<Index>(longest, kKeysPerItem), 2 * std::min(k, longest)));
}

}  // namespace

bool suits_squads(Index longest, Index k) {
  return longest <= kMostSquadItems || items_to_filter(longest, k) <= kMostSquadItems;
}

void select_by_squads(Launcher& launcher, const TopKRequest& request, u32* overflowed,
                      RowList tasks, Index longest, Index typical) {
  const auto tuning = launcher.tuning<SquadTuning>();
  const Index winners = std::clamp<Index>(longest, 1, request.k);
  const bool filters =
      longest > tuning.counted_row &&
      items_to_filter(longest, winners) < std::min<Index>(longest, kMostSquadItems + 1);
  // Padding takes items too.
  const Index wanted = filters ? items_to_filter(longest, winners)
                               : std::max(typical / tuning.counted_keys_per_item, request.k / 2);
  const Index items =
      std::bit_ceil<u64>(std::clamp<Index>(wanted, tuning.fewest_items, kMostSquadItems));
  // Odd, to spread the squads over the banks.
  const Index capacity =
      (filters ? std::max(std::min(longest, kKeysPerItem * winners), items) : longest) | 1;
  const auto run = [&]<class Kernel>(const Kernel& kernel) {
    const int size = team_size(launcher, kernel, std::max<Index>(tuning.group_size, items));
    if (size < items)
      throw DeviceError(launcher.device().name, " cannot hold a work-group of ", items);
    const Index groups = ceil_div<Index>(tasks.most, size / items);
    const Index resident =
        launcher.tuning<GpuTopKTuning>().listed_groups_per_unit * launcher.compute_units();
    launch<Team>(launcher, "top_k.short_rows",
                 {tasks.rows ? std::min(groups, resident) : groups, size}, kernel);
  };
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const auto kernel = [&]<bool kFilters>() {
      return SelectBySquads<Bits, kFilters>{
          {request, overflowed},      tasks,
          static_cast<u32>(longest),  std::countr_zero<u64>(items),
          static_cast<u32>(capacity), static_cast<u32>(winners)};
    };
    filters ? run(kernel.template operator()<true>()) : run(kernel.template operator()<false>());
  });
}

}  // namespace sa
