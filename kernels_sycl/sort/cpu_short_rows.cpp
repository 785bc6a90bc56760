// Rows that one CPU work-item sorts in its cache.
#include "group/rank.hpp"
#include "sort/job.hpp"

namespace sa {
namespace {

template <class Bits>
struct SortCachedRows {
  using Image = ImageOf<Bits>;
  static constexpr int kPasses = sizeof(Bits);

  struct Element {
    Image image;
    u32 origin;
  };

  SortJob<Bits> job;
  Element* buffers;  // two of `capacity` for each item
  Index capacity;
  Index batch;  // neighbouring rows that one item takes at a time

  void operator()(Solo& solo) const {
    u32* counts = solo.take<u32>(kPasses * kDigits);
    Element* mine = buffers + 2 * capacity * solo.id();
    for (Index first = solo.id() * batch; first < job.rows.count; first += solo.groups() * batch) {
      for (Index nth = first; nth < std::min(first + batch, job.rows.count); ++nth) {
        const Range row = job.rows.range(nth);
        if (row.size() > capacity) continue;
        Element* sorted = mine;
        Element* spare = mine + capacity;
        if (row.size() <= kSortTuning.cpu_insertion_row) {
          by_insertion(job.keys + row.begin, row.size(), sorted);
        } else {
          by_digits(job.keys + row.begin, row.size(), counts, sorted, spare);
        }
        job.permute(solo, row, spare, [&](int i) { return sorted[i].origin; });
      }
    }
  }

  SA_INLINE void by_insertion(const Bits* keys, u32 length, Element* sorted) const {
    for (u32 i = 0; i < length; ++i) {
      const Image image = job.compared(keys[i]);
      u32 place = i;
      for (; place > 0 && image < sorted[place - 1].image; --place)
        sorted[place] = sorted[place - 1];
      sorted[place] = {image, i};
    }
  }

  SA_INLINE void by_digits(const Bits* keys, u32 length, u32* counts, Element*& sorted,
                           Element*& spare) const {
    const auto digit = [](Image image, int pass) { return (image >> pass * kDigitBits) % kDigits; };
    for (int i = 0; i < kPasses * kDigits; ++i) counts[i] = 0;
    const SortJob<Bits> job = this->job;  // in registers, whatever the stores may alias
    for (u32 i = 0; i < length; ++i) {
      const Image image = job.compared(keys[i]);
      sorted[i] = {image, i};
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) ++counts[pass * kDigits + digit(image, pass)];
    }
    for (int pass = 0; pass < kPasses; ++pass) {
      u32* next = counts + pass * kDigits;
      if (next[digit(sorted[0].image, pass)] == length) continue;
      for (u32 d = 0, start = 0; d < kDigits; ++d) start += std::exchange(next[d], start);
      for (u32 i = 0; i < length; ++i) {
        const Element element = sorted[i];
        spare[next[digit(element.image, pass)]++] = element;
      }
      std::swap(sorted, spare);
    }
  }
};

}  // namespace

Prepared prepare_cached_rows(Stream& stream, const SortRequest& request) {
  return with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) -> Prepared {
    using Kernel = SortCachedRows<Bits>;
    using Element = typename Kernel::Element;
    const Rows& rows = request.rows;
    const Index capacity = std::min(rows.longest, kSortTuning.cpu_row);
    const Index batch = std::max<Index>(4096 * rows.count / rows.elements(), 1);
    const Index budget = (8 << 20) + rows.elements() * sizeof(Bits) / 16;
    const Index items = std::min({ceil_div(rows.count, batch), Index{4} * stream.compute_units(),
                                  budget / (2 * capacity * Index{sizeof(Element)})});
    const Kernel kernel{SortJob<Bits>(request), stream.scratch<Element>(2 * capacity * items),
                        capacity, batch};
    return [&stream, kernel, items] {
      stream.launch<Solo>("sort.cached_rows",
                          {items, 1, local_size<u32>(Kernel::kPasses * kDigits)}, kernel);
    };
  });
}

}  // namespace sa
