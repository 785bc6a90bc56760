// Rows that fit in local memory.
#include "group/rank.hpp"
#include "ops/sort/job.hpp"

namespace sa {
namespace {

// A team packs the tiny rows among its own side by side, and merge-sorts them all at once: each key
// finds its place in a short run by counting, and then in ever longer ones by binary search.
template <class Bits>
struct SortTinyRows {
  using Image = ImageOf<Bits>;
  static constexpr int kItems = kTinyRows.keys_per_item;
  static constexpr int kRun = 8;
  static constexpr int kMaxGroupSize = kTinyRows.group_size;
  static constexpr int kResidentGroups = kTinyRows.resident_groups;

  SortJob<Bits> job;
  int rows_per_team;  // at most one for each item
  int tiny;           // at most kItems for each item

  struct Local {
    Index* begins;  // of each row in the array
    int* starts;    // of each row among the packed keys
    Image* images;
    Image* spare;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    const int size = memory.group_size;
    return {memory.take<Index>(size), memory.take<int>(size + 1), memory.take<Image>(size * kItems),
            memory.take<Image>(size * kItems)};
  }

  // A key, and where it and its row lie among the packed keys.
  struct Key {
    Image image = 0;
    int row_start = 0;
    int length = 0;  // 0 if the item has no key here
    int place = 0;
  };

  void operator()(const Team& team, Local local) const {
    const int capacity = team.size() * kItems;
    auto [begins, starts, images, spare] = local;
    const Payload& payload = job.payload;

    // Give each row its place among the packed keys.
    const Range mine = block_of(team.id(), rows_per_team, job.rows.count);
    const int rows = mine.size();
    const Range range = team.rank() < rows ? job.rows.range(mine.begin + team.rank()) : Range{};
    const Scanned<int> packed = team.scan<int>(range.size() <= tiny ? range.size() : 0, 0, Plus{});
    if (packed.total == 0) return;
    begins[team.rank()] = range.begin;
    starts[team.rank()] = packed.before;
    if (team.rank() == 0) starts[team.size()] = packed.total;
    team.sync();

    for (int first = 0, last; first < rows; first = last) {
      const int base = starts[first];
      last =
          first_where(first + 1, rows, [&](int row) { return starts[row + 1] - base > capacity; });
      const int count = starts[last] - base;

      // Load as many whole rows as fit.
      Key keys[kItems];
      Bits bits[kItems];
      int owners[kItems];
      int longest = 0;
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int at = team.first_striped(kItems) + i * team.sub.width();
        if (at >= count) continue;
        const int row =
            first_where(first, last - 1, [&](int r) { return starts[r + 1] > base + at; });
        keys[i] = {0, starts[row] - base, starts[row + 1] - starts[row], base + at - starts[row]};
        bits[i] = job.keys[begins[row] + keys[i].place];
        owners[i] = row;
        longest = std::max(longest, keys[i].length);
      }
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (keys[i].length)
          images[keys[i].row_start + keys[i].place] = keys[i].image = job.compared(bits[i]);
      }
      longest = team.reduce(longest, 0, Larger{});
      team.sync();

      // Sort.
#pragma unroll
      for (Key& key : keys) {
        if (key.length) place_in_run(key, images);
      }
      for (int run = kRun; run < longest; run *= 2) {
        std::swap(images, spare);
#pragma unroll
        for (const Key& key : keys) {
          if (key.length) images[key.row_start + key.place] = key.image;
        }
        team.sync();
        merge(keys, images, run);
      }

      // Write, once all is read, since this may be in place.
      u64 items[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (!keys[i].length || !payload.to) continue;
        const int column = team.first_striped(kItems) + i * team.sub.width() - keys[i].row_start;
        const Index position = begins[owners[i]] + column;
        items[i] = payload.from       ? load_bits(payload.from, payload.bytes, position)
                   : payload.absolute ? position
                                      : column;
      }
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (!keys[i].length) continue;
        const Index position = begins[owners[i]] + keys[i].place;
        if (job.sorted_keys) job.sorted_keys[position] = bits[i];
        if (payload.to) store_bits(payload.to, payload.bytes, position, items[i]);
      }
    }
  }

  static SA_INLINE void place_in_run(Key& key, const Image* images) {
    const int first = key.place & -kRun;
    const int own = key.place - first;
    key.place = first;
#pragma unroll
    for (int j = 0; j < kRun; ++j) {
      if (first + j < key.length)
        key.place += comes_first(images[key.row_start + first + j], j, key.image, own);
    }
  }

  // Each key adds to its place the keys of the neighbouring run that precede it.
  static SA_INLINE void merge(Key (&keys)[kItems], const Image* images, int run) {
    int found[kItems], start[kItems], end[kItems];
    Image limit[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      // A key of the left run wins ties, so it counts only what is smaller.
      const bool left = (keys[i].place & run) == 0;
      limit[i] = keys[i].image - left;
      found[i] = start[i] = keys[i].row_start + ((keys[i].place ^ run) & -run);
      end[i] = keys[i].length && !(left && keys[i].image == 0)
                   ? std::min(start[i] + run, keys[i].row_start + keys[i].length)
                   : start[i];
    }
    for (int step = run; step > 0; step /= 2) {
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const int next = found[i] + step;
        if (next <= end[i] && images[next - 1] <= limit[i]) found[i] = next;
      }
    }
#pragma unroll
    for (int i = 0; i < kItems; ++i) keys[i].place = (keys[i].place & ~run) + found[i] - start[i];
  }
};

// A team takes a row through all its digits. Only images and indices move until the end.
template <class Bits, bool kIsLight = false>
struct SortLocalRows {
  using Image = ImageOf<Bits>;
  static constexpr TileTuning kTuning = kIsLight            ? kLightLocalRows
                                        : sizeof(Bits) == 8 ? kWideLocalRows
                                                            : kLocalRows;
  static constexpr int kItems = kTuning.keys_per_item;
  static constexpr int kMaxGroupSize = kTuning.group_size;
  static constexpr int kResidentGroups = kTuning.resident_groups;

  SortJob<Bits> job;
  RowList list;

  struct Local {
    DigitRanker ranker;
    u16* origins;
    Image* stage;  // for the images, and at the end for the payload
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    const u32 slots = memory.group_size * kItems;
    const bool wider = job.payload.from && job.payload.bytes > Index{sizeof(Image)};
    return {DigitRanker(memory), memory.take<u16>(slots),
            memory.take<Image>(wider ? 2 * slots : slots)};
  }

  int size_for(const Launcher& launcher, Index longest) const {
    const Index wanted = std::min<Index>(ceil_div<Index>(longest, kItems), kMaxGroupSize);
    return team_size(launcher, *this, std::bit_ceil<u64>(wanted));
  }

  void operator()(const Team& team, Local local) const {
    const auto [ranker, origins, stage] = local;
    const Index rows = list.size();
    for (Index nth = team.id(); nth < rows; nth += team.groups()) {
      const Range row = job.rows.range(list[nth]);
      order_row(team, ranker, row, origins, stage);
      job.permute(team, row, stage, [&](int i) { return origins[i]; });
      team.sync();
    }
  }

  SA_INLINE void order_row(const Team& team, const DigitRanker& ranker, Range row, u16* origins,
                           Image* stage) const {
    const int length = row.size();
    const int used = (length + team.size() - 1) >> sycl::ctz(team.size());
    const int first = team.first_striped(used);
    const int width = team.sub.width();

    // Load. The padding has the largest digits and comes last, so it stays last.
    Image images[kItems];
    const Bits* keys = job.keys + row.begin;
    load_striped(images, keys + first, width, std::min(length - first, used * width));
    const Image reference = job.compared(keys[0]);
    Image varying = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i >= used) continue;
      const bool real = first + i * width < length;
      images[i] = real ? job.compared(images[i]) : kMax<Image>;
      if (real) varying |= images[i] ^ reference;
      origins[first + i * width] = first + i * width;
    }
    varying = team.reduce(varying, Image{0}, BitOr{});

    for (int shift = 0; shift < job.bits; shift += kDigitBits) {
      if ((varying >> shift) % kDigits == 0) continue;
      u32 slots[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) slots[i] = (images[i] >> shift) % kDigits;
      ranker.rank(team, slots, used, [] {});
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i >= used) continue;
        slots[i] += origins[first + i * width] << 16;
      }
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i >= used) continue;
        stage[slots[i] & 0xffff] = images[i];
        origins[slots[i] & 0xffff] = slots[i] >> 16;
      }
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i >= used) continue;
        images[i] = stage[first + i * width];
      }
    }
    team.sync();
  }
};

}  // namespace

Index longest_tiny_row(const Launcher& launcher, const SortRequest& request) {
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    using Kernel = SortTinyRows<Bits>;
    const Index size = team_size<Kernel>(launcher, Kernel::kMaxGroupSize);
    return std::min<Index>(launcher.tuning<GpuSortTuning>().tiny_row, size * Kernel::kItems);
  });
}

void sort_tiny_rows(Launcher& launcher, const SortRequest& request, Index tiny) {
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    using Kernel = SortTinyRows<Bits>;
    const Rows& rows = request.rows;
    const int size = team_size<Kernel>(launcher, Kernel::kMaxGroupSize);
    // Ragged rows go in large shares, which pack better and are passed quickly if they are not
    // tiny.
    const Index groups =
        launcher.tuning<GpuSortTuning>().tiny_groups_per_unit * launcher.compute_units();
    const Index share = rows.ragged() ? rows.count / groups : 0;
    const int rows_per_team = std::clamp<Index>(
        std::max(share, size * Kernel::kItems / std::min(rows.longest, tiny)), 1, size);
    launch<Team>(launcher, "sort.tiny_rows", {ceil_div<Index>(rows.count, rows_per_team), size},
                 Kernel{SortJob<Bits>(request), rows_per_team, static_cast<int>(tiny)});
  });
}

Index longest_local_row(const Launcher& launcher, const SortRequest& request) {
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) -> Index {
    const SortLocalRows<Bits> kernel{SortJob<Bits>(request), {}};
    return kernel.size_for(launcher, kMax<int>) * kernel.kItems;
  });
}

void sort_local_rows(Launcher& launcher, const SortRequest& request, RowList list, Index longest) {
  if (list.most == 0) return;
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const auto tuning = launcher.tuning<GpuSortTuning>();
    const auto run = [&](const auto& kernel) {
      const int size = kernel.size_for(launcher, longest);
      const Index items = tuning.local_items_per_unit * launcher.compute_units();
      const Index groups = list.rows ? std::min<Index>(list.most, items / size) : list.most;
      launch<Team>(launcher, "sort.local_rows", {groups, size}, kernel);
    };
    const SortJob<Bits> job(request);
    // With fewer keys to an item, few rows are done sooner.
    if constexpr (sizeof(Bits) == 4) {
      const SortLocalRows<Bits, true> light{job, list};
      if (list.most * longest <= tuning.light_keys_per_unit * launcher.compute_units() &&
          longest <= light.size_for(launcher, longest) * light.kItems)
        return run(light);
    }
    run(SortLocalRows<Bits>{job, list});
  });
}

}  // namespace sa
