// A ruler guesses each key's bin. The guess is known to be right unless it falls near an edge, and
// only then are the edges searched.
#include "ops/histogram/histogram.hpp"

#include "group/histogram.hpp"
#include "group/lanes.hpp"
#include "group/ruler.hpp"
#include "ops/histogram/edges.hpp"
#include "ops/histogram/tuning.hpp"
#include "ops/scatter/scatter.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

struct EqualEdges {
  EdgeMaker maker;
  double first;
  double last;
  const ImageRange* found;
  Edge* edges;

  SA_INLINE void operator()(Index i) const { edges[i] = maker.of_equal(first, last, found, i); }
};

// It leaves few equal edges to the kernel that needs them first.
std::optional<EqualEdges> make_edges(Launcher& launcher, const HistogramRequest& request,
                                     Edge* edges) {
  const Binning& bins = request.bins;
  const EdgeMaker maker(request.dtype, bins.count);
  if (const void* given = bins.edges) {
    for_each(launcher, "histogram.edges", bins.count + 1, [=, dtype = bins.dtype](Index i) {
      edges[i] = maker.of(load_bits(given, dtype.bytes, i), dtype, i);
    });
    return {};
  }
  ImageRange* found = bins.range ? nullptr : launcher.scratch<ImageRange>(1);
  if (found)
    find_range(launcher, found, request.keys, request.dtype, request.rows.elements(),
               Among::kFinite);
  const double first = bins.range ? bins.range->first : 0,
               last = bins.range ? bins.range->second : 0;
  if (launcher.device().has_fp64) {
    const EqualEdges equal{maker, first, last, found, edges};
    if (bins.count < launcher.tuning<HistogramTuning>().few_edges) return equal;
    for_each(launcher, "histogram.equal_edges", bins.count + 1, equal);
    return {};
  }
  const ImageRange known = found ? launcher.download(found, 1)[0] : ImageRange{};
  std::vector<Edge> made;
  for (Index i = 0; i <= bins.count; ++i)
    made.push_back(maker.of_equal(first, last, found ? &known : nullptr, i));
  upload_by_value(launcher, edges, made.data(), made.size() * sizeof(Edge));
  return {};
}

// A guess whose fraction lies strictly between these is in the bin that it names.
struct Margins {
  float low = -kMax<float>;
  float high = kMax<float>;

  SA_INLINE Margins operator+(Margins other) const {
    return {larger(low, other.low), smaller(high, other.high)};
  }
};

template <class Bits>
struct Binner {
  using Image = ImageOf<Bits>;

  struct Gauge {
    Ruler<Bits> ruler;
    Margins margins;
    Image first;  // no key outside these is in a bin
    Image last;
  };

  const Bits* keys;
  DType dtype;
  KeyOrder<Image> order;
  const Edge* edges;
  int bins;
  Gauge* gauge;

  template <class Group>
  SA_INLINE void calibrate(const Group& group) const {
    const Image first = edges[0].image, last = edges[bins].image;
    const Ruler<Bits> ruler(order, {dtype}, first, last, bins);
    Margins margins;
    for (int i = group.rank(); i <= bins; i += group.size()) {
      const auto [image, is_after] = edges[i];
      Margins own;
      if (is_after || image > 0) own.low = ruler.of_image(order, image - !is_after) - i;
      if (!is_after || image < kMax<Bits>)
        own.high = ruler.of_image(order, image + is_after) - (i - 1);
      margins = margins + Margins{i < bins ? own.low : margins.low, i ? own.high : margins.high};
    }
    margins = group.reduce(margins, {}, Plus{});
    if (group.rank() == 0) *gauge = {ruler, margins, first, last};
  }

  // `bins` if it is in none.
  SA_INLINE u32 bin_of(const Gauge& own, Bits key, float guess) const {
    const int bin = std::min<int>(smaller(larger(0.0f, guess), 0x1p30f), bins - 1);
    const float fraction = guess - bin;
    if (fraction > own.margins.low && fraction < own.margins.high) [[likely]]
      return bin;
    const Image image = order(key);
    if (image < own.first || image > own.last) return bins;
    const auto is_ahead = [&](int i) { return !edges[i].is_passed_by(image); };
    if (!is_ahead(bin) && is_ahead(bin + 1)) return bin;
    return std::min<u32>(first_where(0, bins + 1, is_ahead) - 1, bins);
  }
};

// A group counts a piece of a row in local memory.
template <class Bits>
struct CountPieces {
  Binner<Bits> binner;
  Rows rows;
  Index spacing;
  u64* counts;

  SA_INLINE u32* lay_out(LocalMemory& memory) const { return memory.take<u32>(binner.bins + 1); }

  template <class Group>
  void operator()(const Group& group, u32* local) const {
    // The first groups take each row's first piece, and the others one for each mark.
    const Index mark = group.id() - rows.count;
    const Index row = mark < 0 ? group.id() : rows.nearest((mark + 1) * spacing);
    const Range whole = rows.range(row);
    const Index begin = mark < 0 ? whole.begin : (mark + 1) * spacing;
    const Index end = std::min((begin / spacing + 1) * spacing, whole.end);
    if (begin >= end || (mark >= 0 && begin <= whole.begin)) return;

    for (int i = group.rank(); i <= binner.bins; i += group.size()) local[i] = 0;
    const auto gauge = *binner.gauge;
    group.sync();
    const auto count = [&](auto guess_of) __attribute__((always_inline)) {
      for_each_element(group, binner.keys + begin, static_cast<u32>(end - begin),
                       [&](Bits key, u32) __attribute__((always_inline)) {
                         count_one(group, local[binner.bin_of(gauge, key, guess_of(key))]);
                       });
    };
    if (gauge.ruler.reads_floats()) {
      count([&](Bits key) { return gauge.ruler.of_float(key); });
    } else {
      count([&](Bits key) { return gauge.ruler.of_integer(binner.order(key)); });
    }
    group.sync();
    u64* totals = counts + row * binner.bins;
    for (int i = group.rank(); i < binner.bins; i += group.size()) {
      if (end - begin == whole.size()) {
        totals[i] = local[i];
      } else if (local[i]) {
        add_in_halves<GlobalAtomic>(totals[i], local[i]);
      }
    }
  }
};

template <class Bits>
void count_in_pieces(Launcher& launcher, const Binner<Bits>& binner, const Rows& rows,
                     void* counts) {
  const auto tuning = launcher.tuning<HistogramTuning>();
  const Index share = ceil_div(rows.elements(), tuning.pieces_per_unit * launcher.compute_units());
  const Index wanted = std::max({share, tuning.shortest_piece, Index{4} * binner.bins});
  const Index spacing = std::min<Index>(ceil_div<Index>(wanted, 1024) * 1024, 1 << 30);
  const Index groups = rows.count + std::max<Index>(rows.elements() - 1, 0) / spacing;
  const CountPieces<Bits> kernel{binner, rows, spacing, static_cast<u64*>(counts)};
  if (!launcher.gpu_kernels()) return launch<Solo>(launcher, "histogram", {groups, 1}, kernel);
  const Index items =
      std::min(tuning.group_size, (rows.elements() / rows.count + binner.bins) / 16);
  launch<Team>(launcher, "histogram", {groups, team_size(launcher, kernel, items)}, kernel);
}

// Each key's bin among those of all rows, or -1.
template <class Bits>
Indices slots_of(Launcher& launcher, const Binner<Bits>& binner, const Rows& rows,
                 void* wide = nullptr) {
  Indices slots{wide, wide || rows.count * binner.bins > kMax<std::int32_t>};
  if (!wide) slots.data = launcher.scratch<std::byte>(rows.elements() * slots.bytes());
  for_each(launcher, "histogram.slots", rows.elements(), [=](Index i) {
    const Bits key = binner.keys[i];
    const int bin =
        binner.bin_of(*binner.gauge, key, binner.gauge->ruler.of_key(binner.order, key));
    const Index row = rows.count > 1 ? rows.nearest(i) : 0;
    const Range own = rows.range(row);
    slots.set(i, bin < binner.bins && i >= own.begin && i < own.end ? row * binner.bins + bin : -1);
  });
  return slots;
}

}  // namespace

void histogram(Launcher& launcher, const HistogramRequest& request) {
  const Rows& rows = request.rows;
  const Index bins = request.bins.count, count = rows.elements();
  if (rows.count == 0 || bins == 0)
    return launcher.fill(request.results, 0xff, request.gives_slots * count * sizeof(Index));
  Edge* edges = launcher.scratch<Edge>(bins + 1);
  const std::optional<EqualEdges> left = make_edges(launcher, request, edges);
  const auto tuning = launcher.tuning<HistogramTuning>();
  const bool fits = (bins + 1) * sizeof(u32) + kPackBytes <= free_local_bytes(launcher) / 2;
  const bool in_pieces = !request.gives_slots && !request.weights && fits &&
                         (rows.count == 1 || count / rows.count >= tuning.shortest_row);
  // The pieces add to their row's counts.
  Index zeros = in_pieces ? rows.count * bins : 0;
  u64* counts = static_cast<u64*>(request.results);
  if (zeros > tuning.few_edges) launcher.fill(counts, 0, std::exchange(zeros, 0) * sizeof(u64));
  with_width(request.dtype.bytes, [&]<class Bits>(Bits) {
    const Binner<Bits> binner{static_cast<const Bits*>(request.keys),
                              request.dtype,
                              KeyOrder<ImageOf<Bits>>({request.dtype}),
                              edges,
                              static_cast<int>(bins),
                              launcher.scratch<typename Binner<Bits>::Gauge>(1)};
    const auto prepare = [=](auto& group) __attribute__((always_inline)) {
      for (Index i = group.rank(); i < zeros; i += group.size()) counts[i] = 0;
      binner.calibrate(group);
    };
    if (left) {
      launch_either(launcher, "histogram.gauge", 1, tuning.group_size,
                    [=, make = *left](auto& group) {
                      for (Index i = group.rank(); i <= bins; i += group.size()) make(i);
                      group.sync();
                      prepare(group);
                    });
    } else {
      launch_either(launcher, "histogram.gauge", 1, tuning.group_size, prepare);
    }
    if (request.gives_slots)
      return static_cast<void>(slots_of(launcher, binner, rows, request.results));
    if (in_pieces) return count_in_pieces(launcher, binner, rows, request.results);
    Reduction reduction{request.weights,
                        request.result_dtype,
                        count,
                        1,
                        request.weights ? Operator::kSum : Operator::kCount,
                        request.result_dtype,
                        request.results};
    scatter_reduce(launcher, {&reduction, 1}, slots_of(launcher, binner, rows), count,
                   rows.count * bins);
  });
}

}  // namespace sa
