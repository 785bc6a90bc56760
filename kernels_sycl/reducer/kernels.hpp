// Makes all kernels of an operator.
#pragma once

#include "reducer/carry.hpp"
#include "reducer/cpu_products.hpp"
#include "reducer/cpu_scatter.hpp"
#include "reducer/gpu_columns.hpp"
#include "reducer/gpu_rows.hpp"
#include "reducer/gpu_scan.hpp"
#include "reducer/join.hpp"

namespace sa {

template <class Op>
class ReducerOf final : public Reducer {
 public:
  explicit ReducerOf(const Op& op) : op_(op) {}

  int value_bytes() const override { return sizeof(typename Op::Value); }

  int tile_items(Launcher& launcher, bool scans) const override {
    const int size = kTileItems;
    if constexpr (Op::kIsPlain) {
      if (scans) {
        return team_size<ScanTiles<Op, kScannedBytes>>(launcher,
                                                       team_size<ScanTiles<Op>>(launcher, size));
      }
    }
    return size;
  }

  void reduce_tiles(Launcher& launcher, const ReduceJob& job, Range tiles,
                    int size) const override {
    if constexpr (kHalfBytes > 0) {
      if (size && Products::suit(op_, job))
        return by_sub_groups(launcher, tiles, ReduceTiles<Op, kOwnBytes, true>{op_, job});
    }
    if constexpr (Op::kWeighs && std::is_floating_point_v<typename Op::Number>) {
      if (!launcher.gpu_kernels() && WalkProducts<Op>::suits(job)) {
        return launch<Solo>(launcher, "reduce.products", {tiles.size(), 1, tiles.begin},
                            WalkProducts<Op>{{op_, job}});
      }
    }
    if (size) {
      is_usual<kOwnBytes>(op_, job) && !job.source.indices.data
          ? by_sub_groups(launcher, tiles, ReduceTiles<Op, kOwnBytes>{op_, job})
          : by_sub_groups(launcher, tiles, ReduceTiles<Op>{op_, job});
    } else if (launcher.gpu_kernels()) {
      leanest<ReduceColumns>(launcher, "reduce.columns", job, tiles);
    } else if (job.row_size == 1) {
      launch<Solo>(launcher, "reduce.walk", {tiles.size(), 1, tiles.begin},
                   WalkColumn<Op>{{op_, job}});
    } else {
      const Index strips = ceil_div(job.columns.size(), WalkColumns<Op>::kStrip);
      launch<Solo>(launcher, "reduce.walk_columns", {tiles.size() * strips, 1},
                   WalkColumns<Op>{{op_, job}, tiles.begin});
    }
  }

  void carry(Launcher& launcher, const ReduceJob& job, CarryStep step) const override {
    if constexpr (Op::kIsPlain)
      for_each(launcher, "scan.carry", step.count * job.columns.size(),
               CarryTiles<Op>{op_, job, step});
  }

  void scan_tiles(Launcher& launcher, const ReduceJob& job, Range tiles, int size,
                  ScanStep step) const override {
    if constexpr (Op::kIsPlain) {
      const ScanKernel<Op> base{op_, job, step};
      if (size) {
        const Launch teams{tiles.size(), size, tiles.begin};
        is_usual<kScannedBytes>(op_, job)
            ? launch<Team>(launcher, "scan.tiles", teams, ScanTiles<Op, kScannedBytes>{base})
            : launch<Team>(launcher, "scan.tiles", teams, ScanTiles<Op>{base});
      } else if (launcher.gpu_kernels()) {
        across_columns<ScanColumns<Op, true>>(launcher, "scan.columns", job, tiles, base);
      } else if (job.row_size == 1) {
        launch<Solo>(launcher, "scan.walk", {tiles.size(), 1, tiles.begin}, ScanColumn<Op>{base});
      } else {
        using Kernel = ScanColumns<Op, false>;
        const Index strips = ceil_div<Index>(job.columns.size(), Kernel::kStrip);
        launch<Solo>(launcher, "scan.walk_columns", {tiles.size() * strips, 1},
                     Kernel{base, tiles, strips});
      }
    }
  }

  bool reduce_rows(Launcher& launcher, const ReduceJob& job) const override {
    if constexpr (Op::kIsCommon) reduce_in_pieces(launcher, op_, job);
    return Op::kIsCommon;
  }

  bool scan_rows(Launcher& launcher, const ReduceJob& job, bool is_exclusive) const override {
    if constexpr (Op::kWeighs)
      return op_.is_native && scan_in_pieces(launcher, op_, job, is_exclusive);
    return false;
  }

  bool reduce_matches(Launcher& launcher, const ReduceJob& job, Indices slots,
                      Index size) const override {
    if constexpr (Op::kIsCommon) {
      using Kernel = ReduceMatches<Op>;
      launch<Team>(launcher, "reduce.matches", {size, team_size<Kernel>(launcher, kSegmentItems)},
                   Kernel{op_, job, slots});
    }
    return Op::kIsCommon;
  }

  bool takes_short_segments() const override { return Op::kIsCommon; }

  void reduce_short_segments(Launcher& launcher, const ReduceJob& job) const override {
    if constexpr (Op::kIsCommon)
      leanest<ReduceShortSegments>(launcher, "reduce.short_segments", job, {0, job.segments.count});
  }

  void bin_tiles(Launcher& launcher, const ReduceJob& job, Indices index) const override {
    launch<Solo>(launcher, "reduce.bins", {job.segments.tiles, 1}, FillBins<Op>{{op_, job}, index});
  }

  void fill_slots(Launcher& launcher, const ReduceJob& job, Indices index,
                  Index size) const override {
    using Kernel = FillSlots<Op>;
    const Index block = ceil_div<Index>(size, launcher.compute_units());
    const Index higher = (bin_digits(job.segments.elements) - 1) * size;
    launch<Solo>(launcher, "reduce.own_slots", {ceil_div(size, block), 1},
                 Kernel{op_, job, index, size, block, launcher.scratch<typename Kernel::Slot>(size),
                        launcher.scratch<typename Op::Value>(higher)});
  }

  void join(Launcher& launcher, const ReduceJob& job, JoinStep step) const override {
    for_each(launcher, "reduce.join", step.count * job.columns.size(),
             JoinTiles<Op>{op_, job, step});
  }

 private:
  // The elements that have lean kernels; 0 for none.
  static constexpr int kOwnBytes = Op::kIsCommon ? sizeof(typename Op::Word) : 0;
  static constexpr int kHalfBytes =
      Op::kWeighs && std::is_same_v<typename Op::Number, float> ? 2 : 0;
  static constexpr int kScannedBytes = Op::kWeighs ? kOwnBytes : 0;

  template <class Kernel>
  static void by_sub_groups(Launcher& launcher, Range tiles, const Kernel& kernel) {
    const Launch teams{tiles.size(), team_size<Kernel>(launcher, 1), tiles.begin};
    launch<Team>(launcher, "reduce.tiles", teams, kernel);
  }

  template <class Kernel, class... Members>
  static void across_columns(Launcher& launcher, const char* name, const ReduceJob& job,
                             Range tiles, const Members&... members) {
    const Index strips = ceil_div<Index>(job.columns.size(), Kernel::kLanes);
    const int size = workers_size<Kernel>(launcher, Kernel::kMaxGroupSize);
    launch<Workers>(launcher, name, {ceil_div<Index>(tiles.size() * strips, size), size},
                    Kernel{members..., tiles, strips});
  }

  template <template <class, int> class Kernel>
  void leanest(Launcher& launcher, const char* name, const ReduceJob& job, Range tasks) const {
    const auto run = [&]<int kBytes>() {
      across_columns<Kernel<Op, kBytes>>(launcher, name, job, tasks, op_, job);
    };
    if (is_usual<kOwnBytes>(op_, job)) return run.template operator()<kOwnBytes>();
    if (is_usual<kHalfBytes>(op_, job)) return run.template operator()<kHalfBytes>();
    run.template operator()<0>();
  }

  Op op_;
};

template <class Op, class... Arguments>
std::unique_ptr<Reducer> make_reducer(const Arguments&... arguments) {
  return std::make_unique<ReducerOf<Op>>(Op(arguments...));
}

// For an operator that works in the floats of its result.
template <template <class> class Op, class... Arguments>
std::unique_ptr<Reducer> real_reducer(const Reduction& reduction, const Arguments&... arguments) {
  return reduction.result_dtype.bytes == 8 ? make_reducer<Op<double>>(reduction, arguments...)
                                           : make_reducer<Op<float>>(reduction, arguments...);
}

}  // namespace sa
