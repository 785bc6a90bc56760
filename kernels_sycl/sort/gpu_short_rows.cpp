// Rows that fit in local memory.
#include "group/rank.hpp"
#include "sort/job.hpp"

namespace sa {
namespace {

// A team packs the tiny rows among its own side by side. Each key then counts those that precede it.
template <class Bits>
struct SortTinyRows {
  using Image = ImageOf<Bits>;

  SortJob<Bits> job;
  int rows_per_team;  // at most one for each item
  int tiny;
  int capacity;

  std::size_t local_bytes(int size) const {
    return local_size<Index>(size) + local_size<int>(size + 1) + local_size<Image>(capacity) +
           local_size<Bits>(capacity) + local_size<u16>(capacity) +
           local_size<std::byte>(job.payload.from ? capacity * job.payload.bytes : 0);
  }

  void operator()(Team& team) const {
    Index* begins = team.take<Index>(team.size());
    int* starts = team.take<int>(team.size() + 1);
    Image* images = team.take<Image>(capacity);
    Bits* keys = team.take<Bits>(capacity);
    u16* owners = team.take<u16>(capacity);
    void* items = team.take<std::byte>(0);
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
      last = first_where(first + 1, rows, [&](int row) { return starts[row + 1] - base > capacity; });
      const int count = starts[last] - base;

      // Stage as many whole rows as fit.
      for (int i = team.rank(); i < count; i += team.size()) {
        const int row = first_where(first, last - 1, [&](int r) { return starts[r + 1] > base + i; });
        const Index position = begins[row] + (base + i - starts[row]);
        owners[i] = row;
        keys[i] = job.keys[position];
        images[i] = job.compared(keys[i]);
        if (payload.from) {
          store_bits(items, payload.bytes, i, load_bits(payload.from, payload.bytes, position));
        }
      }
      team.sync();

      // Count and write.
      for (int i = team.rank(); i < count; i += team.size()) {
        const int row = owners[i];
        const int begin = starts[row] - base;
        const int end = starts[row + 1] - base;
        const Image image = images[i];
        int place = 0;
#pragma unroll 4
        for (int j = begin; j < end; ++j) place += comes_first(images[j], j, image, i);
        const Index position = begins[row] + place;
        if (job.sorted_keys) job.sorted_keys[position] = keys[i];
        if (!payload.to) continue;
        const u64 index = (payload.absolute ? begins[row] : 0) + i - begin;
        store_bits(payload.to, payload.bytes, position,
                   payload.from ? load_bits(items, payload.bytes, i) : index);
      }
      team.sync();
    }
  }
};

// A team takes a row through all its digits. Only images and indices move until the end.
template <class Bits>
struct SortLocalRows {
  using Image = ImageOf<Bits>;
  static constexpr PassTuning kTuning = local_tuning(sizeof(Bits));
  static constexpr int kItems = kTuning.keys_per_item;
  static constexpr int kMaxGroupSize = kTuning.group_size;
  static constexpr int kResidentGroups = kTuning.resident_groups;

  SortJob<Bits> job;
  RowList list;

  std::size_t local_bytes(int size, int width) const {
    const std::size_t staged = std::max<Index>(sizeof(Image), job.payload.from ? job.payload.bytes : 0);
    return DigitRanker::local_bytes(size, width) + size * kItems * (sizeof(u16) + staged);
  }

  int team_size(const Stream& stream, Index longest) const {
    const Index wanted = std::min<Index>(ceil_div<Index>(longest, kItems), kMaxGroupSize);
    return stream.team_size<SortLocalRows>(std::bit_ceil<u64>(wanted),
                                           [&](int size, int width) { return local_bytes(size, width); });
  }

  void operator()(Team& team) const {
    const DigitRanker ranker(team);
    u16* origins = team.take<u16>(team.size() * kItems);
    Image* stage = team.take<Image>(0);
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
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      images[i] = i < used && first + i * width < length ? keys[first + i * width] : 0;
    }
    const Image reference = job.compared(keys[0]);
    Image varying = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (i >= used) break;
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
      ranker.rank(slots, used);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i >= used) break;
        slots[i] += origins[first + i * width] << 16;
      }
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i >= used) break;
        stage[slots[i] & 0xffff] = images[i];
        origins[slots[i] & 0xffff] = slots[i] >> 16;
      }
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (i >= used) break;
        images[i] = stage[first + i * width];
      }
    }
    team.sync();
  }
};

}  // namespace

void sort_tiny_rows(Stream& stream, const SortRequest& request) {
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    using Kernel = SortTinyRows<Bits>;
    const Rows& rows = request.rows;
    const int tiny = tune("T_TINY", kSortTuning.tiny_row);
    Kernel kernel{SortJob<Bits>(request), 0, tiny, static_cast<int>(kSortTuning.tiny_keys_per_round)};
    const int size = stream.team_size<Kernel>(kSortTuning.tiny_group_size,
                                              [&](int size, int) { return kernel.local_bytes(size); });
    // Ragged rows may mostly be too long for this kernel, and then large shares are passed quickly.
    const Index share = rows.ragged() ? rows.count / (8 * stream.compute_units()) : 0;
    kernel.rows_per_team = std::clamp<Index>(
        std::max(share, kernel.capacity / std::min<Index>(rows.longest, tiny)), 1, size);
    stream.launch<Team>("sort.tiny_rows",
                        {ceil_div<Index>(rows.count, kernel.rows_per_team), size, kernel.local_bytes(size)},
                        kernel);
  });
}

Index longest_local_row(const Stream& stream, const SortRequest& request) {
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) -> Index {
    const SortLocalRows<Bits> kernel{SortJob<Bits>(request), {}};
    return kernel.team_size(stream, kMax<int>) * kernel.kItems;
  });
}

void sort_local_rows(Stream& stream, const SortRequest& request, RowList list, Index longest) {
  if (list.most == 0) return;
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    using Kernel = SortLocalRows<Bits>;
    const Kernel kernel{SortJob<Bits>(request), list};
    const int size = kernel.team_size(stream, longest);
    const int width = stream.limits<Team, Kernel>().sub_group_width;
    const Index groups =
        list.rows ? std::min<Index>(list.most, stream.compute_units() * 8192 / size) : list.most;
    stream.launch<Team>("sort.local_rows", {groups, size, kernel.local_bytes(size, width)}, kernel);
  });
}

}  // namespace sa
