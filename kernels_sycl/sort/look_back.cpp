#include "sort/passes.hpp"

namespace sa {
namespace {

// A team counts every digit of one chunk, and adds that to its row's counts.
template <class Bits>
struct CountAllDigits {
  using Image = ImageOf<Bits>;
  static constexpr int kPasses = sizeof(Bits);

  Pass pass;
  KeyOrder<Image> order;

  void operator()(Team& team) const {
    const Tiling& tiling = pass.tiling;
    const u32 chunk = team.id();
    if (chunk >= tiling.counts().chunks) return;
    const u32 nth_row = tiling.row_of_chunk(chunk);
    const LongRow row = tiling.row(nth_row);
    const u32 first = (chunk - row.first_chunk) * tiling.tiles_per_chunk;
    const Range mine{tiling.tile_range(row, first).begin,
                     tiling.tile_range(row, first + tiling.tiles_per_chunk - 1).end};
    const Bits* keys = static_cast<const Bits*>(pass.route.input.keys);
    const int passes = pass.look_back.passes;
    u32* counts = team.take<u32>(kPasses * kDigits);
    for (int i = team.rank(); i < kPasses * kDigits; i += team.size()) counts[i] = 0;
    team.sync();

    const Image reference = order(keys[row.range.begin]);
    Image varying = 0;
    order.specialised([&](auto image_of) {
      for_each_element(team, keys + mine.begin, static_cast<u32>(mine.size()), [&](Bits key, u32) {
        const Image image = image_of(key);
        varying |= image ^ reference;
        const Image compared = image >> pass.begin_bit & pass.compared;
#pragma unroll
        for (int p = 0; p < kPasses; ++p) {
          increment(counts[p * kDigits + (compared >> p * kDigitBits) % kDigits]);
        }
      });
    });
    team.sync();

    u32* totals = pass.look_back.starts + Index{nth_row} * passes * kDigits;
    for (int i = team.rank(); i < passes * kDigits; i += team.size()) {
      if (counts[i]) GlobalAtomic<u32>(totals[i]).fetch_add(counts[i]);
    }
    varying = team.reduce(varying, Image{0}, BitOr{});
    if (team.rank() == 0) pass.varying[chunk] = varying;
  }
};

}  // namespace

void count_all_digits(Stream& stream, const Pass& pass, Order order) {
  const auto count = [&]<class Bits>(Bits) {
    using Kernel = CountAllDigits<Bits>;
    stream.launch<Team>(
        "sort.count_all",
        {pass.tiling.most.chunks, stream.team_size<Kernel>(kSortTuning.count_group_size),
         local_size<u32>(Kernel::kPasses * kDigits)},
        Kernel{pass, KeyOrder<ImageOf<Bits>>(order)});
  };
  order.dtype.bytes == 8 ? count(u64{}) : count(u32{});

  // A team for each pass of each row.
  auto scan = [=](Team& team) {
    if (team.id() == 0) pass.choose_passes(team);
    u32* starts = pass.look_back.starts + team.id() * kDigits;
    scan_digits(team, starts, [&](int digit, u32 lower, u32) { starts[digit] = lower; });
  };
  stream.launch<Team>("sort.digit_starts",
                      {Index{pass.tiling.most.rows} * pass.look_back.passes,
                       stream.team_size<decltype(scan)>(kDigits)},
                      scan);
}

}  // namespace sa
