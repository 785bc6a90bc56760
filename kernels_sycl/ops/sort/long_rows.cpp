// Least-significant-digit radix sort over global memory: buffers, tiling and the order of passes.
#include "ops/sort/passes.hpp"

namespace sa {
namespace {

// Gives the listed rows their tiles and chunks.
void tabulate(Launcher& launcher, Tiling& tiling, const Rows& rows, RowList list) {
  auto* counted = launcher.scratch<Tiling::Counts>(1);
  auto* table = launcher.scratch<LongRow>(tiling.most.rows);
  auto* tile_rows = launcher.scratch<u32>(tiling.most.tiles);
  auto* chunk_rows = launcher.scratch<u32>(tiling.most.chunks);
  launch_either(launcher, "sort.tabulate", 1, launcher.tuning<PassTuning>().tabulate_group_size,
                [=](auto& group) {
                  const Index count = list.size();
                  u64 used = 0;  // tiles in the low half, chunks in the high one
                  for (Index first = 0; first < count; first += group.size()) {
                    const Index nth = first + group.rank();
                    const Range range = nth < count ? rows.range(list[nth]) : Range{};
                    const u64 needed =
                        tiling.tiles_in(range.size()) + (u64{tiling.chunks_in(range.size())} << 32);
                    const Scanned<u64> scanned = group.scan(needed, u64{0}, Plus{});
                    const u64 before = used + scanned.before;
                    if (nth < count) table[nth] = {range, u32(before), u32(before >> 32)};
                    used += scanned.total;
                  }
                  if (group.rank() == 0) *counted = {u32(count), u32(used), u32(used >> 32)};
                });
  for_each(launcher, "sort.tile_rows", tiling.most.tiles, [=](Index i) {
    const auto owner = [&](u32 LongRow::* first) {
      return first_where(1u, counted->rows, [&](u32 row) { return table[row].*first > i; }) - 1;
    };
    if (i < counted->tiles) tile_rows[i] = owner(&LongRow::first_tile);
    if (i < counted->chunks) chunk_rows[i] = owner(&LongRow::first_chunk);
  });
  tiling.counted = counted;
  tiling.table = table;
  tiling.tile_rows = tile_rows;
  tiling.chunk_rows = chunk_rows;
}

Tiling tile_rows(Launcher& launcher, const Rows& rows, RowList list, u32 tile) {
  const Index tiles = ceil_div<Index>(rows.elements(), tile);
  const auto tuning = launcher.tuning<PassTuning>();
  const Index chunks = tuning.chunks_per_unit * launcher.compute_units();
  Tiling tiling{tile, u32(std::min(ceil_div(tiles, chunks), tuning.most_tiles_per_chunk)), {}};
  const u32 count = list.most;
  if (list.rows) {
    tiling.most = {count, u32(tiles + count), u32(tiles / tiling.tiles_per_chunk + count)};
    tabulate(launcher, tiling, rows, list);
  } else {
    tiling.length = rows.length;
    tiling.per_row = {1, tiling.tiles_in(rows.length), tiling.chunks_in(rows.length)};
    tiling.most = {count, count * tiling.per_row.tiles, count * tiling.per_row.chunks};
  }
  return tiling;
}

// Turns the chunks' counts into positions. A group takes some digits of one row, and its items
// split that row's chunks into slices. The first pass also settles which passes run.
struct ScanChunks {
  Pass pass;
  int digits;  // per group

  // Each item's sums: of the keys with a lower digit, and of those with its own too.
  struct Local {
    Index* with_lower;
    Index* with_own_too;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {memory.take<Index>(memory.group_size), memory.take<Index>(memory.group_size)};
  }

  template <class Group>
  void operator()(const Group& group, Local local) const {
    if (!pass.counts()) return;
    if (pass.plans() && group.id() == 0) pass.choose_passes(group);
    const u32 nth = group.id() / (kDigits / digits);
    if (nth >= pass.tiling.counts().rows) return;
    const LongRow row = pass.tiling.row(nth);
    const int slices = group.size() / digits;
    const int slice = group.rank() / digits;
    const int digit = group.id() % (kDigits / digits) * digits + group.rank() % digits;
    const u32 chunks = pass.tiling.chunks_in(row.range.size());
    const Range mine = block_of(slice, ceil_div<u32>(chunks, slices), chunks);
    const u32* counts = pass.chunk_counts + Index{row.first_chunk} * kDigits + digit;
    const auto lower = [&](Index chunk) { return digit ? counts[chunk * kDigits - 1] : 0; };

    // Ahead of a chunk's keys lie all keys with a lower digit, and this digit's in earlier chunks.
    const auto [with_lower, with_own_too] = local;
    Index lower_sum = 0, own_too_sum = 0;
#pragma unroll 4
    for (Index chunk = mine.begin; chunk < mine.end; ++chunk) {
      lower_sum += lower(chunk);
      own_too_sum += counts[chunk * kDigits];
    }
    with_lower[group.rank()] = lower_sum;
    with_own_too[group.rank()] = own_too_sum;
    group.sync();
    Index start = row.range.begin;
    for (int other = 0; other < slices; ++other) {
      start += (other < slice ? with_own_too : with_lower)[other * digits + group.rank() % digits];
    }
    for (Index chunk = mine.begin; chunk < mine.end; ++chunk) {
      const u32 own = counts[chunk * kDigits] - lower(chunk);
      pass.chunk_starts[(row.first_chunk + chunk) * kDigits + digit] = start;
      start += own;
    }
  }
};

void scan_chunks(Launcher& launcher, ScanChunks kernel, Index longest) {
  const Tiling& tiling = kernel.pass.tiling;
  const auto tuning = launcher.tuning<PassTuning>();
  const int size =
      launcher.gpu_kernels() ? team_size<ScanChunks>(launcher, tuning.scan_group_size) : 1;
  const u32 slices =
      std::clamp(std::bit_floor<u32>(tiling.chunks_in(longest) / tuning.chunks_per_slice), 1u,
                 tiling.table ? kMostRaggedSlices : kMostSlices);
  kernel.digits = std::max<int>(size / slices, 1);
  launch_either(launcher, "sort.scan", Index{tiling.most.rows} * (kDigits / kernel.digits), size,
                kernel);
}

Route plan_route(Launcher& launcher, const SortRequest& request, int passes, int carried_bytes,
                 bool in_place) {
  const Payload& payload = request.payload;
  const Index elements = request.rows.elements();
  const auto spare_keys = [&] {
    return launcher.scratch<std::byte>(elements * request.order.dtype.bytes);
  };
  const auto spare_payload = [&] {
    return carried_bytes ? launcher.scratch<std::byte>(elements * carried_bytes) : nullptr;
  };
  Route route{
      .input = {const_cast<void*>(request.keys), const_cast<void*>(payload.from), carried_bytes},
      .output = {request.sorted_keys, payload.to, static_cast<int>(payload.bytes)},
      .even = {},
      .odd = {},
      .plan = launcher.scratch<Plan>(1),
      .in_place = in_place};
  if (passes > 1) route.odd = {spare_keys(), spare_payload(), carried_bytes};
  if (passes > 2) {
    route.even = {request.sorted_keys ? request.sorted_keys : spare_keys(),
                  carried_bytes == payload.bytes ? payload.to : spare_payload(), carried_bytes};
  }
  return route;
}

// Indices travel in 32 bits if they can, and are widened by the last pass.
int carried_bytes_of(const SortRequest& request) {
  const Payload& payload = request.payload;
  const Index largest_index = payload.absolute ? request.rows.elements() : request.rows.longest;
  return !payload.to ? 0 : payload.from ? payload.bytes : largest_index <= kMax<u32> ? 4 : 8;
}

// It takes the scratch of all passes.
Pass first_pass(Launcher& launcher, const SortRequest& request, RowList list, u32 tile, int passes,
                bool looks_back) {
  const Tiling tiling = tile_rows(launcher, request.rows, list, tile);
  const Tiling::Counts most = tiling.most;
  Pass first{};
  first.absolute_indices = request.payload.absolute;
  first.tiling = tiling;
  first.route =
      plan_route(launcher, request, passes, carried_bytes_of(request), request.is_in_place());
  first.varying = launcher.scratch<u64>(most.chunks);
  if (looks_back) {
    constexpr Index kMargin = LookBack::kWindow * kDigits;
    const Index starts = Index{most.rows} * passes * kDigits,
                statuses = Index{most.tiles} * kDigits;
    u32* zeros = launcher.zeros<u32>(starts + kMargin + statuses + 2 * passes);
    first.look_back = {zeros, zeros + starts + kMargin, zeros + starts + kMargin + statuses,
                       passes};
  } else {
    if (launcher.gpu_kernels())
      first.tile_counts = launcher.scratch<u32>(Index{most.tiles} * kDigits);
    first.chunk_counts = launcher.scratch<u32>(Index{most.chunks} * kDigits);
    first.chunk_starts = launcher.scratch<Index>(Index{most.chunks} * kDigits);
  }
  return first;
}

void run_passes(Launcher& launcher, const PassKernels& kernels, Pass pass, int passes, int bits,
                Index longest) {
  for (; pass.index < passes; ++pass.index) {
    const int width = std::clamp(bits - pass.index * kDigitBits, 0, kDigitBits);
    pass.shift = width ? pass.begin_bit + pass.index * kDigitBits : 0;
    pass.mask = (1u << width) - 1;
    if (!pass.look_back.starts) {
      kernels.count(pass);
      scan_chunks(launcher, {pass, 0}, longest);
    }
    kernels.scatter(pass);
  }
}

bool is_one_whole_row(const SortRequest& request) {
  return request.rows.count == 1 && !request.rows.ragged() && request.is_whole() &&
         request.order.dtype.bytes >= 4;
}

}  // namespace

Prepared prepare_long_rows(Launcher& launcher, const SortRequest& request, RowList list) {
  const Rows& rows = request.rows;
  const int bits = request.bits(), carried_bytes = carried_bytes_of(request);
  int passes = std::max(ceil_div(bits, kDigitBits), 1);
  if (request.is_in_place()) passes += passes % 2;
  const bool looks_back = launcher.groups_may_wait() && passes > 1 &&
                          rows.longest <= LookBack::kLongestRow &&
                          request.order.dtype.bytes >= LookBack::kNarrowestKey;
  const PassKernels kernels =
      launcher.gpu_kernels()
          ? gpu_pass_kernels(launcher, request.order, rows.elements(), carried_bytes, looks_back)
          : cpu_pass_kernels(launcher, request.order, carried_bytes);
  Pass first = first_pass(launcher, request, list, kernels.tile, passes, looks_back);
  first.begin_bit = request.shift();
  first.compared = request.mask();
  const auto tuning = launcher.tuning<GpuSortTuning>();
  // Shorter keys would save one pass, which costs less than settling their ties.
  first.route.is_shortened = launcher.gpu_kernels() && is_one_whole_row(request) &&
                             rows.length >= tuning.shortest_shortened &&
                             request.order.dtype.bytes == 8;

  return [=, &launcher] {
    const Index longest = request.rows.longest;
    if (first.route.is_shortened) choose_digits(launcher, request, first.route.plan);
    if (looks_back) count_all_digits(launcher, first, request.order);
    run_passes(launcher, kernels, first, passes, bits, longest);
    if (!first.route.is_shortened) return;
    settle_ties(launcher, first.route, request.order, longest);
    Pass again = first;
    again.route.input = again.route.output = first.route.settled();
    again.route.is_again = true;
    if (looks_back) again.look_back.tickets += passes;
    run_passes(launcher, kernels, again, passes, bits, longest);
  };
}

bool suits_buckets(const Launcher& launcher, const SortRequest& request) {
  const auto tuning = launcher.tuning<CpuSortTuning>();
  // With little local memory the tiles are short, and a second set of their counts is too large.
  if (launcher.device().local_bytes <= 4 * kCpuSortTile) return false;
  return is_one_whole_row(request) && !request.is_in_place() &&
         request.rows.length > tuning.cached_row &&
         request.rows.length <= tuning.longest_in_buckets;
}

Prepared prepare_buckets(Launcher& launcher, const SortRequest& request, SortRequest& buckets) {
  const Index length = request.rows.length;
  SortRequest cut = request;
  if (!cut.sorted_keys)
    cut.sorted_keys = launcher.scratch<std::byte>(length * request.order.dtype.bytes);
  const PassKernels kernels = cpu_pass_kernels(launcher, cut.order, carried_bytes_of(cut));
  Pass pass = first_pass(launcher, cut, {1}, kernels.tile, 1, false);
  Buckets* table = launcher.scratch<Buckets>(1);
  pass.buckets = table;
  // They spare the scatter a read of wide keys. Beside narrow ones the promised scratch has no
  // room.
  if (cut.order.dtype.bytes == 8) pass.digits = launcher.scratch<u8>(length);

  const int count = std::min<Index>(length / launcher.tuning<CpuSortTuning>().bucket, kDigits - 1);
  Index* offsets = launcher.scratch<Index>(count + 1);
  buckets = cut;
  buckets.keys = cut.sorted_keys;
  buckets.payload.from = cut.payload.to;
  buckets.rows.count = count;
  buckets.rows.offsets = {offsets};
  choose_buckets(launcher, cut, count, table);
  kernels.count(pass);
  scan_chunks(launcher, {pass, 0}, length);
  list_buckets(launcher, pass, count, offsets, request.sorted_keys);
  return [=] { kernels.scatter(pass); };
}

}  // namespace sa
