// Sends each row to the regime that suits its length.
#include "array/array.hpp"
#include "ops/sort/job.hpp"

namespace sa {
namespace {

// Elements before the first offset and from the last one on stay where they are.
void keep_outsiders(Launcher& launcher, const SortRequest& request) {
  const Rows rows = request.rows;
  const Payload payload = request.payload;
  const void* keys = request.keys;
  void* sorted_keys = request.sorted_keys == keys ? nullptr : request.sorted_keys;
  const bool moves_payload = payload.to && payload.to != payload.from;
  if (!rows.offsets.data || (!sorted_keys && !moves_payload)) return;
  const int key_bytes = request.order.dtype.bytes;
  const auto tuning = launcher.tuning<PassTuning>();
  const Index groups = std::min(ceil_div(rows.length, tuning.outsiders_per_group),
                                tuning.outsider_groups_per_unit * launcher.compute_units());
  launch_workers(launcher, "sort.outsiders", groups, [=](auto& workers) {
    const Range inside{rows.offsets[0], rows.offsets[rows.count]};
    const Index outside = rows.length - inside.size();
    const Range mine = block_of(workers.id(), ceil_div(outside, groups), outside);
    for (Index nth = mine.begin + workers.rank(); nth < mine.end; nth += workers.size()) {
      const Index i = nth < inside.begin ? nth : nth + inside.size();
      if (sorted_keys) store_bits(sorted_keys, key_bytes, i, load_bits(keys, key_bytes, i));
      if (!moves_payload) continue;
      const u64 index = payload.absolute ? i : -1;
      store_bits(payload.to, payload.bytes, i,
                 payload.from ? load_bits(payload.from, payload.bytes, i) : index);
    }
  });
}

// Unless it `wants_keys`, the sorted ones are only the passes' scratch.
Prepared prepare_on_cpu(Launcher& launcher, const SortRequest& request, bool wants_keys = true) {
  const Rows& rows = request.rows;
  const Index limit = launcher.tuning<CpuSortTuning>().cached_row;
  if (suits_buckets(launcher, request)) {
    SortRequest buckets;
    const Prepared cut = prepare_buckets(launcher, request, buckets);
    return [cut, sort = prepare_on_cpu(launcher, buckets, request.sorted_keys)] { cut(), sort(); };
  }
  if (const Prepared shared = prepare_shared_row(launcher, request)) return shared;
  Prepared cached, in_passes;
  SortRequest in_cache = request;
  if (!wants_keys) in_cache.sorted_keys = nullptr;
  if (rows.ragged() || rows.length <= limit) cached = prepare_cached_rows(launcher, in_cache);
  if (rows.longest > limit) {
    const RowList list = rows.ragged()
                             ? list_rows(launcher, rows, {limit, limit, limit, limit}).back()
                             : RowList{rows.count};
    in_passes = prepare_long_rows(launcher, request, list);
  }
  return [=] {
    if (cached) cached();
    if (in_passes) in_passes();
  };
}

Prepared prepare_on_gpu(Launcher& launcher, const SortRequest& request) {
  const Rows& rows = request.rows;
  const Index tiny = longest_tiny_row(launcher, request);
  if (rows.longest <= tiny) return [=, &launcher] { sort_tiny_rows(launcher, request, tiny); };
  const auto tuning = launcher.tuning<GpuSortTuning>();
  const int doublings = (request.payload.to != nullptr) + (request.bits() > 32);
  const Index few =
      std::min(tuning.few_keys_per_unit * launcher.compute_units() << doublings, kMostMerged);
  const bool suits_light_teams =
      request.order.dtype.bytes == 4 && rows.length <= tuning.light_row &&
      rows.elements() >= tuning.fewest_light_keys_per_unit * launcher.compute_units();
  if (!rows.ragged() && rows.elements() <= few && !suits_light_teams)
    return prepare_few_keys(launcher, request);
  const Index local = std::max(tiny, longest_local_row(launcher, request));
  if (!rows.ragged()) {
    if (rows.length > local) return prepare_long_rows(launcher, request, {rows.count});
    return [=, &launcher] { sort_local_rows(launcher, request, {rows.count}, rows.length); };
  }

  const std::array<Index, kRowClasses> floors{
      tiny, std::max(tiny, local / tuning.small_local_share),
      std::max(tiny, local / tuning.large_local_share), local};
  const auto lists = list_rows(launcher, rows, floors);
  const Prepared in_passes =
      lists.back().most ? prepare_long_rows(launcher, request, lists.back()) : nullptr;
  return [=, &launcher] {
    if (in_passes) in_passes();
    for (int c = kRowClasses - 2; c >= 0; --c) {
      sort_local_rows(launcher, request, lists[c], std::min(floors[c + 1], rows.longest));
    }
    sort_tiny_rows(launcher, request, tiny);
  };
}

}  // namespace

Prepared prepare_sort(Launcher& launcher, const SortRequest& request) {
  const Index elements = request.rows.elements();
  if (elements == 0) return [] {};

  // Wide items are not dragged through every pass: their positions are, and they move once.
  if (const Payload& wide = request.payload; wide.to && !wide.fits_a_word()) {
    Indices positions{nullptr, elements > kMax<std::int32_t>};
    positions.data = launcher.scratch<std::byte>(elements * positions.bytes());
    SortRequest narrow = request;
    narrow.payload = {.to = positions.data, .bytes = positions.bytes(), .absolute = true};
    return [=, &launcher, sort = prepare_sort(launcher, narrow)] {
      sort();
      gather(launcher, wide.to, wide.from, positions, elements, wide.bytes);
    };
  }

  Prepared sort_rows;
  if (request.rows.count && request.rows.longest) {
    sort_rows = launcher.gpu_kernels() ? prepare_on_gpu(launcher, request)
                                       : prepare_on_cpu(launcher, request);
  }
  return [=, &launcher] {
    if (sort_rows) sort_rows();
    keep_outsiders(launcher, request);
  };
}

}  // namespace sa
