#include "ops/sort/passes.hpp"

namespace sa {
namespace {

// A team counts every digit of one chunk, and adds that to its row's counts.
template <class Bits>
struct CountAllDigits {
  using Image = ImageOf<Bits>;
  static constexpr int kPasses = sizeof(Bits);

  Pass pass;
  KeyOrder<Image> order;

  using Counts = Histogram<u32, kPasses>;
  static SA_INLINE Counts lay_out(LocalMemory& memory) { return Counts(memory); }

  void operator()(const Team& team, Counts counts) const {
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
    counts.clear(team);
    team.sync();

    const Image reference = order(keys[row.range.begin]);
    Image varying = 0;
    order.specialised([&](auto image_of) {
      for_each_element(team, keys + mine.begin, static_cast<u32>(mine.size()), [&](Bits key, u32) {
        const Image image = image_of(key);
        varying |= image ^ reference;
        counts.add_all_digits(team, static_cast<Image>(image >> pass.begin_bit & pass.compared));
      });
    });
    team.sync();

    counts.add_to(team, pass.look_back.starts + Index{nth_row} * passes * kDigits, passes);
    varying = team.reduce(varying, Image{0}, BitOr{});
    if (team.rank() == 0) pass.varying[chunk] = varying;
  }
};

}  // namespace

void count_all_digits(Launcher& launcher, const Pass& pass, Order order) {
  const auto count = [&]<class Bits>(Bits) {
    using Kernel = CountAllDigits<Bits>;
    launch<Team>(launcher, "sort.count_all",
                 {pass.tiling.most.chunks,
                  team_size<Kernel>(launcher, launcher.tuning<GpuSortTuning>().count_group_size)},
                 Kernel{pass, KeyOrder<ImageOf<Bits>>(order)});
  };
  order.dtype.bytes == 8 ? count(u64{}) : count(u32{});

  // A team for each pass of each row.
  auto scan = [=](const Team& team) {
    if (team.id() == 0) pass.choose_passes(team);
    u32* starts = pass.look_back.starts + team.id() * kDigits;
    const auto count_of = [&](u32 digit) { return starts[digit]; };
    scan_entries(team, kDigits, count_of, [&](u32 digit, u32 lower) { starts[digit] = lower; });
  };
  launch<Team>(launcher, "sort.digit_starts",
               {Index{pass.tiling.most.rows} * pass.look_back.passes,
                team_size<decltype(scan)>(launcher, kDigits)},
               scan);
}

}  // namespace sa
