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

// All keys win, and can stay in their order. Short or ragged rows are better off several to a team.
bool only_copies(const Launcher& launcher, const TopKRequest& request) {
  const Rows& rows = request.rows;
  return request.arrangement != Arrangement::kByRank && request.k >= rows.longest &&
         !rows.ragged() && rows.longest >= launcher.tuning<GpuTopKTuning>().whole_row;
}

void select_along_rows(Launcher& launcher, TopKRequest request, u32* overflowed) {
  const bool locally = launcher.gpu_kernels() && !only_copies(launcher, request) &&
                       fits_local_memory(launcher, request);
  const Index winners = std::min(request.k, request.rows.longest);
  const Index most_ranked = locally ? launcher.tuning<GpuTopKTuning>().largest_network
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
  const auto select = locally                  ? select_locally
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
