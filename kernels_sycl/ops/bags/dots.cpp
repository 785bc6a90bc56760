#include "group/cells.hpp"
#include "group/load.hpp"
#include "ops/bags/bags.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

template <class Real>
struct RowDots {
  // These set the order of additions, and so the bits.
  static constexpr int kSoloLanes = kVectorBytes / sizeof(Real), kEach = 4;
  static constexpr int kReadsAhead = 8;

  DotsRequest job;
  Index block;  // a solo's reads
  int shift;    // 2^shift lanes of a team share a product

  // Where the read's two rows begin, unless it is skipped.
  SA_INLINE bool find(Index read, Index& in_table, Index& in_grad) const {
    const u64 row = job.reads.rows[read], bag = job.reads.bags[read];
    in_table = row * job.heads * job.columns, in_grad = bag * job.heads * job.columns;
    return row < static_cast<u64>(job.table.rows) && bag < static_cast<u64>(job.grad.rows);
  }

  void operator()(const Solo& solo) const {
    const Cells<Real> table{job.table.data, job.dtype}, grad{job.grad.data, job.dtype};
    const Range mine = block_of(solo.id(), block, job.reads.count);
    const Index heads = job.heads, columns = job.columns;
    const int bytes = std::min<Index>(heads * columns * job.dtype.bytes, 512);
    Real* results = static_cast<Real*>(job.results);
    for (Index read = mine.begin; read < mine.end; ++read) {
      Index a, b;
      if (find(std::min(read + kReadsAhead, mine.end - 1), a, b)) prefetch(table.address(a), bytes);
      const Index length = find(read, a, b) ? columns : 0;
      for (Index head = 0; head < heads; ++head, a += columns, b += columns) {
        Lanes<Real, kSoloLanes> sums = 0;
        Index i = 0;
        for (; i + kSoloLanes <= length; i += kSoloLanes)
          sums += table.template load<kSoloLanes>(a + i) * grad.template load<kSoloLanes>(b + i);
        Real sum = sum_of(sums);
        for (; i < length; ++i) sum += table.load(a + i) * grad.load(b + i);
        results[read * heads + head] = sum;
      }
    }
  }

  void operator()(const Team& team) const {
    const Cells<Real> table{job.table.data, job.dtype}, grad{job.grad.data, job.dtype};
    const Squad squad(team, std::min<int>(shift, sycl::ctz(team.sub.width())));
    const Index count = job.reads.count * job.heads, squads = team.size() / squad.size();
    for (Index first = team.id() * squads; first < count; first += team.groups() * squads) {
      const Index nth = std::min(first + squad.id(), count - 1), read = nth / job.heads;
      Index a, b;
      const Index length = find(read, a, b) ? job.columns : 0;
      const Index start = (nth - read * job.heads) * job.columns;
      Real sum = 0;
      for (Index i = squad.rank(); i < length; i += kEach * squad.size()) {
#pragma unroll
        for (int k = 0; k < kEach; ++k) {
          if (const Index at = i + k * squad.size(); at < length)
            sum += table.load(a + start + at) * grad.load(b + start + at);
        }
      }
      team.sub.rejoin();
      for (int step = 1; step < squad.size(); step *= 2)
        sum += team.sub.from_lane(sum, team.sub.lane() ^ step);
      if (squad.rank() == 0 && first + squad.id() < count)
        static_cast<Real*>(job.results)[nth] = sum;
    }
  }
};

}  // namespace

void row_dots(Launcher& launcher, const DotsRequest& request) {
  const Index reads = request.reads.count, count = reads * request.heads;
  if (count == 0) return;
  with_real(request.dtype, [&]<class Real>(Real) {
    using Kernel = RowDots<Real>;
    const int shift = std::min<int>(std::bit_width<u64>(request.columns / (2 * Kernel::kEach)), 6);
    const Kernel kernel{request, worker_block(launcher, reads), shift};
    if (!launcher.gpu_kernels())
      return launch<Solo>(launcher, "bags.dots", {ceil_div(reads, kernel.block), 1}, kernel);
    const int size = team_size<Kernel>(launcher, launcher.tuning<WorkerTuning>().group_size);
    launch<Team>(launcher, "bags.dots", {ceil_div<Index>(count << shift, size), size}, kernel);
  });
}

}  // namespace sa
