// CPU, keys alone in short rows of one length: a row to each vector lane, through Batcher's
// odd-even merge network. No branch depends on the keys.
#include "group/batch.hpp"
#include "group/split.hpp"
#include "ops/sort/job.hpp"

namespace sa {
namespace {

template <class Bits>
struct SortByNetwork {
  using Image = ImageOf<Bits>;
  // AVX2 compares only signed lanes of 64 bits.
  using Signed = std::make_signed_t<Image>;
  static constexpr Image kSign = Image{1} << (8 * sizeof(Image) - 1);

  SortJob<Bits> job;
  Turns turns;  // over batches of rows
  u8* is_left;  // for each batch

  SA_INLINE Signed* lay_out(LocalMemory& memory) const {
    return memory.take<Signed>(job.rows.length * kBatch);
  }

  void operator()(const Solo& solo, Signed* columns) const {
    const SortJob<Bits> job = this->job;  // in registers, whatever the stores may alias
    const int length = job.rows.length;
    turns.visit_mine(solo, [&](Index batch) {
      const Range rows = block_of(batch, kBatch, job.rows.count);
      const auto row_in = [&](int lane) { return std::min<Index>(lane, rows.size() - 1) * length; };
      const Bits* from = job.keys + rows.begin * length;
      Batch<Image> lost = 0;
      for (int i = 0; i < length; ++i) {
        const Batch<Image> keys =
            make_lanes<kBatch>([&](int lane) -> Image { return from[row_in(lane) + i]; });
        const Batch<Image> images = job.order(keys);
        lost |= job.order.template usual_keys<Bits>(images) ^ keys;
        store_lanes(columns + i * kBatch, images ^ kSign);
      }
      if ((is_left[batch] = any_bits(lost) != 0)) return;
      merge_all(columns, length);
      Bits* to = job.sorted_keys + rows.begin * length;
      for (int i = 0; i < length; ++i) {
        const Batch<Image> keys =
            job.order.template usual_keys<Bits>(load_batch<Image>(columns + i * kBatch) ^ kSign);
#pragma unroll
        for (int lane = 0; lane < kBatch; ++lane) to[row_in(lane) + i] = keys[lane];
      }
    });
  }

  static SA_INLINE void merge_all(Signed* columns, int length) {
    for (int run = 1; run < length; run *= 2) {
      for (int first = 0; first + run < length; first += 2 * run) {
        const int end = std::min(first + 2 * run, length);
        for (int gap = run; gap > 0; gap /= 2) {
          // The pairs are the first `gap` of every 2 * gap places from `start` on.
          const int start = first + (gap < run ? gap : 0);
#pragma unroll 1
          for (int step = 0; start + step + gap < end; step = (step + gap + 1) & ~gap) {
            Signed* low = columns + (start + step) * kBatch;
            const Batch<Signed> a = load_batch<Signed>(low),
                                b = load_batch<Signed>(low + gap * kBatch);
            store_lanes(low, smaller(a, b));
            store_lanes(low + gap * kBatch, larger(a, b));
          }
        }
      }
    }
  }
};

}  // namespace

bool suits_network(const Launcher& launcher, const SortRequest& request) {
  const Rows& rows = request.rows;
  const std::size_t bytes = rows.length * kBatch * std::max<int>(request.order.dtype.bytes, 4);
  return !request.payload.to && request.is_whole() && !rows.ragged() && rows.count >= kBatch / 2 &&
         bytes <= std::min<std::size_t>(launcher.tuning<CpuSortTuning>().network_bytes,
                                        free_local_bytes(launcher));
}

void sort_by_network(Launcher& launcher, const SortRequest& request, u8* is_left) {
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    const auto tuning = launcher.tuning<CpuSortTuning>();
    const Turns turns(ceil_div<Index>(request.rows.count, kBatch), request.rows.elements(),
                      tuning.keys_per_turn);
    const Index items = std::min(turns.count(), tuning.items_per_unit * launcher.compute_units());
    launch<Solo>(launcher, "sort.network", {items, 1},
                 SortByNetwork<Bits>{SortJob<Bits>(request), turns, is_left});
  });
}

}  // namespace sa
