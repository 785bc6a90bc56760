#include "array/array.hpp"
#include "ops/bags/reads.hpp"
#include "ops/bags/round.hpp"
#include "runtime/launcher.hpp"

namespace sa {
namespace {

template <class Real>
void update_in_rounds(Launcher& launcher, const TableStep& step, const Reads& reads,
                      const Reduction& grad) {
  using Round = UpdateRound<Real>;
  const int chunk = launcher.gpu_kernels() ? kTeamChunk : kSoloChunk;
  const Terms<Real> given{
      {grad.values, grad.dtype}, grad.gather.indices, grad.weights, grad.columns};
  std::vector<Round> rounds{{step, reads.rows, given, reads.count, {}, nullptr}};
  while (rounds.back().count > chunk) {
    Round& last = rounds.back();
    const Index count = 2 * ceil_div<Index>(last.count, chunk);
    last.next_rows = indices_below(launcher, step.rows, count);
    last.next_terms = launcher.scratch<Real>(count * grad.columns);
    const Terms<Real> partials{
        {last.next_terms, {Kind::kFloat, sizeof(Real)}}, {}, {}, grad.columns};
    rounds.push_back({step, last.next_rows, partials, count, {}, nullptr});
  }
  for (const Round& round : rounds)
    (launcher.gpu_kernels() ? update_by_squads<Real> : update_by_solos<Real>)(launcher, round);
}

}  // namespace

void update_table(Launcher& launcher, const TableStep& step, Reduction grad, const Gather& lookup,
                  Partition partition) {
  const Index count = partition.elements;
  if (count == 0 || partition.count == 0 || grad.columns == 0) return;
  if ((grad.dtype.bytes == 8) != (step.dtype.bytes == 8)) {
    const DType summed{Kind::kFloat, std::max<u8>(step.dtype.bytes, 4)};
    void* cast = launcher.scratch<std::byte>(grad.rows * grad.columns * summed.bytes);
    convert(launcher, cast, summed, grad.values, grad.dtype, grad.rows, grad.columns, grad.columns);
    grad.values = cast, grad.dtype = summed;
  }
  partition = repaired(launcher, partition);
  const Reads found{indices_below(launcher, step.rows, count),
                    indices_below(launcher, partition.count, count), count,
                    step.is_across ? partition.count / lookup.tables.count : 0};
  const Tally tally = find_reads(launcher, found, lookup, partition, step.rows, false);
  const Reads reads = sort_reads(launcher, found, tally, grad);
  weigh_means(launcher, grad, reads, lookup, partition, step.rows);
  with_real(step.dtype,
            [&]<class Real>(Real) { update_in_rounds<Real>(launcher, step, reads, grad); });
}

}  // namespace sa
