// Selection for a k that local memory cannot hold: a histogram pass for each digit of the k-th key,
// a pass that counts each piece's winners, and one that writes them in index order. Few keys share
// the first two digits, so each piece sets those aside, and only the last pass reads the rest
// again.
#include "group/histogram.hpp"
#include "ops/top_k/job.hpp"

namespace sa {
namespace {

struct Tally {
  u64 better;
  u64 tied;

  SA_INLINE Tally operator+(Tally other) const {
    return {better + other.better, tied + other.tied};
  }
};

// What a piece has set aside, and how many of its other keys win.
struct Aside {
  u32 count;
  u32 better;
};

template <class Bits>
struct SelectByPasses {
  using Image = ImageOf<Bits>;
  static constexpr int kDigitPasses = sizeof(Bits);
  static constexpr int kSteps = kDigitPasses + 2;
  static constexpr int kAsideStep = 2;
  static constexpr Index kAsideShare = 32;  // one in so many of a piece's keys has room

  TopKJob<Bits> job;
  Index spacing;
  u64* histograms;  // [row][pass][digit]
  Tally* tallies;   // [group]; null if all keys win
  Aside* asides;    // [group]
  Bits* aside_keys;
  int step;

  // The winners are the keys below `image`, and the first `ties` of those that equal it.
  struct Threshold {
    Image image = kMax<Image>;
    u64 ties = kMax<u64>;
    bool final = true;
    int digits = 0;  // that were read
  };

  struct Local {
    Histogram<> counts;
    u32* set_aside;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {Histogram<>(memory), memory.take<u32>(1)};
  }

  void operator()(const Team& team, Local local) const {
    // Each row has a first piece, and a further one for each mark.
    const Rows& rows = job.request.rows;
    const Index mark = team.id() - rows.count;
    const Index row = mark < 0 ? team.id() : rows.nearest(mark * spacing);
    const Range range = rows.range(row);
    const Pieces pieces(range, spacing, 1);
    if (mark >= 0 && !pieces.has(mark)) return;
    const Index nth = mark < 0 ? 0 : pieces.at(mark);
    const Range piece = pieces[nth];
    const Threshold threshold = range.size() > job.request.k ? replay(team.sub, row) : Threshold{};

    const Range room{piece.begin / kAsideShare, piece.end / kAsideShare};
    const Bits* keys = job.keys() + piece.begin;
    Aside left{static_cast<u32>(piece.size()), 0};
    if (threshold.digits > kAsideStep && step <= kDigitPasses &&
        asides[team.id()].count <= room.size()) {
      keys = aside_keys + room.begin;
      left = asides[team.id()];
    }

    if (step < kDigitPasses) {
      if (!threshold.final) count_digits(team, local, keys, left.count, room, row, threshold.image);
    } else if (step == kDigitPasses) {
      u32 better = team.rank() == 0 ? left.better : 0, tied = 0;
      for_each_element(team, keys, left.count, [&](Bits key, u32) {
        better += job.order(key) < threshold.image;
        tied += job.order(key) == threshold.image;
      });
      const Tally tally = team.reduce(Tally{better, tied}, {}, Plus{});
      if (team.rank() == 0) tallies[team.id()] = tally;
    } else {
      Tally before{};
      if (!tallies && team.rank() == 0) before.better = piece.begin - range.begin;
      for (Index i = team.rank(); tallies && i < nth; i += team.size()) {
        before = before + tallies[i == 0 ? row : rows.count + pieces.first_mark + i - 1];
      }
      write(team, piece, row, threshold, team.reduce(before, {}, Plus{}));
      if (nth == 0) job.pad(team, row, std::min(range.size(), job.request.k));
    }
  }

  // What the histograms so far say. Until it is final, `image` has only its upper digits.
  SA_INLINE Threshold replay(const SubGroup& sub, Index row) const {
    Threshold threshold{0, static_cast<u64>(job.request.k), false};
    for (int pass = 0; pass < std::min(step, kDigitPasses); ++pass) {
      const int shift = (kDigitPasses - 1 - pass) * kDigitBits;
      const Pick<u64> pick =
          pick_digit(sub, histograms + (row * kDigitPasses + pass) * kDigits, threshold.ties);
      threshold.image |= Image{pick.digit} << shift;
      threshold.ties -= pick.lower;
      ++threshold.digits;
      if (pick.equal == threshold.ties)
        return {threshold.image | ((Image{1} << shift) - 1), kMax<u64>, true, threshold.digits};
    }
    return threshold;
  }

  SA_INLINE void count_digits(const Team& team, Local local, const Bits* keys, u32 count,
                              Range room, Index row, Image upper_digits) const {
    local.counts.clear(team);
    if (team.rank() == 0) *local.set_aside = 0;
    team.sync();
    const int shift = (kDigitPasses - 1 - step) * kDigitBits;
    const bool sets_aside = kAsideStep < kDigitPasses && step == kAsideStep;
    const u32 slots = room.size();
    u32 better = 0;
    bool has_room = sets_aside;
    for_each_element(team, keys, count, [&](Bits key, u32) {
      const Image image = job.order(key), digit = (image ^ upper_digits) >> shift;
      better += image < upper_digits;
      if (digit >= kDigits) return;
      local.counts.add(team, digit);
      if (!has_room) return;
      const u32 slot = LocalAtomic<u32>(*local.set_aside).fetch_add(1);
      if ((has_room = slot < slots)) aside_keys[room.begin + slot] = key;
    });
    team.sync();
    local.counts.add_to(team, histograms + (row * kDigitPasses + step) * kDigits);
    if (!sets_aside) return;
    better = team.reduce(better, 0u, Plus{});
    if (team.rank() == 0) asides[team.id()] = {*local.set_aside, better};
  }

  SA_INLINE void write(const Team& team, Range piece, Index row, Threshold threshold,
                       Tally before) const {
    constexpr int kItems = kBytesInFlight / 16;
    const SubGroup& sub = team.sub;
    const RowWriter writer = job.writer(row);
    const Index origin = job.request.rows.origin(row);
    const bool is_held = writer.holds(piece.end - origin);
    for (Index tile = piece.begin; tile < piece.end; tile += kItems * team.size()) {
      const Index first = tile + team.first_striped(kItems);
      Image keys[kItems];
      u32 kinds[kItems];  // 1 for better, 2^16 for tied, so that one sum counts both
      u32 sum = 0;
      load_striped(keys, job.keys() + first, sub.width(), piece.end - first);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const Image image = job.order(keys[i]);
        const bool real = first + i * sub.width() < piece.end;
        sum += kinds[i] = !real || image > threshold.image ? 0
                          : image < threshold.image        ? 1
                                                           : 1 << 16;
      }
      const Scanned<u32> scanned = team.scan(sum, 0u, Plus{});
      u32 earlier = sub.from_lane(scanned.before, 0);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const SubGroup::Mask better = sub.ballot(kinds[i] == 1);
        const SubGroup::Mask tied = sub.ballot(kinds[i] > 1);
        if (!(better | tied)) continue;
        const auto count = [&](SubGroup::Mask lanes) -> u32 {
          return sycl::popcount(better & lanes) + (sycl::popcount(tied & lanes) << 16);
        };
        const Tally ahead = before + unpack(earlier + count(sub.lanes_below()));
        if (kinds[i] == 1 || (kinds[i] > 1 && ahead.tied < threshold.ties)) {
          writer.write<Bits>(ahead.better + std::min(ahead.tied, threshold.ties), keys[i],
                             first + i * sub.width() - origin, is_held);
        }
        earlier += count(~SubGroup::Mask{0});
      }
      before = before + unpack(scanned.total);
    }
  }

  static SA_INLINE Tally unpack(u32 sum) { return {sum & 0xffff, sum >> 16}; }
};

}  // namespace

void select_by_passes(Stream& stream, const TopKRequest& request, u32* overflowed) {
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    using Kernel = SelectByPasses<Bits>;
    const GpuTopKTuning& tuning = stream.gpu_tuning(kTopKTuning);
    const Rows& rows = request.rows;
    const auto groups_for = [&](Index spacing) {
      return rows.count + ceil_div(rows.elements(), spacing);
    };
    const Index resident = tuning.radix_groups_per_unit * stream.compute_units();
    Index spacing =
        std::clamp<Index>(rows.elements() / (2 * resident), tuning.radix_piece, Index{1} << 30);
    while (spacing > tuning.shortest_radix_piece && groups_for(spacing / 2) <= resident) {
      spacing /= 2;
    }
    const Index groups = groups_for(spacing);
    Kernel kernel{{request, overflowed}, spacing, nullptr, nullptr, nullptr, nullptr,
                  Kernel::kSteps - 1};
    if (rows.longest > request.k) {
      kernel.step = 0;
      kernel.histograms = stream.zeros<u64>(rows.count * Kernel::kDigitPasses * kDigits);
      kernel.tallies = stream.scratch<Tally>(groups);
      if (Kernel::kAsideStep < Kernel::kDigitPasses) {
        kernel.asides = stream.scratch<Aside>(groups);
        kernel.aside_keys = stream.scratch<Bits>(rows.elements() / Kernel::kAsideShare);
      }
    }
    const int size = team_size<Kernel>(stream, tuning.group_size);
    for (; kernel.step < Kernel::kSteps; ++kernel.step) {
      launch<Team>(stream, "top_k.pass", {groups, size}, kernel);
    }
  });
}

}  // namespace sa
