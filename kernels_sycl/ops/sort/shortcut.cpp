// A GPU need not make a pass for each digit of a long key. Once the top digits leave only a few
// keys tied, one more read settles those. A sample says how many digits that takes; if it misled,
// all passes run after all.
#include "ops/sort/passes.hpp"

namespace sa {
namespace {

SA_INLINE u64 scrambled(u64 number) {
  number = (number ^ number >> 32) * 0x9e37'79b9'7f4a'7c15;
  return (number ^ number >> 29) * 0xbf58'476d'1ce4'e5b9;
}

// One team counts the ties among the top digits of a sample, with a hash table.
struct ChooseDigits {
  static constexpr u32 kSeenTwice = 1, kUsed = 2;

  const u64* keys;
  KeyOrder<u64> order;
  Index length;
  u32 slots;
  u32 most_ties;
  bool adds_a_digit;  // since the sample is too small to show runs that are a little too long
  u32* lowest;

  SA_INLINE u32* lay_out(LocalMemory& memory) const { return memory.take<u32>(slots); }

  void operator()(const Team& team, u32* table) const {
    int digit = sizeof(u64) - 2;
    for (; digit > 0; --digit) {
      team.sync();
      for (u32 i = team.rank(); i < slots; i += team.size()) table[i] = 0;
      team.sync();
      u32 ties = 0;
      for (u32 first = team.rank(); first < slots / 2; first += kBatch * team.size()) {
        const Batch<u64> images = order(make_lanes<kBatch>([&](int i) {
          return keys[sycl::mul_hi(scrambled(first + i * team.size() + 1), u64(length))];
        }));
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          if (first + i * team.size() < slots / 2)
            ties += insert(table, scrambled(images[i] >> digit * kDigitBits));
        }
      }
      if (team.reduce(ties, 0u, Plus{}) <= most_ties) break;
    }
    if (team.rank() == 0) *lowest = std::max(digit - adds_a_digit, 0);
  }

  // A third equal key in a sample stands for a long run.
  SA_INLINE u32 insert(u32* table, u64 hash) const {
    const u32 mark = (static_cast<u32>(hash >> 16) | kUsed) & ~kSeenTwice;
    for (u32 slot = hash >> 48;; ++slot) {
      const LocalAtomic<u32> entry(table[slot & (slots - 1)]);
      u32 held = 0;
      if (entry.compare_exchange_strong(held, mark)) return 0;
      if ((held & ~kSeenTwice) == mark)
        return entry.fetch_or(kSeenTwice) & kSeenTwice ? most_ties + 1 : 1;
    }
  }
};

// Sorts each short run of keys with equal top digits, in place: each key counts those before it. A
// team owns the runs that begin in its tile, and sees kLongestRun keys beyond that. Its neighbour
// may be moving keys that it sees, but never changes their top digits.
struct SettleTies {
  using Bits = u64;
  using Image = ImageOf<Bits>;
  using Mask = SubGroup::Mask;
  static constexpr int kItems = 8, kLongestRun = 128, kPlaceBits = 12;
  static constexpr int kMaxGroupSize = kSettledRows.group_size;
  [[maybe_unused]] static constexpr int kResidentGroups = kSettledRows.resident_groups;

  Route route;
  KeyOrder<Image> order;
  Index length;

  struct Local {
    Image* words;  // a key's low digits above its place
    Mask* begins;  // a bit for each key that begins a run
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Image>(memory.group_size * kItems),
            memory.take<Mask>(memory.sub_groups() * kItems)};
  }

  void operator()(const Team& team, Local local) const {
    if (!route.plan->all) return;
    const Index first = team.id() * (team.size() * kItems - kLongestRun);
    const Buffer buffer = route.settled();
    Bits* keys = static_cast<Bits*>(buffer.keys) + first;
    const int shift = route.plan->lowest * kDigitBits, size = team.size();
    const int count = std::min<Index>(length - first, size * kItems), width = team.sub.width();

    // Load, and mark the runs.
    Bits own[kItems], earlier[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int at = std::min(i * size + team.rank(), count - 1);
      own[i] = keys[at];
      earlier[i] = keys[at - (i > 0 || first + at > 0)];
    }
    u32 falls = 0;
    order.specialised([&](auto image_of) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int at = i * size + team.rank();
        const Image image = image_of(own[i]), before = image_of(earlier[i]);
        const bool begins = (image ^ before) >> shift || at >= count || first + at == 0;
        const Mask lanes = team.sub.ballot(begins);
        if (team.sub.lane() == 0) local.begins[static_cast<u32>(at) / width] = lanes;
        local.words[at] = (image & ((Image{1} << shift) - 1)) << kPlaceBits | at;
        falls |= u32{image < before} << i;
      }
    });
    team.sync();

    // Rank.
    int places[kItems];
    bool is_misled = false;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const int at = places[i] = i * size + team.rank();
      const auto [begin, end] = run_around(team, local.begins, at);
      if (end - begin > kLongestRun) {
        // The team before sorts a run that began there, unless it is this long here.
        is_misled |= (falls >> i & 1) && at < count && end >= kLongestRun &&
                     begin < size * kItems - kLongestRun;
      } else if (end - begin > 1 && begin < size * kItems - kLongestRun) {
        const Image word = local.words[at];
        places[i] = begin;
#pragma unroll 1
        for (const Image* other = local.words + begin; other < local.words + end; ++other)
          places[i] += *other < word;
      }
    }
    if (is_misled) GlobalAtomic<u32>(route.plan->again).store(route.plan->all);

    // Move, once all is read.
    if (!buffer.payload) team.sync();
    if (buffer.payload) {
      with_width(buffer.payload_bytes, [&]<class Item>(Item) {
        Item* items = static_cast<Item*>(buffer.payload) + first;
        Item moved[kItems];
#pragma unroll
        for (int i = 0; i < kItems; ++i)
          moved[i] = items[std::min(i * size + team.rank(), count - 1)];
        team.sync();
#pragma unroll
        for (int i = 0; i < kItems; ++i) {
          if (places[i] != i * size + team.rank()) items[places[i]] = moved[i];
        }
      });
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (places[i] != i * size + team.rank()) keys[places[i]] = own[i];
    }
  }

  // An end that is out of sight, or beyond any short run, is given as far away.
  static SA_INLINE std::pair<int, int> run_around(const Team& team, const Mask* begins, int at) {
    const int width = team.sub.width(), own = static_cast<u32>(at) / width;
    const int reach = kLongestRun / width, rows = team.sub_groups() * kItems;
    int low = own, high = own;
    Mask below = begins[own] & ~team.sub.lanes_above(),
         above = begins[own] & team.sub.lanes_above();
    while (!below && low > std::max(own - reach, 0)) below = begins[--low];
    while (!above && high < std::min(own + reach, rows - 1)) above = begins[++high];
    return {below ? low * width + 8 * int{sizeof(Mask)} - 1 - static_cast<int>(sycl::clz(below))
                  : -(1 << 20),
            above ? high * width + static_cast<int>(sycl::ctz(above)) : 1 << 20};
  }
};

}  // namespace

void choose_digits(Launcher& launcher, const SortRequest& request, Plan* plan) {
  const auto tuning = launcher.tuning<GpuSortTuning>();
  const u32 slots =
      std::bit_floor(std::min<u64>(2 * kSampledKeys, free_local_bytes(launcher) / sizeof(u32)));
  const Index pairs = Index{slots} * slots / 8, length = request.rows.length;
  const ChooseDigits kernel{static_cast<const u64*>(request.keys),
                            KeyOrder<u64>(request.order),
                            length,
                            slots,
                            static_cast<u32>(tuning.longest_mean_run * pairs / length + 3),
                            4 * pairs < length - length / 8,
                            &plan->lowest};
  launch<Team>(launcher, "sort.choose_digits", {1, team_size(launcher, kernel, slots / 2 / kBatch)},
               kernel);
}

void settle_ties(Launcher& launcher, const Route& route, Order order, Index length) {
  const int size = team_size<SettleTies>(launcher, SettleTies::kMaxGroupSize);
  const Index groups = ceil_div<Index>(length, size * SettleTies::kItems - SettleTies::kLongestRun);
  launch<Team>(launcher, "sort.settle_ties", {groups, size},
               SettleTies{route, KeyOrder<u64>(order), length});
}

}  // namespace sa
