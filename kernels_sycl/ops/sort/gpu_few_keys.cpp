// Too few keys to fill the device with radix passes. Each key finds its place in a run by counting
// those before it, and then in ever longer ones by searching the neighbouring runs. That is more
// work, but all compute units share it, and it takes one to four launches for any width of key.
#include "group/batch.hpp"
#include "ops/sort/job.hpp"

namespace sa {
namespace {

template <class Bits>
struct SortedRuns {
  ImageOf<Bits>* images = nullptr;
  u32* origins = nullptr;
};

// Where a launch puts a key: into the next runs, or without those into the results.
template <class Bits>
struct Placer {
  SortJob<Bits> job;
  SortedRuns<Bits> runs;

  SA_INLINE void operator()(u32 row_begin, u32 place, ImageOf<Bits> image, u32 origin) const {
    if (runs.images) {
      runs.images[row_begin + place] = image;
      runs.origins[row_begin + place] = origin;
      return;
    }
    const Payload& payload = job.payload;
    const Bits key = job.keys[row_begin + origin];
    const u64 item = payload.from ? load_bits(payload.from, payload.bytes, row_begin + origin)
                                  : origin + (payload.absolute ? row_begin : 0);
    if (job.sorted_keys) job.sorted_keys[row_begin + place] = key;
    if (payload.to) store_bits(payload.to, payload.bytes, row_begin + place, item);
  }
};

// A team holds a run, and ranks a share of its keys. Each of those has an item for each part of the
// run.
template <class Bits>
struct CountPlaces {
  using Image = ImageOf<Bits>;
  static constexpr u32 kBlock = 32;

  Placer<Bits> placer;
  u32 run;
  u32 share;  // a power of two from kBlock on, as is the run
  // In place, the last launch reads these copies.
  Bits* spare_keys;
  void* spare_items;

  struct Local {
    Image* images;
    u32* places;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    return {memory.take<Image>(run), memory.take<u32>(memory.group_size)};
  }

  void operator()(const Team& team, Local local) const {
    const SortJob<Bits>& job = placer.job;
    const u32 length = job.rows.length, shares = ceil_div(length, share), id = team.id();
    const u32 row_begin = id / shares * length, first = id % shares * share;
    const u32 begin = first & -run, count = std::min(run, length - begin);
    const Bits* keys = job.keys + row_begin + begin;

    // The padding comes last, so it comes before no key.
    const u32 blocks = ceil_div(count, kBlock);
#pragma unroll 1
    for (u32 at = team.rank(); at < blocks * kBlock; at += kBatch * team.size()) {
      Image loaded[kBatch];
      load_striped(loaded, keys + at, team.size(), count - at);
#pragma unroll
      for (u32 i = 0; i < kBatch; ++i) {
        if (const u32 each = at + i * team.size(); each < blocks * kBlock)
          local.images[each] = each < count ? job.compared(loaded[i]) : kMax<Image>;
      }
    }
    team.sync();

    const u32 own = std::min(first - begin + (team.rank() & (share - 1)), count - 1);
    const u32 part = team.rank() >> sycl::ctz(share), parts = team.size() >> sycl::ctz(share);
    const Image image = local.images[own];
    u32 place = 0;
#pragma unroll 1
    for (u32 block = part; block < blocks; block += parts)
      place += count_in(local.images, block * kBlock, image, own);
    local.places[team.rank()] = place;
    team.sync();

    if (part > 0 || first + team.rank() >= length) return;
#pragma unroll 1
    for (u32 other = 1; other < parts; ++other) place += local.places[other * share + team.rank()];
    placer(row_begin, begin + place, image, begin + own);
    const u32 at = row_begin + begin + own, bytes = job.payload.bytes;
    if (spare_keys) spare_keys[at] = keys[own];
    if (spare_items) store_bits(spare_items, bytes, at, load_bits(job.payload.from, bytes, at));
  }

  // The keys of one block that come before this one.
  static SA_INLINE u32 count_in(const Image* images, u32 first, Image image, u32 own) {
    const Image* block =
        static_cast<const Image*>(__builtin_assume_aligned(images + first, kPackBytes));
    u32 count = 0;
    if (own - first < kBlock) {
#pragma unroll 8
      for (u32 i = 0; i < kBlock; ++i) count += comes_first(block[i], first + i, image, own);
      return count;
    }
    const Image limit = image - (first > own);
#pragma unroll
    for (u32 i = 0; i < kBlock; ++i) count += block[i] <= limit;
    return first > own && image == 0 ? 0 : count;
  }
};

template <class Bits>
struct MergeRuns {
  using Image = ImageOf<Bits>;
  static constexpr u32 kAtOnce = kBytesInFlight / 16;  // searches

  Placer<Bits> placer;
  SortedRuns<Bits> from;
  u32 run;
  u32 ways;

  SA_INLINE void operator()(u32 nth) const {
    const u32 length = placer.job.rows.length, row_begin = nth / length * length;
    const Image* images = from.images + row_begin;
    const Image image = from.images[nth];
    const u32 origin = from.origins[nth], at = nth - row_begin, own = at / run * run;
    const u32 begin = at / (run * ways) * (run * ways), end = std::min(begin + run * ways, length);
    u32 place = begin + at - own;
#pragma unroll 1
    for (u32 first = begin; first < end; first += kAtOnce * run) {
      // A search of no keys stands still behind this one.
      u32 found[kAtOnce], stops[kAtOnce];
      Image limits[kAtOnce];
#pragma unroll
      for (u32 i = 0; i < kAtOnce; ++i) {
        const u32 start = first + i * run;
        const bool counts = start < own || (start > own && start < end && image > 0);
        found[i] = counts ? start : at + 1;
        stops[i] = counts ? std::min(start + run, end) : at + 1;
        limits[i] = image - (start > own);
        place -= found[i];
      }
#pragma unroll 1
      for (u32 step = 1u << (31 - sycl::clz(run)); step; step /= 2) {
#pragma unroll
        for (u32 i = 0; i < kAtOnce; ++i) {
          const u32 next = std::min(found[i] + step, stops[i]);
          found[i] = images[next - 1] <= limits[i] ? next : found[i];
        }
      }
#pragma unroll
      for (const u32 each : found) place += each;
    }
    placer(row_begin, place, image, origin);
  }
};

// The fewest ways with which as few rounds as `most_ways` needs merge all runs.
Index ways_for(Index runs, Index most_ways) {
  int rounds = 1;
  for (Index left = runs; left > most_ways; left = ceil_div(left, most_ways)) ++rounds;
  return first_where<Index>(1, most_ways, [&](Index ways) {
    Index merged = 1;
    for (int round = 0; round < rounds; ++round) merged *= ways;
    return merged >= runs;
  });
}

template <class Bits>
Prepared prepare_few(Launcher& launcher, const SortRequest& request) {
  using Count = CountPlaces<Bits>;
  const auto tuning = launcher.tuning<GpuSortTuning>();
  const Index length = request.rows.length, elements = request.rows.elements();
  const Index units = launcher.compute_units();
  const u32 run = std::min(std::bit_ceil<u64>(length),
                           std::bit_floor<u64>(std::clamp<Index>(
                               tuning.comparisons_per_unit * units / elements, kShortestRun,
                               kLongestRunBytes / sizeof(ImageOf<Bits>))));
  const auto new_runs = [&]() -> SortedRuns<Bits> {
    return {launcher.scratch<ImageOf<Bits>>(elements), launcher.scratch<u32>(elements)};
  };
  const bool in_place = request.is_in_place();
  SortJob<Bits> job(request);
  Count count{
      {job, run < length || in_place ? new_runs() : SortedRuns<Bits>{}}, run, 0, nullptr, nullptr};
  if (in_place) {
    job.keys = count.spare_keys = launcher.scratch<Bits>(elements);
    if (job.payload.from)
      job.payload.from = count.spare_items =
          launcher.scratch<std::byte>(elements * job.payload.bytes);
  }
  const int size = team_size(launcher, count, tuning.places_group_size);
  count.share = std::clamp<Index>(std::bit_ceil<u64>(ceil_div(elements, 2 * units)), Count::kBlock,
                                  std::min<Index>(size, run));

  std::vector<MergeRuns<Bits>> merges;
  SortedRuns<Bits> from = count.placer.runs, spare;
  for (Index sorted = run; from.images; std::swap(from, spare)) {
    const Index ways = ways_for(ceil_div(length, sorted), tuning.most_ways);
    spare = sorted * ways >= length ? SortedRuns<Bits>{} : spare.images ? spare : new_runs();
    merges.push_back({{job, spare}, from, u32(sorted), u32(ways)});
    sorted *= ways;
  }
  return [=, &launcher] {
    const Index groups = request.rows.count * ceil_div<Index>(length, count.share);
    launch<Team>(launcher, "sort.count_places", {groups, size}, count);
    for (const auto& merge : merges) for_each(launcher, "sort.merge_runs", elements, merge);
  };
}

}  // namespace

Prepared prepare_few_keys(Launcher& launcher, const SortRequest& request) {
  return with_width(request.order.dtype.bytes,
                    [&]<class Bits>(Bits) { return prepare_few<Bits>(launcher, request); });
}

}  // namespace sa
