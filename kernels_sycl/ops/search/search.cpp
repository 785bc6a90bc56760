// Binary searches, several at once in each work-item. Many of them in one array first make a guide:
// where each step of a ruler begins in the array. It replaces most of a search's far reads by one.
#include "ops/search/search.hpp"

#include "array/array.hpp"
#include "group/exact.hpp"
#include "group/lanes.hpp"
#include "group/ruler.hpp"
#include "ops/search/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

template <class Bits>
struct Searcher {
  using Image = ImageOf<Bits>;

  SearchRequest request;
  KeyOrder<Image> order;
  const Side* sides;  // if the values only stand for those of another dtype
  Index block;
  u32 cells = 0;
  Ruler<Bits>* ruler = nullptr;
  u32* guide = nullptr;

  SA_INLINE const Bits* keys() const { return static_cast<const Bits*>(request.sorted); }

  SA_INLINE u32 cell_of(const Ruler<Bits>& steps, Bits key) const {
    const float guess = order(key) == kMax<Bits> ? kMax<float> : steps.of_key(order, key);
    return static_cast<int>(smaller(larger(0.0f, guess), static_cast<float>(cells - 1)));
  }

  void make_guide(Launcher& launcher) const {
    for_each(launcher, "search.ruler", 1, [*this](Index) {
      // Not from the very ends, which may be far out.
      const Index margin = request.length / 1024;
      *ruler = Ruler<Bits>(order, request.order, order(keys()[margin]),
                           order(keys()[request.length - 1 - margin]), cells);
    });
    for_each(launcher, "search.guide", cells + 1, [*this](Index cell) {
      const Ruler<Bits> steps = *ruler;
      guide[cell] = first_where<u32>(0, request.length,
                                     [&](u32 i) { return cell_of(steps, keys()[i]) >= cell; });
    });
  }

  // The answer lies from `low` to `low + left`, and keys up to `limit` come before it.
  struct Start {
    Image limit;
    Index origin;
    Index low;
    Index left;
  };

  SA_INLINE Start start_of(Index nth, Bits value) const {
    const Side side = sides ? sides[nth] : Side::kEqual;
    const bool passes = side == Side::kEqual ? request.passes_equal
                                             : (side == Side::kAbove) != request.order.descending;
    const Index origin =
        request.rows > 1 ? nth / (request.count / request.rows) * request.length : 0;
    const Image image = order(value);
    if (side == Side::kNan) return {0, origin, origin + request.length, 0};
    if (!passes && image == 0) return {0, origin, origin, 0};
    if (!guide) return {image - !passes, origin, origin, request.length};
    const u32* cell = guide + cell_of(*ruler, value);
    return {image - !passes, 0, cell[0], std::max<Index>(Index{cell[1]} - cell[0], 0)};
  }

  template <class Group>
  void operator()(const Group& workers) const {
    constexpr int kAtOnce = std::is_same_v<Group, Solo> ? 16 : 4;
    using Positions = Lanes<Index, kAtOnce>;
    const Range mine = block_of(workers.id(), block, request.count);
    const Index last = request.rows * request.length - 1;
    for (Index first = mine.begin + workers.rank(); first < mine.end;
         first += kAtOnce * workers.size()) {
      const auto nth = [&](int i) { return std::min(first + i * workers.size(), mine.end - 1); };
      const auto values = make_lanes<kAtOnce>(
          [&](int i) { return static_cast<const Bits*>(request.values)[nth(i)]; });
      Start starts[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) starts[i] = start_of(nth(i), values[i]);
      const auto limits = make_lanes<kAtOnce>([&](int i) { return starts[i].limit; });
      Positions low = make_lanes<kAtOnce>([&](int i) { return starts[i].low; });
      Positions left = make_lanes<kAtOnce>([&](int i) { return starts[i].left; });
#pragma unroll 1
      for (Index most = greatest_of(left); most; most >>= 1) {
        const Positions half = left >> 1;
        const auto probed = map_lanes(smaller(low + half, Positions(last)),
                                      [&](Index i) -> Image { return keys()[i]; });
        const Positions step = convert_lanes<Index>(order(probed) <= limits) & (left - half);
        low += step;
        left = half;
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) request.results.set(nth(i), low[i] - starts[i].origin);
    }
  }
};

}  // namespace

void search(Launcher& launcher, const SearchRequest& given) {
  SearchRequest request = given;
  const DType dtype = request.order.dtype;
  const Index count = request.count;
  Side* sides = nullptr;
  if (request.dtype != dtype) {
    void* nearest = launcher.scratch<std::byte>(count * dtype.bytes);
    sides = launcher.zeros<Side>(count);
    truncate(launcher, nearest, dtype, sides, given.values, given.dtype, count);
    request.values = nearest;
  }
  const auto tuning = launcher.tuning<SearchTuning>();
  const Index cells =
      std::min(std::min(count, request.length) / tuning.keys_per_cell, tuning.most_cells);
  with_width(dtype.bytes, [&]<class Bits>(Bits) {
    Searcher<Bits> searcher{request, KeyOrder<ImageOf<Bits>>(request.order), sides,
                            4 * worker_block(launcher, ceil_div<Index>(count, 4))};
    if (request.rows == 1 && request.length <= kMax<u32> && cells >= tuning.fewest_cells) {
      searcher.cells = cells;
      searcher.ruler = launcher.scratch<Ruler<Bits>>(1);
      searcher.guide = launcher.scratch<u32>(cells + 1);
      searcher.make_guide(launcher);
    }
    launch_workers(launcher, "search", ceil_div(count, searcher.block), searcher);
  });
}

}  // namespace sa
