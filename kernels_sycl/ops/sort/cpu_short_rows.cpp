// Rows that each fit the cache of one CPU work-item.
#include "group/split.hpp"
#include "ops/sort/cpu_few_values.hpp"

namespace sa {
namespace {

template <class Bits>
struct SortCachedRows {
  using Image = ImageOf<Bits>;

  SortJob<Bits> job;
  Placed<Image>* buffers;  // two of `capacity` for each item
  Index capacity;
  Turns turns;
  bool is_bare;       // the images are all that must move, if the keys can be had back from them
  const u8* is_left;  // if not null: for each batch of rows, whether it is yet to be sorted

  static SA_INLINE u32* lay_out(LocalMemory& memory) {
    return memory.take<u32>(kCountedDigits << kMostDigitBits);
  }

  void operator()(const Solo& solo, u32* counts) const {
    const SortJob<Bits> job = this->job;  // in registers, whatever the stores may alias
    Placed<Image>* mine = buffers + 2 * capacity * solo.id();
    turns.visit_mine(solo, [&](Index nth) {
      if (is_left && !is_left[nth / kBatch]) return;
      const Range row = job.rows.range(nth);
      if (row.size() > capacity || FewValues(job, row, counts).sort(mine) ||
          (is_bare && sort_bare(job, row, reinterpret_cast<Image*>(mine), counts)))
        return;
      Image low = kMax<Image>, high = 0;
      for (u32 i = 0; i < row.size(); ++i) {
        mine[i] = {job.compared(job.keys[row.begin + i]), i};
        low = std::min(low, mine[i].image);
        high = std::max(high, mine[i].image);
      }
      Placed<Image>* spare = mine + row.size();
      const Placed<Image>* sorted = CachedSort(mine, spare, row.size(), counts).sorted(low, high);
      job.permute(solo, row, sorted == mine ? spare : mine,
                  [&](int i) { return sorted[i].origin; });
    });
  }

  // False, and nothing done, if some key differs from the usual one with its image.
  static SA_INLINE bool sort_bare(const SortJob<Bits>& job, Range row, Image* images, u32* counts) {
    const u32 length = row.size();
    if (length < kBatch) return false;
    const auto each_batch = [&](auto visit) __attribute__((always_inline)) {
      for (u32 i = 0; i < length; i += kBatch) [[clang::always_inline]]
        visit(std::min(i, length - kBatch));
    };
    Batch<Image> lost = 0, low = kMax<Image>, high = 0;
    each_batch([&](u32 i) {
      const Batch<Image> keys = load_batch<Image>(job.keys + row.begin + i), own = job.order(keys);
      lost |= job.order.template usual_keys<Bits>(own) ^ keys;
      low = smaller(low, own);
      high = larger(high, own);
      store_lanes(images + i, own);
    });
    if (any_bits(lost)) return false;
    auto* bare = reinterpret_cast<Bare<Image>*>(images);
    const Image* sorted = &CachedSort(bare, bare + length, length, counts)
                               .sorted(least_of(low), greatest_of(high))
                               ->image;
    each_batch([&](u32 i) {
      store_lanes(job.sorted_keys + row.begin + i,
                  job.order.template usual_keys<Bits>(load_batch<Image>(sorted + i)));
    });
    return true;
  }
};

}  // namespace

Prepared prepare_cached_rows(Launcher& launcher, const SortRequest& request) {
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) -> Prepared {
    using Kernel = SortCachedRows<Bits>;
    using Element = Placed<ImageOf<Bits>>;
    const Rows& rows = request.rows;
    const auto tuning = launcher.tuning<CpuSortTuning>();
    const Index capacity = std::min(rows.longest, tuning.cached_row);
    const Turns turns(rows.count, rows.elements(), tuning.keys_per_turn);
    const Index budget = kSortBufferBytes + rows.elements() * sizeof(Bits) / kSortBufferShare;
    const Index items = std::min({turns.count(), tuning.items_per_unit * launcher.compute_units(),
                                  budget / (2 * capacity * Index{sizeof(Element)})});
    u8* is_left = suits_network(launcher, request)
                      ? launcher.scratch<u8>(ceil_div<Index>(rows.count, kBatch))
                      : nullptr;
    const Kernel kernel{SortJob<Bits>(request),
                        launcher.scratch<Element>(2 * capacity * items),
                        capacity,
                        turns,
                        !request.payload.to && request.is_whole(),
                        is_left};
    return [=, &launcher] {
      if (is_left) sort_by_network(launcher, request, is_left);
      launch<Solo>(launcher, "sort.cached_rows", {items, 1}, kernel);
    };
  });
}

}  // namespace sa
