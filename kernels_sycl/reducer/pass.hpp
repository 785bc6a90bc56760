// One reduction's launches. Tail bits, cast values and partial results can each outweigh the input.
// When they would, they are made for a window of tiles and columns at a time, in one buffer. The
// tiles are the same either way, and so are the bits.
#pragma once

#include "reducer/job.hpp"

namespace sa {

// Chooses the kernels and the tiles.
class Pass {
 public:
  // `runs` is null for segments that come from offsets.
  Pass(Launcher& launcher, const Reduction& reduction, Index elements, const RunsRequest* runs,
       bool scans = false);

  int tile() const { return tile_; }
  // Whether the device should choose between the tiles and the kernel for short segments.
  bool asks_shortness(const Partition& partition) const;
  // These two need no tiles. They do nothing but return false unless the segments suit a GPU's
  // kernels for short segments or for long rows.
  bool run_untiled(const Partition& partition) const;
  bool scan_untiled(const Partition& partition, bool is_exclusive) const;
  // The segments of the runs, with their tail bits if there is room for all.
  Segments find_runs(bool notes_keys) const;
  // It takes its scratch before its first write. With `blank_rows`, that many rows of the results
  // first get the empty value.
  void run(const Segments& segments, Index blank_rows = 0) const;

  void scan(const Segments& segments, bool is_exclusive) const;

 private:
  // Calls `body(job, tiles)` for each window of the job's columns.
  using Visit = std::function<void(const ReduceJob&, Range)>;
  using Windows = std::function<void(const Visit&)>;
  // Takes the scratch, then calls `body` for each part of the columns.
  void for_each_part(const Segments& segments,
                     const std::function<void(ReduceJob&, const Windows&)>& body) const;

  bool casts() const { return read_ != reduction_.dtype; }
  bool takes_short_segments() const;
  bool suits_pieces(const Partition& partition) const;
  // The columns that have the same weights, or all if one launch can take those of every head.
  Index columns_weighed_together() const;
  // For all elements and columns at once.
  ReduceJob untiled_job(const Segments& segments) const;
  void note_alignment(Source& source, Index first_column) const;
  Index partial_bytes(int tile, Index columns) const;
  int column_tile() const;
  Source cast(const Source& source, Range rows, Range columns, std::byte* buffer) const;

  Launcher& launcher_;
  const Reduction& reduction_;
  const Index elements_;
  const RunsRequest* const runs_;
  const Allowances& allowances_;
  const std::unique_ptr<Reducer> reducer_;
  const DType read_;
  const Index columns_;
  Index input_bytes_;
  int tile_items_ = 0;
  int tile_;
};

}  // namespace sa
