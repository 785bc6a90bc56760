// One row that fits the cache, for several cores. Each reads all of it, keeps the keys between two
// pivots and sorts those, so no second launch has to merge them.
#include "ops/sort/cpu_cached.hpp"
#include "ops/sort/job.hpp"

namespace sa {
namespace {

// For each set of lanes, their numbers in turn, in four bits each.
constexpr auto kPacked = [] {
  std::array<u32, 1 << kBatch> table{};
  for (u32 lanes = 0; lanes < table.size(); ++lanes) {
    for (int lane = kBatch; lane-- > 0;) {
      if (lanes >> lane & 1) table[lanes] = table[lanes] << 4 | lane;
    }
  }
  return table;
}();

// Writes the chosen lanes side by side, and anything after them. It returns their number.
template <class Image>
SA_INLINE u32 store_packed(Image* to, Batch<Image> values, auto chosen) {
  const u32 lanes = any_bits(lane_bits(chosen, 0));
  const Batch<u32> sources = Batch<u32>(kPacked[lanes]) >> 4 * lane_numbers() & (kBatch - 1);
  store_lanes(to, map_lanes(sources, [&](u32 source) { return values[source]; }));
  return sycl::popcount(lanes);
}

template <class Bits>
struct SortSharedRow {
  using Image = ImageOf<Bits>;
  static constexpr u32 kSamples = 128;

  SortJob<Bits> job;
  Placed<Image>* buffers;  // two of the row's length for each item
  bool is_bare;            // see SortCachedRows

  static SA_INLINE u32* lay_out(LocalMemory& memory) {
    return memory.take<u32>(kCountedDigits << kMostDigitBits);
  }

  // The images from `low` to `high`.
  struct Part {
    Image low;
    Image high;

    SA_INLINE auto holds(auto images) const { return images - low <= high - low; }
  };

  void operator()(const Solo& solo, u32* counts) const {
    const SortJob<Bits> job = this->job;  // in registers, whatever the stores may alias
    const u32 length = job.rows.length;
    Placed<Image>* mine = buffers + 2 * length * solo.id();
    const Part part = part_of(solo);
    if (part.low > part.high) return;

    // One read finds how many keys come before this item's, and packs those.
    Batch<Image> lost = 0, earlier = 0, low = kMax<Image>, high = 0;
    Image* images = reinterpret_cast<Image*>(mine);
    u32 count = 0;
    const auto take = [&](u32 at, auto exist) __attribute__((always_inline)) {
      const Batch<Image> keys = load_batch<Image>(job.keys + at), own = job.order(keys);
      lost |= job.order.template usual_keys<Bits>(own) ^ keys;
      earlier -= exist & (own < part.low);
      low = smaller(low, own), high = larger(high, own);
      if (is_bare) count += store_packed<Image>(images + count, own, exist & part.holds(own));
    };
    u32 done = 0;
    for (; done + kBatch <= length; done += kBatch) take(done, -1);
    take(length - kBatch, count_lanes<Image, kBatch>() + (length - kBatch) >= done);
    const Part range{std::max(least_of(low), part.low), std::min(greatest_of(high), part.high)};
    const u32 first = sum_of(earlier);
    if (!is_bare || any_bits(lost)) return sort_placed(job, part, range, first, mine, counts);
    if (count == 0) return;

    auto* bare = reinterpret_cast<Bare<Image>*>(images);
    const Image* sorted =
        &CachedSort(bare, bare + count, count, counts).sorted(range.low, range.high)->image;
    u32 i = 0;
    for (; i + kBatch <= count; i += kBatch)
      store_lanes(job.sorted_keys + first + i,
                  job.order.template usual_keys<Bits>(load_batch<Image>(sorted + i)));
    for (; i < count; ++i)
      job.sorted_keys[first + i] = job.order.template usual_keys<Bits>(sorted[i]);
  }

  static SA_INLINE void sort_placed(const SortJob<Bits>& job, Part part, Part range, u32 first,
                                    Placed<Image>* mine, u32* counts) {
    const u32 length = job.rows.length;
    u32 count = 0;
    const auto keep = [&](Image image, u32 origin) __attribute__((always_inline)) {
      mine[count] = {image, origin};
      count += part.holds(image);
    };
    u32 done = 0;
    for (; done + kBatch <= length; done += kBatch) {
      const Batch<Image> images = job.order(load_batch<Image>(job.keys + done));
#pragma unroll
      for (int i = 0; i < kBatch; ++i) keep(images[i], done + i);
    }
    for (; done < length; ++done) keep(job.order(job.keys[done]), done);
    if (count == 0) return;
    const Placed<Image>* sorted =
        CachedSort(mine, mine + count, count, counts).sorted(range.low, range.high);
    const auto move = [&]<class T>(T* to, const T* from) __attribute__((always_inline)) {
      in_batches(
          count, [&](int i) -> T { return from ? from[sorted[i].origin] : sorted[i].origin; },
          [&](int i, T item) { to[first + i] = item; });
    };
    if (job.sorted_keys) move(job.sorted_keys, job.keys);
    if (!job.payload.to) return;
    with_width(job.payload.bytes, [&]<class T>(T) {
      move(static_cast<T*>(job.payload.to), static_cast<const T*>(job.payload.from));
    });
  }

  // Each item finds the same pivots in one sample.
  SA_INLINE Part part_of(const Solo& solo) const {
    Image samples[kSamples];
    const u32 stride = job.rows.length / kSamples;
    for (u32 i = 0; i < kSamples; ++i)
      samples[i] = job.order(job.keys[i * stride + (u64{(i + 1) * 0x9e3779b9u} * stride >> 32)]);
    // The least image that so many samples do not exceed.
    const auto pivot = [&](u32 nth) {
      return first_where<Image>(0, kMax<Image>, [&](Image image) {
        Batch<Image> passed = 0;
        for (u32 i = 0; i < kSamples; i += kBatch)
          passed -= load_batch<Image>(samples + i) <= image;
        return sum_of(passed) >= nth * kSamples / u32(solo.groups());
      });
    };
    const Image high = solo.id() + 1 < solo.groups() ? pivot(solo.id() + 1) : kMax<Image>;
    if (solo.id() == 0) return {0, high};
    const Image before = pivot(solo.id());
    return before == high ? Part{1, 0} : Part{before + 1, high};
  }
};

}  // namespace

Prepared prepare_shared_row(Launcher& launcher, const SortRequest& request) {
  const Rows& rows = request.rows;
  const auto tuning = launcher.tuning<CpuSortTuning>();
  if (rows.count > 1 || rows.ragged() || rows.length > tuning.cached_row || request.is_in_place() ||
      !request.is_whole())
    return nullptr;
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) -> Prepared {
    using Element = Placed<ImageOf<Bits>>;
    const Index affordable = kSortBufferBytes / (2 * rows.length * Index{sizeof(Element)});
    const Index items = std::min({Index{launcher.compute_units()},
                                  rows.length / tuning.shortest_share, affordable, kMostSharers});
    if (items < 2) return nullptr;
    const SortSharedRow<Bits> kernel{SortJob<Bits>(request),
                                     launcher.scratch<Element>(2 * rows.length * items),
                                     !request.payload.to};
    return [=, &launcher] { launch<Solo>(launcher, "sort.shared_row", {items, 1}, kernel); };
  });
}

}  // namespace sa
