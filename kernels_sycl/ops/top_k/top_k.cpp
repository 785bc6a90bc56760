#include "ops/sort/sort.hpp"
#include "ops/top_k/job.hpp"

namespace sa {
namespace {

// The winners are in index order, so a stable sort settles their ties. The padding stays out of it.
Prepared prepare_ranking(Launcher& launcher, const TopKRequest& request) {
  const Rows rows = request.rows;
  Rows winners = Rows::uniform(rows.count, request.k);
  if (rows.ragged()) {
    Index* lengths = launcher.scratch<Index>(rows.count);
    for_each(launcher, "top_k.lengths", rows.count,
             [=](Index row) { lengths[row] = rows.range(row).size(); });
    winners.windowed = true;
    winners.end.data = lengths;
  }
  return prepare_sort(
      launcher, {.keys = request.values,
                 .sorted_keys = request.values,
                 .payload = {request.indices.data, request.indices.data, request.indices.bytes()},
                 .rows = winners,
                 .order = request.order,
                 .begin_bit = 0,
                 .end_bit = 8 * request.order.dtype.bytes});
}

struct CopyAll {
  static constexpr int kAtOnce = 4;

  TopKRequest request;
  Index block;

  void operator()(const Workers& workers) const {
    const Range mine = block_of(workers.id(), block, request.rows.elements());
    const u32 length = request.rows.length, first_column = mine.begin % length, size = mine.size();
    with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
      const Bits* keys = static_cast<const Bits*>(request.keys) + mine.begin;
      for (u32 at = workers.rank(); at < size; at += kAtOnce * workers.size()) {
        Bits loaded[kAtOnce];
        load_striped(loaded, keys + at, workers.size(), size - at);
#pragma unroll
        for (u32 i = 0; i < kAtOnce; ++i) {
          const u32 own = at + i * workers.size();
          if (own >= size) continue;
          if (request.values) static_cast<Bits*>(request.values)[mine.begin + own] = loaded[i];
          request.indices.set(mine.begin + own, (first_column + own) % length);
        }
      }
    });
  }
};

// Where all keys of equal rows win, and their indices are their columns.
bool select_all(Launcher& launcher, const TopKRequest& request) {
  const Rows& rows = request.rows;
  const PerRow& offset = request.index_offset;
  if (!launcher.gpu_kernels() || rows.ragged() || request.k != rows.length ||
      rows.length <= kMostSquadItems || rows.length > kMax<int> || offset.data || offset.value)
    return false;
  const int bytes = request.order.dtype.bytes;
  if (request.arrangement == Arrangement::kByRank) {
    prepare_sort(launcher, {request.keys,
                            request.values,
                            {.to = request.indices.data, .bytes = request.indices.bytes()},
                            rows,
                            request.order,
                            0,
                            8 * bytes})();
    return true;
  }
  const Index count = rows.elements();
  const Index block =
      CopyAll::kAtOnce * worker_block(launcher, ceil_div<Index>(count, CopyAll::kAtOnce));
  const int size = workers_size<CopyAll>(launcher, launcher.tuning<WorkerTuning>().group_size);
  launch<Workers>(launcher, "top_k.all", {ceil_div(count, block), size}, CopyAll{request, block});
  return true;
}

// The passes spread a row over the device. They also only copy, if all keys win in their order.
bool prefers_passes(const Launcher& launcher, const TopKRequest& request) {
  const Rows& rows = request.rows;
  const auto tuning = launcher.tuning<GpuTopKTuning>();
  if (rows.ragged()) return false;
  if (request.k >= rows.longest)
    return request.arrangement != Arrangement::kByRank && rows.longest >= tuning.whole_row;
  return request.k >= tuning.smallest_spread_k && 4 * rows.count < launcher.compute_units();
}

// So many winners a team ranks itself. Very few rows' are sorted faster by the whole device, and
// very many rows' with less work by radix passes.
Index most_ranked_locally(const Launcher& launcher, const Rows& rows, bool in_registers) {
  const auto tuning = launcher.tuning<GpuTopKTuning>();
  const Index units = launcher.compute_units();
  if (rows.count > tuning.many_rows_per_unit * units)
    return tuning.largest_network / (in_registers ? 4 : 2);
  return tuning.largest_network / (rows.count * tuning.many_rows_per_unit * 2 < units ? 2 : 1);
}

void select_along_rows(Launcher& launcher, TopKRequest request, u32* overflowed) {
  if (select_all(launcher, request)) return;
  const bool brackets = launcher.gpu_kernels() && suits_brackets(launcher, request);
  const bool may_hold = launcher.gpu_kernels() && !brackets;
  const bool in_registers = may_hold && suits_registers(launcher, request);
  const bool locally = in_registers || (may_hold && !prefers_passes(launcher, request) &&
                                        fits_local_memory(launcher, request));
  const Index winners = std::min(request.k, request.rows.longest);
  const Index most_ranked = locally ? most_ranked_locally(launcher, request.rows, in_registers)
                            : launcher.gpu_kernels() ? 1
                                                     : kLargestCounted;
  const bool sorts = request.arrangement == Arrangement::kByRank && winners > most_ranked;
  if (sorts) {
    request.arrangement = Arrangement::kByIndex;
    const Index bytes = request.rows.count * request.k * request.order.dtype.bytes;
    if (!request.values) request.values = launcher.scratch<std::byte>(bytes);
  }
  // First, so that running out of memory leaves the outputs untouched.
  const Prepared rank = sorts ? prepare_ranking(launcher, request) : nullptr;
  const auto select = brackets                 ? select_by_brackets
                      : in_registers           ? select_in_registers
                      : locally                ? select_locally
                      : launcher.gpu_kernels() ? select_by_passes
                                               : select_on_cpu;
  select(launcher, request, overflowed);
  if (rank) rank();
}

}  // namespace

bool top_k(Launcher& launcher, const TopKRequest& given) {
  if (given.rows.count == 0 || given.k == 0) return false;
  u32* overflowed = given.detect_overflow ? launcher.zeros<u32>(1) : nullptr;
  if (given.step > 1) {
    select_down_columns(launcher, given, overflowed);
  } else {
    select_along_rows(launcher, given, overflowed);
  }
  return overflowed && launcher.download(overflowed, 1)[0];
}

}  // namespace sa
