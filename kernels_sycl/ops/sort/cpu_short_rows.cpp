// Rows that one CPU work-item sorts in its cache. It makes passes over at most three digits of the
// keys' range, and leaves what little disorder remains to insertion.
#include "group/batch.hpp"
#include "group/split.hpp"
#include "ops/sort/job.hpp"

namespace sa {
namespace {

constexpr int kMostDigitBits = 11, kCountedDigits = 3;

template <class Image>
struct Bare {
  Image image;
};

template <class Image>
struct Placed {
  Image image;
  u32 origin;
};

// A stable sort of elements whose images lie in [low, high].
template <class Element>
class CachedSort {
  using Image = decltype(Element::image);

 public:
  SA_INLINE CachedSort(Element* elements, Element* spare, u32 length, u32* counts)
      : elements_(elements), spare_(spare), length_(length), counts_(counts) {}

  // It gives the buffer that ends up holding them.
  SA_INLINE Element* sorted(Image low, Image high) {
    const int bits = 8 * sizeof(Image) - sycl::clz(high - low),
              length_bits = 32 - sycl::clz(length_);
    const int widest = std::clamp(length_bits - 1, 5, kMostDigitBits);
    if (bits == 0 || (length_ <= kInsertionRow && insert(kMax<Index>))) return elements_;
    const int digits = ceil_div(bits, widest), width = ceil_div(bits, digits);
    // The first round takes the top digits. If that fails, others take all, from the lowest.
    int shift = std::max(digits - kCountedDigits, 0) * width;
    for (bool is_first = true;; is_first = false) {
      const int used = std::min(ceil_div(bits - shift, width), kCountedDigits);
      count(low, shift, width, used);
      const bool is_spread = is_first && used == kCountedDigits &&
                             length_bits + 4 <= bits - shift - width && is_flat(width);
#pragma unroll 1
      for (int digit = is_spread; digit < used; ++digit)
        scatter(low, shift + digit * width, width, counts_ + (digit << width));
      if (is_first && (shift > 0 || is_spread)) {
        if (insert(kMovesPerKey * Index{length_})) return elements_;
        shift = 0;
      } else if ((shift += used * width) >= bits) {
        return elements_;
      }
    }
  }

 private:
  SA_INLINE void count(Image low, int shift, int width, int used) {
    const u32 mask = (1u << width) - 1;
    u32 *first = counts_, *second = first + mask + 1, *third = second + mask + 1;
    for (int i = 0; i < kCountedDigits << width; i += kBatch)
      store_lanes(counts_ + i, Batch<u32>(0));
    const auto add = [&](auto also) __attribute__((always_inline)) {
#pragma unroll 2
      for (u32 i = 0; i < length_; ++i) {
        const Image digits = (elements_[i].image - low) >> shift;
        ++first[digits & mask];
        also(digits >> width);
      }
    };
    if (used == 1) return add([](Image) {});
    if (used == 2) return add([&](Image digits) { ++second[digits & mask]; });
    add([&](Image digits) { ++second[digits & mask], ++third[digits >> width & mask]; });
  }

  // Whether the top digit spreads the keys so evenly that two digits tell nearly all apart.
  SA_INLINE bool is_flat(int width) const {
    u32 most = 0;
    for (u32 i = 2u << width; i < 3u << width; ++i) most = std::max(most, counts_[i]);
    return most <= (8 * length_ >> width) + 4;
  }

  SA_INLINE void scatter(Image low, int shift, int width, u32* next) {
    const u32 mask = (1u << width) - 1;
    const auto digit = [=](Image image) -> u32 { return (image - low) >> shift & mask; };
    if (next[digit(elements_[0].image)] == length_) return;
    for (u32 d = 0, start = 0; d <= mask; ++d) start += std::exchange(next[d], start);
    const Element* from = elements_;
    Element* to = spare_;
    in_batches(
        length_, [=](int i) { return from[i]; },
        [=](int, Element element) { to[next[digit(element.image)]++] = element; });
    std::swap(elements_, spare_);
  }

  // False if it stopped for want of moves. Equal images keep their order either way.
  SA_INLINE bool insert(Index moves) {
    for (u32 i = 1; i < length_; ++i) {
      const Element element = elements_[i];
      if (element.image >= elements_[i - 1].image) continue;
      u32 place = i;
      for (; place > 0 && element.image < elements_[place - 1].image; --place)
        elements_[place] = elements_[place - 1];
      elements_[place] = element;
      if ((moves -= i - place) < 0) return false;
    }
    return true;
  }

  Element* elements_;
  Element* spare_;
  const u32 length_;
  u32* const counts_;
};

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
      if (row.size() > capacity ||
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
