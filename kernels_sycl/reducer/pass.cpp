#include "reducer/pass.hpp"

#include "array/array.hpp"

namespace sa {
namespace {

std::unique_ptr<Reducer> reducer_for(const Reduction& reduction, Index elements, bool skips) {
  switch (reduction.op) {
    case Operator::kSum:
    case Operator::kCount:
      return sum_reducer(reduction, skips);
    case Operator::kProd:
      return product_reducer(reduction);
    case Operator::kMin:
    case Operator::kMax:
    case Operator::kArgMin:
    case Operator::kArgMax:
      return extreme_reducer(reduction, elements);
    case Operator::kMean:
      return skips ? mean_reducer(reduction) : sum_reducer(reduction, skips);
    case Operator::kVar:
    case Operator::kStd:
      return spread_reducer(reduction);
    case Operator::kLogSumExp:
      return log_sum_exp_reducer(reduction);
    case Operator::kFirst:
    case Operator::kLast:
    case Operator::kAny:
    case Operator::kAll:
      return pick_reducer(reduction);
    case Operator::kMedian:
    case Operator::kDistinct:
    case Operator::kCov:
    case Operator::kCorr:
      break;
  }
  throw std::logic_error("the reducer was given an operator that needs groups");
}

Source source_of(const Reduction& reduction) {
  const bool skips_nan = reduction.skipna && reduction.dtype.has_nan() && !nans_lose(reduction);
  const Index size = reduction.values ? reduction.rows * reduction.columns : 0;
  const bool reads = size > 0 && (reduction.op != Operator::kCount || skips_nan);
  return {.values = reads ? reduction.values : nullptr,
          .dtype = reduction.dtype,
          .row_stride = reduction.columns,
          .size = size,
          .is_aligned = false,
          .indices = reduction.gather.indices,
          .rows = reduction.rows,
          .tables = nullptr,
          .table_count = reduction.gather.tables.count,
          .is_gathered = false,
          .weights = reduction.weights,
          .weight_stride = reduction.weight_columns,
          .head_columns = 0,
          .skips_nan = skips_nan && reads};
}

// It has scratch for `width` columns.
ReduceJob job_for(Launcher& launcher, const Reduction& reduction, const Reducer& reducer,
                  const Segments& segments, Index row_size, Index width) {
  ReduceJob job{source_of(reduction),
                segments,
                {0, width},
                row_size,
                reduction.columns ? reduction.results : nullptr,
                reduction.combines,
                false,
                nullptr,
                nullptr,
                nullptr};
  if (!job.results) return job;
  // A lone tile has no edges, and may have very many columns.
  const Index bytes = segments.tiles == 1 ? 0 : segments.tiles * width * reducer.value_bytes();
  job.head_ends =
      launcher.scratch<Index>(segments.tiles + (2 * bytes + bytes / (kFanIn - 1)) / 8 + 1);
  job.heads = job.head_ends + segments.tiles;
  job.tails = static_cast<std::byte*>(job.heads) + bytes;
  return job;
}

// Calls `make(level)` for each level of the tree over the tiles that needs parents. `longest` is
// 0, or no segment is longer.
void climb_tree(const Segments& segments, Index longest, const std::function<void(Range)>& make) {
  // No segment reaches the levels that are wider than it.
  Index reach = longest ? longest / segments.tile + 1 : segments.tiles;
  for (Range level{0, segments.tiles}; level.size() > kTopLevel && reach >= kFanIn;
       reach /= kFanIn) {
    make(level);
    level = {level.end, level.end + level.size() / kFanIn};
  }
}

void join_tiles(Launcher& launcher, const Reducer& reducer, const ReduceJob& job) {
  const Segments& segments = job.segments;
  if (!job.results || (segments.tiles == 1 && segments.crowds() == 0)) return;
  climb_tree(segments, segments.longest, [&](Range level) {
    reducer.join(launcher, job, {JoinStep::Kind::kTree, level.size() / kFanIn, level});
  });
  reducer.join(launcher, job, {JoinStep::Kind::kJoin, segments.tiles + segments.crowds()});
}

void carry_tiles(Launcher& launcher, const Reducer& reducer, const ReduceJob& job) {
  int levels = 0;
  // The levels set the order of additions, which must not depend on who checked the offsets.
  climb_tree(job.segments, job.segments.length, [&](Range level) {
    reducer.carry(launcher, job, {true, levels++, level.size() / kFanIn});
  });
  reducer.carry(launcher, job, {false, levels, job.segments.tiles});
}

}  // namespace

DType dtype_read(const Reduction& reduction) {
  const DType own = reduction.dtype;
  const DType result = reduction.result_dtype;
  if (counts(reduction.op) || tests(reduction.op)) return own;
  if (selects(reduction.op)) return result;
  const bool as_if_cast = result.is_float() ? result.bytes > 2 && own.bytes <= result.bytes
                                            : result.kind != Kind::kBool && !own.is_float();
  return as_if_cast ? own : result;
}

Pass::Pass(Launcher& launcher, const Reduction& reduction, Index elements, const RunsRequest* runs,
           bool scans)
    : launcher_(launcher),
      reduction_(reduction),
      elements_(elements),
      runs_(runs),
      allowances_(runs ? kForRuns : kForOffsets),
      reducer_(reducer_for(reduction, elements, may_skip(reduction))),
      read_(source_of(reduction).values ? dtype_read(reduction) : reduction.dtype),
      columns_(std::max<Index>(reduction.columns, 1)),
      input_bytes_(source_of(reduction).size * reduction.dtype.bytes) {
  if (reduction.gather.indices.data) input_bytes_ += elements * reduction.gather.indices.bytes();
  if (runs) input_bytes_ += elements * (runs->key_dtype.bytes + (runs->origins ? 8 : 0));

  if (columns_ == 1 && launcher.gpu_kernels()) {
    tile_items_ = reducer_->tile_items(launcher, scans);
    while (!scans && tile_items_ > kFewestTileItems &&
           elements < kEnoughTiles * tile_items_ * kTailBits)
      tile_items_ /= 2;
    tile_ = tile_items_ * kTailBits;
    if (partial_bytes(tile_, 1) <= allowances_.partials.of(input_bytes_)) return;
    tile_items_ = 0;
  }
  tile_ = columns_ == 1 && !launcher.gpu_kernels() ? kCpuTile : column_tile();
}

Index Pass::partial_bytes(int tile, Index columns) const {
  const Index each = 2 * reducer_->value_bytes() * columns + sizeof(TileStart) + sizeof(Index);
  return ceil_div<Index>(elements_, tile) * each;
}

int Pass::column_tile() const {
  const bool on_gpu = launcher_.gpu_kernels();
  const ColumnTiles wanted = on_gpu ? kGpuColumnTiles : kCpuColumnTiles;
  const Index strips =
      ceil_div(columns_, on_gpu ? lanes_across(reducer_->value_bytes()) : kCpuStrip);
  int tile = wanted.shortest;
  while (tile < kLongestColumnTile &&
         (elements_ / (2 * tile) * strips >= wanted.tasks ||
          partial_bytes(tile, columns_) > allowances_.partials.of(input_bytes_))) {
    tile *= 2;
  }
  return tile;
}

Index Pass::columns_weighed_together() const {
  const Index weighed = columns_ / reduction_.weight_columns;
  const bool are_whole_strips = weighed % lanes_across(reducer_->value_bytes()) == 0;
  return launcher_.gpu_kernels() && are_whole_strips && columns_ <= kMax<u32> ? columns_ : weighed;
}

void Pass::note_alignment(Source& source, Index first_column) const {
  const Index first = reinterpret_cast<Index>(source.values) + first_column * source.dtype.bytes;
  source.is_aligned =
      first % std::min<int>(4 * source.dtype.bytes, kPackBytes) == 0 &&
      (tile_items_ || source.row_stride % lanes_across(reducer_->value_bytes()) == 0);
}

bool Pass::takes_short_segments() const {
  return launcher_.gpu_kernels() && columns_ > 1 && !casts() && reducer_->takes_short_segments() &&
         columns_weighed_together() == columns_;
}

bool Pass::suits_pieces(const Partition& partition) const {
  if (!tile_items_ || casts() || !source_of(reduction_).values || reduction_.gather.indices.data ||
      reduction_.weights.data)
    return false;
  return partition.offsets.data ? partition.count <= kFewSegments && elements_ <= kFewElements
                                : elements_ / partition.count >= kShortestInPieces;
}

bool Pass::asks_shortness(const Partition& partition) const {
  return takes_short_segments() && partition.offsets.data && partition.longest < 0;
}

ReduceJob Pass::untiled_job(const Segments& segments) const {
  ReduceJob job{};
  job.source = source_of(reduction_);
  job.segments = segments;
  job.columns = {0, job.row_size = columns_};
  job.results = reduction_.results;
  job.combines = reduction_.combines;
  note_alignment(job.source, 0);
  if (reduction_.weight_columns > 1) job.source.head_columns = columns_ / reduction_.weight_columns;
  if (job.source.table_count) job.source.tables = list_tables(launcher_, segments, reduction_);
  return job;
}

bool Pass::run_untiled(const Partition& partition) const {
  Segments segments = equal_segments(elements_, tile_, partition.count);
  segments.offsets = partition.offsets;
  if (suits_pieces(partition)) return reducer_->reduce_rows(launcher_, untiled_job(segments));
  const Index longest = partition.offsets.data ? partition.longest : segments.length;
  if (!takes_short_segments() || longest < 0 || longest > kShortSegment) return false;
  segments.take_batches(partition);
  reducer_->reduce_short_segments(launcher_, untiled_job(segments));
  return true;
}

bool Pass::scan_untiled(const Partition& partition, bool is_exclusive) const {
  return !partition.offsets.data && suits_pieces(partition) &&
         reducer_->scan_rows(launcher_,
                             untiled_job(equal_segments(elements_, tile_, partition.count)),
                             is_exclusive);
}

Segments Pass::find_runs(bool notes_keys) const {
  Segments segments = tiled(elements_, tile_);
  const Index words = segments.tiles * (tile_ / kTailBits);
  const Index bytes = words * sizeof(TailBits), noted = words * runs_->key_dtype.bytes;
  const bool is_whole = bytes <= allowances_.marks.of(input_bytes_);
  notes_keys &=
      tile_items_ && is_whole && !casts() && bytes + noted <= kWithNotedKeys.of(input_bytes_);
  return segments_from_runs(launcher_, segments, *runs_,
                            is_whole ? launcher_.scratch<TailBits>(words) : nullptr,
                            notes_keys ? launcher_.scratch<std::byte>(noted) : nullptr);
}

// Its pointer is indexed as if it covered the whole array.
Source Pass::cast(const Source& source, Range rows, Range columns, std::byte* buffer) const {
  const DType own = source.dtype;
  const Index width = columns.size();
  const void* from = static_cast<const std::byte*>(source.values) +
                     (rows.begin * columns_ + columns.begin) * own.bytes;
  if (source.indices.data) {
    void* gathered = buffer + ceil_div<Index>(rows.size() * width * read_.bytes, 8) * 8;
    for_each(launcher_, "reduce.gather", rows.size() * width, [=](Index i) {
      Index row[1];
      RowFinder(source, rows.begin + i / width).find(row, rows.begin + i / width, 1);
      const Index at = row[0] * source.row_stride + columns.begin + i % width;
      store_bits(gathered, own.bytes, i, load_bits(source.values, own.bytes, at));
    });
    from = gathered;
  }
  convert(launcher_, buffer, read_, from, own, rows.size(), width,
          source.indices.data ? width : columns_);
  Source window = source;
  window.values = buffer - (rows.begin * width + columns.begin) * read_.bytes;
  window.dtype = read_;
  window.row_stride = width;
  window.size = rows.end * width + columns.begin;
  window.is_gathered = true;
  return window;
}

void Pass::run(const Segments& segments, Index blank_rows) const {
  for_each_part(segments, [&](ReduceJob& job, const Windows& windows) {
    if (blank_rows && job.columns.begin == 0) {
      ReduceJob first_cell = job;
      first_cell.columns = {0, 1};
      reducer_->join(launcher_, first_cell, {JoinStep::Kind::kBlank, 1});
      repeat_first(launcher_, job.results, reduction_.result_dtype.bytes, blank_rows * columns_);
    }
    windows([&](const ReduceJob& window, Range tiles) {
      reducer_->reduce_tiles(launcher_, window, tiles, tile_items_);
    });
    join_tiles(launcher_, *reducer_, job);
    if (segments.shortness && job.columns.begin == 0) {
      ReduceJob whole = job;
      whole.columns.end = columns_;
      reducer_->reduce_short_segments(launcher_, whole);
    }
  });
}

void Pass::scan(const Segments& segments, bool is_exclusive) const {
  ScanStep step{is_exclusive, nullptr};
  if (launcher_.groups_may_wait() && tile_items_ && reducer_->value_bytes() == 4 &&
      segments.tiles > 1 && segments.length <= kLongestReadOnce)
    step.nodes = launcher_.zeros<u64>(segments.tiles * 3 / 2 + 32);  // a ticket, and the tree
  for_each_part(segments, [&](ReduceJob& job, const Windows& windows) {
    if (!step.nodes && segments.tiles > 1) {
      job.only_opens = true;
      windows([&](const ReduceJob& window, Range tiles) {
        reducer_->reduce_tiles(launcher_, window, tiles, tile_items_);
      });
      carry_tiles(launcher_, *reducer_, job);
    }
    windows([&](const ReduceJob& window, Range tiles) {
      reducer_->scan_tiles(launcher_, window, tiles, tile_items_, step);
    });
  });
}

void Pass::for_each_part(const Segments& segments,
                         const std::function<void(ReduceJob&, const Windows&)>& body) const {
  // How many columns and tiles a window has. Wide loads need it to start at each fourth column.
  const Index cell_bytes =
      !casts() ? 0 : read_.bytes + (reduction_.gather.indices.data ? reduction_.dtype.bytes : 0);
  const Index column_bytes = std::min<Index>(tile_, elements_) * cell_bytes;
  const Index room = allowances_.window.of(input_bytes_);
  Index width = column_bytes ? room / column_bytes : columns_;
  if (segments.tiles > 1) {
    const Index each = 2 * segments.tiles * reducer_->value_bytes();
    width = std::min(width, allowances_.partials.of(input_bytes_) / each);
  }
  width = width >= columns_ ? columns_ : std::min(std::max<Index>(width / 4 * 4, 4), columns_);
  const Index weighed = columns_weighed_together();
  width = std::min(width, weighed);
  const bool marks = runs_ && !segments.tails;
  Index height = marks ? allowances_.marks.of(input_bytes_) * 8 / tile_ : segments.tiles;
  if (column_bytes) height = std::min(height, room / (width * column_bytes));
  height = std::clamp<Index>(height, 1, segments.tiles);

  ReduceJob job = job_for(launcher_, reduction_, *reducer_, segments, columns_, width);
  std::byte* buffer =
      column_bytes ? launcher_.scratch<std::byte>(height * width * column_bytes + 8) : nullptr;
  TailBits* tails = marks ? launcher_.scratch<TailBits>(height * tile_ / kTailBits) : nullptr;
  Source source = job.source;
  if (source.table_count) source.tables = list_tables(launcher_, segments, reduction_);
  if (weighed * reduction_.weight_columns > columns_)
    source.head_columns = columns_ / reduction_.weight_columns;

  const Windows windows = [&](const Visit& visit) {
    for (Index nth = 0; nth * height < segments.tiles; ++nth) {
      const Range tiles = block_of(nth, height, segments.tiles);
      const Range rows = block_of(nth, height * tile_, elements_);
      if (marks) {
        job.segments.tails = tails - rows.begin / kTailBits;
        mark_tails(launcher_, segments, tiles, *runs_, tails - rows.begin / kTailBits);
      }
      job.source = buffer ? cast(source, rows, job.columns, buffer) : source;
      note_alignment(job.source, job.columns.begin);
      visit(job, tiles);
    }
  };
  for (Index head = 0; head * weighed < columns_; ++head) {
    const RealPerRow& weights = reduction_.weights;
    if (head)
      source.weights.data = static_cast<const u8*>(weights.data) + head * weights.dtype.bytes;
    for (Index part = 0; part * width < weighed; ++part) {
      job.columns = block_of(part, width, block_of(head, weighed, columns_));
      body(job, windows);
    }
  }
}

bool is_small_scatter(const Launcher& launcher, Index count, Index size) {
  return launcher.gpu_kernels() && count <= kFewScattered && size <= kFewSlots;
}

bool scatter_unsorted(Launcher& launcher, const Reduction& reduction, Indices index, Index count,
                      Index size) {
  if (reduction.columns != 1 || dtype_read(reduction) != reduction.dtype) return false;
  const auto reducer = reducer_for(reduction, count, true);
  if (launcher.gpu_kernels()) {
    return is_small_scatter(launcher, count, size) &&
           reducer->reduce_matches(
               launcher,
               job_for(launcher, reduction, *reducer, equal_segments(count, kBinTile, 1), 1, 1),
               index, size);
  }
  const Index value_bytes = reducer->value_bytes();
  const std::size_t bytes = (size + kPackBytes) * (kBinLevels * value_bytes + sizeof(u16));
  if (size > kMostBinned || bytes > free_local_bytes(launcher)) {
    // The slots take no more scratch than a sort may.
    if (count > kMax<u32> || size > 64 * count / ((bin_digits(count) + 1) * value_bytes))
      return false;
    const ReduceJob job =
        job_for(launcher, reduction, *reducer, equal_segments(count, kBinTile, 1), 1, 1);
    reducer->fill_slots(launcher, job, index, size);
    return true;
  }
  const ReduceJob job =
      job_for(launcher, reduction, *reducer, equal_segments(count, kBinTile, 1), size, size);
  reducer->bin_tiles(launcher, job, index);
  join_tiles(launcher, *reducer, job);
  return true;
}

}  // namespace sa
