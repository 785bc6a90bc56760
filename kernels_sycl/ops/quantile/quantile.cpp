#include "array/row_lists.hpp"
#include "group/split.hpp"
#include "ops/quantile/search.hpp"
#include "ops/quantile/tuning.hpp"
#include "ops/sort/sort.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

template <class Bits>
struct Job {
  using Image = ImageOf<Bits>;

  const Bits* keys;
  KeyOrder<Image> order;
  Rows rows;
  Wanted wanted;
  Neighbours* found;  // [row]

  template <class Group, class Key, class ImageOfKey>
  static SA_INLINE Seen count(const Group& group, const Search& search, Bins bins, int bin_bits,
                              const Key* keys, u32 count, ImageOfKey image_of) {
    group.sync();
    for (int i = group.rank(); i < 1 << bin_bits; i += group.size()) bins.table()[i] = 0;
    group.sync();
    const Bracket<Image> range{Image(search.range.low), Image(search.range.high)};
    const int shift = range.shift_for(bin_bits);
    const Seen seen = search.read<Image>(group, keys, count, image_of, [&](Image image) {
      bins.add(group, range.bin_of(image, shift));
    });
    group.sync();
    return seen;
  }
};

// A group for each row. Once few enough keys are left, it holds them in local memory.
template <class Bits>
struct SearchRows {
  using Image = ImageOf<Bits>;

  Job<Bits> job;
  RowList tasks;
  Index each;         // tasks that a group takes in a row
  Index longest_row;  // longer ones are another launch's
  u32 capacity;
  u32 few;

  struct Local {
    Bins bins;
    Reached* reached;
    u32* count;
    Image* held;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    return {Bins(memory), memory.take<Reached>(1), memory.take<u32>(1),
            memory.take<Image>(capacity + kBatch)};
  }

  template <class Group>
  void operator()(const Group& group, Local local) const {
    const Index all = tasks.size();
    for (Index first = group.id() * each; first < all; first += group.groups() * each) {
      for (Index nth = first; nth < std::min(first + each, all); ++nth) {
        const Range row = job.rows.range(tasks[nth]);
        if (row.size() > longest_row) continue;
        const Neighbours found = search_row(group, local, job.keys + row.begin, row.size());
        if (group.rank() == 0) job.found[tasks[nth]] = found;
      }
    }
  }

  template <class Group>
  SA_INLINE Neighbours search_row(const Group& group, Local local, const Bits* keys,
                                  u32 size) const {
    Search search{{0, kMax<Bits>}, size};
    for (u32 held = 0; !search.is_done;) {
      if (!held && search.within <= capacity) {
        held = search.within;
        const Seen seen = hold(group, local, search, keys, size);
        if (search.note(seen, job.wanted); search.is_done) break;
        if (held <= few) {
          search.count_ranks(group, local.held, held);
          break;
        }
        search.range = seen.within;
      }
      const int bin_bits = std::min<int>(32 - sycl::clz(held ? held : size), kBinBits);
      const Seen seen =
          held ? job.count(group, search, local.bins, bin_bits, local.held, held, Held{})
               : job.count(group, search, local.bins, bin_bits, keys, size, job.order);
      if (search.note(seen, job.wanted); !search.is_done)
        search.narrow(group, *local.reached, seen, local.bins.table(), bin_bits);
    }
    return search.found;
  }

  template <class Group>
  SA_INLINE Seen hold(const Group& group, Local local, const Search& search, const Bits* keys,
                      u32 size) const {
    group.sync();
    if (group.rank() == 0) *local.count = 0;
    group.sync();
    u32 own = 0;
    const Seen seen = search.read<Image>(group, keys, size, job.order, [&](Image image) {
      const u32 slot =
          std::is_same_v<Group, Solo> ? own++ : LocalAtomic<u32>(*local.count).fetch_add(1);
      local.held[slot] = image;
    });
    group.sync();
    return seen;
  }
};

// A long row is cut into pieces. Each round has a launch that counts them, and one that narrows.
template <class Bits>
struct SearchPieces {
  static constexpr int kRounds = ceil_div<int>(8 * sizeof(Bits), kBinBits);

  Job<Bits> job;
  Index spacing;
  Search* searches;  // [slot]. A row has two marks or more, so half its first one is its own slot.
  u64* totals;       // [slot][bin]; zeros between rounds
  Seen* seen;        // [mark]
  int step;

  static SA_INLINE Bins lay_out(LocalMemory& memory) { return Bins(memory); }

  template <class Group>
  void operator()(const Group& group, Bins bins) const {
    const Index mark = group.id(), row = job.rows.nearest(mark * spacing);
    const Pieces pieces(job.rows.range(row), spacing);
    if (pieces.row.size() < 2 * spacing || !pieces.has(mark)) return;
    const Index slot = pieces.first_mark / 2;
    u64* total = totals + slot * kMostBins;
    const bool narrows = step % 2;
    if (narrows && mark != pieces.first_mark) return;
    Search search =
        step < 2 ? Search{{0, kMax<Bits>}, static_cast<u64>(pieces.row.size())} : searches[slot];
    if (search.is_done) return;

    if (!narrows) {
      const Range piece = pieces[pieces.at(mark)];
      const Seen own =
          job.count(group, search, bins, kBinBits, job.keys + piece.begin, piece.size(), job.order);
      if (group.rank() == 0) seen[mark] = own;
      for (int i = group.rank(); i < kMostBins; i += group.size()) {
        if (bins.table()[i]) GlobalAtomic<u64>(total[i]).fetch_add(bins.table()[i]);
      }
      return;
    }
    Seen all;
    for (Index i = group.rank(); i < pieces.marks; i += group.size()) all = all + seen[mark + i];
    all = group.reduce(all, {}, Plus{});
    if (search.note(all, job.wanted); !search.is_done)
      search.narrow(group, *reinterpret_cast<Reached*>(bins.table()), all, total, kBinBits);
    group.sync();
    for (int i = group.rank(); i < kMostBins; i += group.size()) total[i] = 0;
    if (group.rank() > 0) return;
    searches[slot] = search;
    job.found[row] = search.found;
  }
};

template <class Bits>
void search(Launcher& launcher, const Job<Bits>& job) {
  const auto tuning = launcher.tuning<QuantileTuning>();
  const Rows& rows = job.rows;
  const Launcher::Phase phase(launcher);
  const Index units = launcher.compute_units();
  const Index spacing = std::clamp<Index>(ceil_div(rows.elements(), tuning.pieces_per_unit * units),
                                          tuning.shortest_piece, Index{1} << 30);
  if (rows.longest >= 2 * spacing) {
    using Kernel = SearchPieces<Bits>;
    const Index marks = ceil_div(rows.elements(), spacing);
    const Index slots = rows.count == 1 && !rows.ragged() ? 1 : marks / 2 + 1;
    Kernel kernel{job,
                  spacing,
                  launcher.scratch<Search>(slots),
                  launcher.zeros<u64>(slots * kMostBins),
                  launcher.scratch<Seen>(marks),
                  0};
    for (; kernel.step < 2 * Kernel::kRounds; ++kernel.step)
      launch_either(launcher, "quantile.pieces", marks, tuning.group_size, kernel);
    if (!rows.ragged()) return;
  }

  const auto search_rows = [&](RowList tasks, Index longest, Index typical) {
    const Index each = std::max<Index>(tuning.keys_per_group / std::max<Index>(typical, 1), 1);
    const SearchRows<Bits> kernel{
        job,
        tasks,
        each,
        longest,
        static_cast<u32>(std::min<Index>({tuning.held, longest, rows.longest})),
        static_cast<u32>(tuning.few)};
    const Index groups = std::min(ceil_div(tasks.most, each),
                                  tasks.rows ? tuning.listed_groups_per_unit * units : kMax<Index>);
    if (!launcher.gpu_kernels())
      return launch<Solo>(launcher, "quantile.rows", {groups, 1}, kernel);
    const Index wanted = typical / (tasks.most < units ? 4 : tuning.keys_per_item);
    launch<Team>(launcher, "quantile.rows",
                 {groups, team_size(launcher, kernel, std::min<Index>(wanted, tuning.group_size))},
                 kernel);
  };
  const Index typical = rows.elements() / rows.count, limit = tuning.short_row;
  if (typical > limit || rows.longest <= limit)
    return search_rows({rows.count}, 2 * spacing - 1, typical);
  search_rows(list_rows(launcher, rows, {limit, limit, limit, limit}).back(), 2 * spacing - 1,
              spacing);
  search_rows({rows.count}, limit, typical);
}

// From the images of the two keys around a quantile to its result.
template <class Real>
struct Interpolator {
  explicit Interpolator(const QuantileRequest& request)
      : dtype(request.dtype),
        result(request.result_dtype),
        order({dtype}),
        results(request.results) {}

  SA_INLINE Real number(u64 image) const {
    const u64 shared = dtype.kind == Kind::kBool ? image : 0;  // by the bools, or by both zeros
    const u64 bits = order.key_of(image, &shared) & kMax<u64> >> (64 - 8 * dtype.bytes);
    return RealPerRow{bits, nullptr, dtype}.at<Real>(0);
  }

  SA_INLINE void write(Index at, Neighbours pair) const {
    Real value = std::numeric_limits<Real>::quiet_NaN();
    if (pair.exist()) value = number(pair.lower);
    if (pair.lower < pair.upper) {
      // As NumPy does, from the nearer end; but a gap that is not finite must not make a NaN.
      const Real low = value, high = number(pair.upper), gap = high - low;
      const Real weight = pair.fraction * Real{0x1p-64f}, rest = -pair.fraction * Real{0x1p-64f};
      value = gap - gap != 0  ? low * rest + high * weight
              : weight < rest ? low + gap * weight
                              : high - gap * rest;
    }
    store_bits(results, result.bytes, at, bits_as(result, value));
  }

  DType dtype;
  DType result;
  KeyOrder<u64> order;
  void* results;
};

template <class Real>
void by_sorting(Launcher& launcher, const QuantileRequest& request) {
  const Rows rows = request.rows;
  const DType dtype = request.dtype;
  void* sorted = launcher.scratch<std::byte>(rows.elements() * dtype.bytes);
  prepare_sort(launcher, {request.keys, sorted, {}, rows, {dtype}, 0, 8 * dtype.bytes})();
  const RealPerRow shares{0, request.shares_on_device, request.shares.dtype};
  const Interpolator<Real> results(request);
  const Share lone =
      shares.data ? Share({}, 0, request.method) : Share(request.shares, 0, request.method);
  const auto read = [=, method = request.method, skipna = request.skipna](Index at) {
    const Index nth = at / rows.count;
    const Range row = rows.range(at - nth * rows.count);
    const auto image = [&](Index i) {
      return results.order(load_bits(sorted, dtype.bytes, row.begin + i));
    };
    const auto is_nan = [&](Index i) { return image(i) == kMax<u64> >> (64 - 8 * dtype.bytes); };
    Index count = row.size();
    if (dtype.has_nan() && count && is_nan(count - 1))
      count = skipna ? first_where<Index>(0, count, is_nan) : 0;
    Neighbours found = Neighbours::none();
    if (count) {
      const auto [rank, fraction] = (shares.data ? Share(shares, nth, method) : lone).among(count);
      found = {image(rank), image(rank + (fraction > 0)), fraction};
    }
    results.write(at, found);
  };
  for_each(launcher, "quantile.read_sorted", request.share_count * rows.count, read);
}

template <class Real>
void by_searching(Launcher& launcher, const QuantileRequest& request) {
  const Rows& rows = request.rows;
  Neighbours* found = launcher.scratch<Neighbours>(rows.count);
  const Interpolator<Real> results(request);
  for (Index nth = 0; nth < request.share_count; ++nth) {
    const Wanted wanted{
        {request.shares, nth, request.method}, request.dtype.has_nan(), request.skipna};
    with_width(request.dtype.bytes, [&]<class Bits>(Bits) {
      search(launcher, Job<Bits>{static_cast<const Bits*>(request.keys),
                                 KeyOrder<ImageOf<Bits>>({request.dtype}), rows, wanted, found});
    });
    for_each(launcher, "quantile.interpolate", rows.count,
             [=, first = nth * rows.count](Index row) { results.write(first + row, found[row]); });
  }
}

}  // namespace

bool many_shares(const Launcher& launcher, Index count) {
  return count > launcher.tuning<QuantileTuning>().most_selected;
}

void quantile(Launcher& launcher, const QuantileRequest& request) {
  if (request.rows.count == 0) return;
  const bool is_wide = request.result_dtype.bytes == 8;
  const Rows& rows = request.rows;
  const Index few =
      launcher.tuning<QuantileTuning>().sorted_keys_per_unit * launcher.compute_units();
  const bool are_few = launcher.gpu_kernels() && request.share_count == 1 && rows.count == 1 &&
                       !rows.ragged() && rows.length <= few;
  if (are_few || many_shares(launcher, request.share_count))
    return (is_wide ? by_sorting<double> : by_sorting<float>)(launcher, request);
  (is_wide ? by_searching<double> : by_searching<float>)(launcher, request);
}

}  // namespace sa
