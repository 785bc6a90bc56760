// A segmented reduction as the kernels see it. Each tile finishes the segments that lie within it,
// and leaves two partial results for those that cross its edges; a tree over the tiles then joins
// them. The order of operations depends on positions alone, so the bits never vary.
#pragma once

#include <memory>

#include "reducer/segments.hpp"
#include "reducer/source.hpp"
#include "reducer/tuning.hpp"

namespace sa {

struct ReduceJob {
  Source source;
  Segments segments;
  Range columns;   // that are reduced now
  Index row_size;  // of the results
  void* results;   // null if only labels are wanted
  bool combines;
  bool only_opens;  // no segment is finished: a scan needs just what each tile leaves open
  // The operator's Values, as [tile][column].
  void* heads;       // the tile's part of a segment that began earlier and ends in it
  void* tails;       // what follows the tile's last end. The tree's levels come after.
  Index* head_ends;  // [tile]

  // These three take the first `count` lanes of `values`, which are the columns from `column` on.
  template <class Op, class Values>
  SA_INLINE void write(const Op& op, Index row, Index column, Values values, Range range,
                       int count = 1) const {
    using Number = typename Op::Number;
    constexpr int kLanes = sizeof(Values) / sizeof(typename Op::Value);
    const Index at = row * row_size + column;
    const int bytes = op.result_dtype.bytes;
    if constexpr (Op::kIsPlain) {
      if (combines) {
        const auto held = make_lanes<kLanes>([&](int i) -> Op::Word {
          return load_bits(results, bytes, at + std::min(i, count - 1));
        });
        values = op(op.lift(held, op.result_dtype, held), values);
      }
    }
    const auto numbers = op.finished(values, range);
    if (op.is_native && count == kLanes)
      return store_lanes(static_cast<Number*>(results) + at, numbers);
#pragma unroll 1
    for (int i = 0; i < count; ++i)
      store_bits(results, bytes, at + i, op.stored(lane_of(numbers, i)));
  }

  template <class Op, class Values>
  SA_INLINE void finish(const Op& op, Index tile, Index column, Index segment, Range range,
                        const Values& values, int count = 1) const {
    if (range.begin < tile * segments.tile) {
      leave<Op>(heads, tile, column, values, count);
      if (column == columns.begin) head_ends[tile] = range.end;
    } else if (const Index row = segments.destination(segment, range); row >= 0) {
      write(op, row, column, values, range, count);
    }
  }

  template <class Op, class Values>
  SA_INLINE void leave(void* partials, Index tile, Index column, const Values& values,
                       int count = 1) const {
    constexpr int kLanes = sizeof(Values) / sizeof(typename Op::Value);
    constexpr int kUnrolled = kLanes <= 4 ? kLanes : 1;
    if (segments.tiles == 1) return;
    auto* first =
        static_cast<Op::Value*>(partials) + tile * columns.size() + (column - columns.begin);
#pragma unroll kUnrolled
    for (int i = 0; i < kLanes; ++i) {
      if (i < count) first[i] = value_in(values, i);
    }
  }
};

// A GPU's kernel is slowed even by the options that it does not use: they take its registers. So
// the usual job has a lean kernel, for elements of `kBytes`, in which all those are constants.
template <int kBytes, class Op>
bool is_usual(const Op& op, const ReduceJob& job) {
  const Source& source = job.source;
  const bool is_own = kBytes == sizeof(typename Op::Word);
  return source.values && job.results && source.is_aligned && source.dtype.bytes == kBytes &&
         (std::is_integral_v<typename Op::Number> || source.dtype.is_float()) &&
         (is_own ? op.is_native || !Op::kIsPlain : op.result_dtype == source.dtype) &&
         !source.weights.data && !source.skips_nan && !source.is_gathered && !job.combines;
}

// With `kBytes` 0 it changes nothing.
template <int kBytes, class Op>
SA_INLINE void assume_usual(Op& op, ReduceJob& job) {
  if constexpr (kBytes > 0) {
    Source& source = job.source;
    __builtin_assume(source.values && job.results);
    source.dtype.bytes = kBytes;
    if constexpr (kBytes < sizeof(typename Op::Word)) {
      source.dtype.kind = source.dtype.kind == Kind::kBfloat ? Kind::kBfloat : Kind::kFloat;
      op.result_dtype = source.dtype;
      op.is_native = false;
    } else {
      source.dtype.kind = Kind::kFloat;
      if constexpr (Op::kIsPlain) {
        op.result_dtype = {std::is_integral_v<typename Op::Number> ? Kind::kUnsigned : Kind::kFloat,
                           kBytes};
        op.is_native = true;
      }
    }
    source.is_aligned = true;
    source.weights.data = nullptr;
    source.skips_nan = source.is_gathered = job.combines = false;
  }
}

// A launch of the kernel that works on single results. It has a work-item for each of `count` rows
// and each column.
struct JoinStep {
  enum class Kind {
    kBlank,  // writes the empty value to the first of the results
    kTree,   // makes a level of the tree, from the level that starts at `level`
    kJoin,   // finishes what crosses a tile's edge; rows past the tiles write empty segments
  };

  Kind kind;
  Index count;
  Range level = {};
};

// A launch that makes a level of a scan's tree, or writes each tile's carry to its head.
struct CarryStep {
  bool makes_nodes;
  int levels;  // that the tree has so far, above the tiles
  Index count;
};

struct ScanStep {
  bool is_exclusive;
  u64* nodes;  // zeros, if the tiles are to look back and not be given their carries
};

// Equal rows of `length`, each cut into `count` pieces of `size`.
struct RowPieces {
  RowPieces(Index length, Index size) : length(length), size(size), count(ceil_div(length, size)) {}

  struct Piece {
    Index row;
    u32 nth;
    Range range;
  };

  SA_INLINE Piece operator[](Index id) const {
    const Index row = count == 1 ? id : id < count ? 0 : id / count, nth = id - row * count;
    return {row, u32(nth), block_of(nth, size, {row * length, (row + 1) * length})};
  }

  Index length;
  Index size;
  Index count;
};

// The kernels of one operator.
class Reducer {
 public:
  virtual ~Reducer() = default;

  virtual int value_bytes() const = 0;
  // A GPU's tile of one column has kTailBits elements for each of so many items. A scan's team has
  // that size.
  virtual int tile_items(Launcher& launcher, bool scans) const = 0;
  // `size` is that number, or 0 if single work-items take the tiles.
  virtual void reduce_tiles(Launcher& launcher, const ReduceJob& job, Range tiles,
                            int size) const = 0;
  // These two are for plain operators. The results have a row for each element.
  virtual void carry(Launcher& launcher, const ReduceJob& job, CarryStep step) const = 0;
  virtual void scan_tiles(Launcher& launcher, const ReduceJob& job, Range tiles, int size,
                          ScanStep step) const = 0;
  // GPU, for equal rows of one column; the first also for few segments. These two do nothing but
  // return false if they are unsuited.
  virtual bool reduce_rows(Launcher& launcher, const ReduceJob& job) const = 0;
  virtual bool scan_rows(Launcher& launcher, const ReduceJob& job, bool is_exclusive) const = 0;
  // The same for a scatter: element i goes to row `slots[i]` of `size`.
  virtual bool reduce_matches(Launcher& launcher, const ReduceJob& job, Indices slots,
                              Index size) const = 0;
  // GPU, for several columns. Unless the job has a `shortness`, its segments are short.
  virtual bool takes_short_segments() const = 0;
  virtual void reduce_short_segments(Launcher& launcher, const ReduceJob& job) const = 0;
  // CPU: element i goes to column `index[i]` of the one segment.
  virtual void bin_tiles(Launcher& launcher, const ReduceJob& job, Indices index) const = 0;
  // CPU: element i goes to row `index[i]` of `size`.
  virtual void fill_slots(Launcher& launcher, const ReduceJob& job, Indices index,
                          Index size) const = 0;
  virtual void join(Launcher& launcher, const ReduceJob& job, JoinStep step) const = 0;
};

// The neighbouring columns that a GPU's work-item takes.
constexpr int lanes_across(int value_bytes) { return std::max<int>(kPackBytes / value_bytes, 1); }

// A bin has this many partial results, and each takes kBinFanIn of the one below.
inline constexpr int kBinLevels = 4, kBinFanIn = 16, kBinTile = 1 << 16;
constexpr int bin_digits(u64 terms) { return ceil_div<int>(std::bit_width(terms), 4); }

std::unique_ptr<Reducer> sum_reducer(const Reduction& reduction, bool skips);
std::unique_ptr<Reducer> product_reducer(const Reduction& reduction);
std::unique_ptr<Reducer> extreme_reducer(const Reduction& reduction, Index elements);
std::unique_ptr<Reducer> pick_reducer(const Reduction& reduction);
std::unique_ptr<Reducer> mean_reducer(const Reduction& reduction);
std::unique_ptr<Reducer> spread_reducer(const Reduction& reduction);
std::unique_ptr<Reducer> log_sum_exp_reducer(const Reduction& reduction);

}  // namespace sa
