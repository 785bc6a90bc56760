#include "ops/sample/job.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

template <class Bits>
struct WriteProbabilities {
  SampleJob<Bits> job;
  float* results;

  template <class Group>
  void operator()(const Group& group) const {
    const RowPiece piece = job.piece_of(group.id());
    const Logits<Bits> row = job.logits(piece.nth_row);
    const auto distribution = job.distributions[piece.nth_row];
    float* own = results + job.row(piece.nth_row) * row.count;
    row.visit_chunks(
        group, piece.chunks, [&](u32 nth) { return piece.first + nth; },
        [&](u32, const auto& logits, auto positions) {
#pragma unroll 2
          for (u32 b = 0; b < std::size(logits); ++b) {
            const u32 first = positions(b)[0];
            if (first >= row.count) continue;
            const Batch<float> chances = distribution(logits[b], positions(b));
            const int count = std::min<u32>(row.count - first, kBatch);
            if (count == kBatch && reinterpret_cast<std::uintptr_t>(own) % sizeof(chances) == 0) {
              *reinterpret_cast<Batch<float>*>(own + first) = chances;
            } else {
              store_first(own + first, chances, count);
            }
          }
        });
  }
};

}  // namespace

void probabilities(Launcher& launcher, const SampleRequest& request, const Penalties& penalties,
                   float* results) {
  const auto tuning = launcher.tuning<SampleTuning>();
  with_logits(request.logits.dtype, [&]<class Bits>(Bits) {
    draw_in_slabs<Bits>(launcher, {request}, penalties, [&](SampleJob<Bits> job) {
      const Index groups = job.cut_into_pieces(tuning.fewest_summary_chunks);
      launch_either(launcher, "sample.probabilities", groups,
                    std::min<Index>(tuning.summary_group_size, job.chunks * kChunkItems<Team>),
                    WriteProbabilities<Bits>{job, results});
    });
  });
}

}  // namespace sa
