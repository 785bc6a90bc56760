#include "array/array.hpp"
#include "array/tuning.hpp"
#include "group/batch.hpp"
#include "group/key_order.hpp"
#include "group/select.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

constexpr Index kSampledKeys = 4096;

template <class Bits>
struct FindRange {
  using Image = ImageOf<Bits>;

  const Bits* keys;
  Index count;
  Index part;
  bool samples;
  KeyOrder<Image> order;
  Image most;  // the largest magnitude that counts
  Image magnitude;
  ImageRange* ranges;

  template <class Images>
  SA_INLINE void take(Images& low, Images& high, Images bits) const {
    const auto counts = (bits & magnitude) <= most;
    low = smaller(low, counts ? order(bits) : low);
    high = larger(high, counts ? order(bits) : high);
  }

  template <class Group>
  void operator()(const Group& group) const {
    Bracket<Image> found;
    Range mine = block_of(group.id(), part, count);
    if (samples) {
      // Uneven steps, since keys may have a period.
      const u32 step = std::min<Index>(count / kSampledKeys, kMax<u32>);
#pragma unroll 8
      for (Index i = group.rank(); i < kSampledKeys; i += group.size())
        take<Image>(found.low, found.high,
                    keys[i * step + (u64(u32(i) * 0x9e37'79b9) * step >> 32)]);
      mine.begin = mine.end - 1;
    } else if constexpr (std::is_same_v<Group, Solo>) {
      Batch<Image> low = found.low, high = found.high;
      for (; mine.size() >= kBatch; mine.begin += kBatch)
        take(low, high, load_batch<Image>(keys + mine.begin));
      found = {least_of(low), greatest_of(high)};
    }
    for_each_element(group, keys + mine.begin, static_cast<u32>(mine.size()),
                     [&](Bits key, u32) { take<Image>(found.low, found.high, key); });
    found = group.reduce(found, {}, Plus{});
    if (group.rank() == 0)
      ranges[group.id()] =
          found.low > found.high ? ImageRange{} : ImageRange{found.low, found.high};
  }
};

}  // namespace

void find_range(Launcher& launcher, ImageRange* range, const void* keys, DType dtype, Index count,
                Among among) {
  const auto tuning = launcher.tuning<ArrayTuning>();
  const bool samples = among == Among::kSample && count > 4 * kSampledKeys;
  const Index share = ceil_div(count, tuning.range_parts_per_unit * launcher.compute_units());
  const Index part = samples ? count : std::clamp<Index>(share, tuning.nan_block, 1 << 30);
  const Index parts = std::max<Index>(ceil_div(count, part), 1);
  ImageRange* ranges = parts > 1 ? launcher.scratch<ImageRange>(parts) : range;
  with_width(dtype.bytes, [&]<class Bits>(Bits) {
    using Image = ImageOf<Bits>;
    const bool is_choosy = among == Among::kFinite && dtype.is_float();
    const Image most = is_choosy ? infinity_bits(dtype) - 1 : kMax<Image>;
    launch_either(launcher, "range", parts, tuning.group_size,
                  FindRange<Bits>{static_cast<const Bits*>(keys), count, part, samples,
                                  KeyOrder<Image>({dtype}), most, kMax<Bits> >> 1, ranges});
  });
  launch_either(launcher, "range.join", parts > 1, tuning.group_size, [=](auto& group) {
    Bracket<u64> all;
    for (Index i = group.rank(); i < parts; i += group.size())
      all = all + Bracket<u64>{ranges[i].low, ranges[i].high};
    all = group.reduce(all, {}, Plus{});
    if (group.rank() == 0) *range = {all.low, all.high};
  });
}

}  // namespace sa
