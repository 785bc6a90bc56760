// CPU: one work-item takes a tile, with its vector lanes along the elements or across the columns.
// Sums are taken in branches, so that none has many terms.
#pragma once

#include "reducer/job.hpp"

namespace sa {

template <class Op>
struct CpuKernel {
  using Value = typename Op::Value;
  static constexpr int kLanes = kVectorBytes / sizeof(typename Op::Word);
  static constexpr int kLeaves = 4;
  // Up to so many elements are taken one by one, which costs less than setting up vectors.
  static constexpr int kFewElements = Op::kIsPlain ? 16 : 4;
  using Elements = Reader<Op, kLanes, false>;
  using Words = typename Elements::Words;
  using Values = typename Elements::Values;

  Op op;
  ReduceJob job;

  // Calls `visit(rows, finish)` for each segment's part of the tile, and then for what is left
  // open. `finish(columns, values)` puts the results, so many to each of `values`, where they
  // belong. `advance(cursor)` goes to the next segment that is to be visited.
  template <class Advance, class Visit>
  SA_INLINE void walk(Index nth, bool labels, Advance advance, Visit visit) const {
    const Range tile = job.segments.tile_range(nth);
    SegmentCursor cursor(job.segments, nth);
    if (job.only_opens && job.segments.length) cursor.pass_equal();
    for (bool is_closed = true; is_closed;) {
      [[clang::always_inline]] is_closed = advance(cursor);
      const Range range = is_closed ? cursor.range() : Range{cursor.range().end, tile.end};
      if (is_closed && labels) job.segments.labels.write(cursor.segment(), range);
      if (!job.results || (is_closed && job.only_opens)) continue;
      // Within a loop over columns, the CPU's driver of 2024 would divide before it tests for 0.
      const Index row = job.segments.row_of(cursor.segment());
      [[clang::always_inline]] visit(
          Range{std::max(range.begin, tile.begin), range.end},
          [&](Range columns, const auto* values) __attribute__((always_inline)) {
            constexpr int kEach = sizeof(*values) / sizeof(Value);
            Index column = columns.begin;
            if (kEach > 1 && is_closed && range.begin >= tile.begin && op.is_native &&
                !job.combines && !job.segments.slots.data) {
              auto* to = static_cast<Op::Number*>(job.results) + row * job.row_size;
              for (; column + kEach <= columns.end; column += kEach)
                store_lanes(to + column, op.finished(*values++, range));
            }
#pragma unroll 1
            for (; column < columns.end; column += kEach, ++values) {
              const int count = std::min<Index>(columns.end - column, kEach);
              is_closed ? job.finish(op, nth, column, row, range, *values, count)
                        : job.template leave<Op>(job.tails, nth, column, *values, count);
            }
          });
    }
  }

  template <class Lift>
  SA_INLINE Values tree(Lift lift) const {
    Values leaves[kLeaves] = {
        identity_of<Op, kLanes>()};  // the identity workaround: see ReduceTiles
#pragma unroll
    for (int i = 0; i < kLeaves; ++i) [[clang::always_inline]]
      leaves[i] = lift(i);
    return op(op(leaves[0], leaves[1]), op(leaves[2], leaves[3]));
  }
};

template <class Op>
struct WalkColumn : CpuKernel<Op> {
  using Base = CpuKernel<Op>;
  using Base::job, Base::op, Base::kLanes, Base::kLeaves;
  using Word = typename Op::Word;
  using Values = typename Base::Values;
  static constexpr int kStep = kLeaves * kLanes, kBranch = 256;

  SA_INLINE void finish_short(const Word* values, Index segment, Range range) const {
    const Source& source = job.source;
    typename Op::Value value = identity_of<Op, 1>();
#pragma unroll 1
    for (Index i = range.begin; i < range.end; ++i) {
      const u64 row = source.indices.data ? source.indices[i] : i;
      if (row >= static_cast<u64>(source.rows)) continue;
      value = op(value, op.lift(values[source.is_gathered ? i : row], {Kind::kFloat, sizeof(Word)},
                                Word(i)));
    }
    if (job.segments.labels.first_keys) job.segments.labels.write(segment, range);
    if (const Index row = job.segments.destination(segment, range); row >= 0)
      job.write(op, row, 0, value, range);
  }

  void operator()(const Solo& solo) const {
    typename Base::Elements elements(op, job.source);
    const Word* plain = job.source.indices.data ? nullptr : elements.plain_values();
    const bool is_simple = job.results && !job.only_opens && !job.source.tables;
    const Word* simple = is_simple ? elements.plain_values() : nullptr;
    const auto advance = [&](SegmentCursor& cursor) {
      return cursor.advance_past(simple ? Base::kFewElements : -1, [&](Index segment, Range range) {
        finish_short(simple, segment, range);
      });
    };
    this->walk(solo.id(), true, advance, [&](Range rows, auto finish) {
      Values total = identity_of<Op, kLanes>();
      Index first = rows.begin;
      const auto add_steps = [&](auto step) __attribute__((always_inline)) {
        while (first + kStep <= rows.end) {
          Values branch = identity_of<Op, kLanes>();
#pragma unroll 1
          for (const Index end = std::min(first + kBranch, rows.end); first + kStep <= end;
               first += kStep) [[clang::always_inline]]
            branch = op(branch, step());
          total = op(total, branch);
        }
      };
      if (plain) {
        add_steps([&] {
          const auto positions = count_lanes<Word, kLanes>() + Word(first);
          return this->tree([&](int i) {
            return elements.lift_plain(plain + first + i * kLanes, positions + Word(i * kLanes));
          });
        });
      } else {
        add_steps([&] {
          typename Base::Words words[kLeaves];
          const u64 found = elements.fetch(words, first, kStep);
          return this->tree([&](int i) {
            return elements.lift_elements(words[i], found >> i * kLanes, first + i * kLanes);
          });
        });
      }
#pragma unroll 1
      for (; first < rows.end; first += kLanes) {
        typename Base::Words words[1];
        const u32 found = elements.fetch(words, first, rows.end - first);
        total = op(total, elements.lift_elements(words[0], found, first));
      }
      const auto value = rows.size() <= 1 ? value_in(total, 0) : join_lanes(op, total);
      finish({0, 1}, &value);
    });
  }
};

template <class Op>
struct WalkColumns : CpuKernel<Op> {
  using Base = CpuKernel<Op>;
  using Base::job, Base::op, Base::kLanes;
  using Values = typename Base::Values;
  static constexpr int kVectors = 8 * kLanes, kBranch = 256, kMostRows = 32;
  static constexpr int kHeld = Op::kIsPlain ? 8 : 2;  // vectors that stay in registers
  static constexpr Index kStrip = kCpuStrip;
  static constexpr int kRowsAhead = 40;  // that are prefetched through indices

  Index first_tile;

  void operator()(const Solo& solo) const {
    const Index strips = ceil_div(job.columns.size(), kStrip);
    const Range strip = block_of(solo.id() % strips, kStrip, job.columns);
    for (Index column = strip.begin; column < strip.end; column += kVectors * kLanes)
      walk_columns(first_tile + solo.id() / strips,
                   block_of(0, kVectors * kLanes, Range{column, strip.end}));
  }

  SA_INLINE void walk_columns(Index nth, Range columns) const {
    typename Base::Elements elements(op, job.source);
    const int vectors = ceil_div<int>(columns.size(), kLanes);
    // Neighbouring rows are read as that many streams, which the hardware must keep track of.
    const int step = job.source.indices.data || vectors <= kHeld ? kMostRows : kMostRows / 4;
    Values totals[kVectors], branches[kVectors];
    RowFinder finder(job.source, job.segments.tile_range(nth).begin);
    const auto advance = [&](SegmentCursor& cursor) {
      if constexpr (Op::kWeighs && std::is_floating_point_v<typename Op::Number>) {
        if (const auto* plain = elements.plain_values(); plain && is_lookup(columns))
          return pass_bags(cursor, finder, plain, columns);
      }
      return cursor.advance();
    };
    this->walk(nth, columns.begin == 0, advance, [&](Range rows, auto finish) {
      Values* sums = totals;
      Index branch = rows.begin;
      do {
#pragma unroll 1
        for (int v = 0; v < vectors; ++v) sums[v] = identity_of<Op, kLanes>();
        for (Index first = branch; first < std::min(branch + kBranch, rows.end); first += step)
          add_rows(elements, finder, sums, columns, first, std::min<Index>(rows.end - first, step));
#pragma unroll 1
        for (int v = 0; v < vectors && sums == branches; ++v)
          totals[v] = op(totals[v], branches[v]);
        sums = branches;
      } while ((branch += kBranch) < rows.end);
      finish(columns, totals);
    });
  }

  SA_INLINE bool is_lookup(Range columns) const {
    return job.source.indices.data && !job.source.is_gathered && job.results && !job.only_opens &&
           !job.combines && op.is_native && columns.size() % (2 * kLanes) == 0;
  }

  // Finishes the segments of one branch in fewer steps, with the same order of additions.
  SA_INLINE bool pass_bags(SegmentCursor& cursor, RowFinder& finder, const Op::Word* values,
                           Range columns) const {
    return cursor.advance_past(kBranch, [&](Index segment, Range range) {
      if (columns.begin == 0 && job.segments.labels.first_keys)
        job.segments.labels.write(segment, range);
      const Index row = job.segments.destination(job.segments.row_of(segment), range);
      if (row < 0) return;
      finder.move_to(range.begin);
      const Table table = finder.table();
      const auto* from = values + table.first_row * job.source.row_stride;
      auto* to = static_cast<Op::Number*>(job.results) + row * job.row_size;
      job.source.indices.typed([&](const auto* indices) {
        Index column = columns.begin;
        for (; column + kHeld * kLanes <= columns.end; column += kHeld * kLanes)
          pool<kHeld>(to + column, from + column, table.rows, indices, range);
        for (; column < columns.end; column += 2 * kLanes)
          pool<2>(to + column, from + column, table.rows, indices, range);
      });
    });
  }

  template <int kCount>
  SA_INLINE void pool(Op::Number* to, const Op::Word* from, u64 rows, const auto* indices,
                      Range range) const {
    const Index stride = job.source.row_stride;
    const auto* later = indices + std::min<Index>(kRowsAhead, job.segments.elements - range.end);
    Values sums[kCount];
    for (Index first = range.begin;;) {
      Values partials[kCount] = {identity_of<Op, kLanes>()};  // the identity workaround
#pragma unroll
      for (Values& partial : partials) partial = identity_of<Op, kLanes>();
      const bool is_later = first > range.begin;
#pragma unroll 1
      for (const Index end = std::min(first + kMostRows, range.end); first < end; ++first) {
        const u64 row = indices[first];
        prefetch(from + static_cast<u64>(later[first]) * stride, kCount * kVectorBytes);
        if (row >= rows) [[unlikely]]
          continue;
#pragma unroll
        for (int v = 0; v < kCount; ++v)
          partials[v].at[0] += same_bits<typename Op::Number>(
              load_lanes<typename Op::Word, kLanes>(from + row * stride + v * kLanes));
      }
      if (is_later) [[unlikely]] {
#pragma unroll
        for (int v = 0; v < kCount; ++v) partials[v] = op(sums[v], partials[v]);
      }
      if (first == range.end) [[likely]] {
#pragma unroll
        for (int v = 0; v < kCount; ++v)
          store_lanes(to + v * kLanes, op.finished(partials[v], range));
        return;
      }
#pragma unroll
      for (int v = 0; v < kCount; ++v) sums[v] = partials[v];
    }
  }

  SA_INLINE void add_rows(Base::Elements& elements, RowFinder& finder, Values* sums, Range columns,
                          Index first, int count) const {
    const Source& source = job.source;
    const Index stride = source.row_stride, last = job.segments.elements - 1;
    const int bytes = source.dtype.bytes, wanted = columns.size() * bytes;
    const std::byte* origin = static_cast<const std::byte*>(source.values) + columns.begin * bytes;
    Index rows[kMostRows];
    u8 places[kMostRows];
    const int found = finder.list(rows, places, first, count);
    if (source.indices.data && source.values && !source.is_gathered) {
#pragma unroll 1
      for (Index later = first + kRowsAhead; later < std::min(first + kRowsAhead + count, last);
           ++later)
        prefetch(origin + finder.guess(later) * stride * bytes, wanted);
    }
    const auto for_each_row = [&](auto add) __attribute__((always_inline)) {
#pragma unroll 1
      for (int i = 0; i < found; ++i) {
        const Index row[] = {rows[i]};
        [[clang::always_inline]] add(row, first + places[i]);
      }
    };

    Index column = columns.begin;
    const typename Op::Word* plain = elements.plain_values();
    for (; plain && column + kHeld * kLanes <= columns.end;
         column += kHeld * kLanes, sums += kHeld) {
      Values partials[kHeld] = {
          identity_of<Op, kLanes>()};  // the identity workaround: see ReduceTiles
#pragma unroll
      for (Values& partial : partials) partial = identity_of<Op, kLanes>();
      for_each_row([&](const Index(&row)[1], Index position) {
#pragma unroll
        for (int v = 0; v < kHeld; ++v)
          partials[v] =
              op(partials[v], elements.lift_plain(plain + row[0] * stride + column + v * kLanes,
                                                  typename Base::Words(position)));
      });
#pragma unroll
      for (int v = 0; v < kHeld; ++v) sums[v] = op(sums[v], partials[v]);
    }
#pragma unroll 1
    for (; column < columns.end; column += kLanes, ++sums) {
      Values sum = identity_of<Op, kLanes>();
      if (plain && !source.indices.data &&
          (first + count - 1) * stride + column + kLanes <= source.size) {
#pragma unroll 1
        for (Index row = first; row < first + count; ++row) {
          sum = op(sum,
                   elements.lift_plain(plain + row * stride + column, typename Base::Words(row)));
        }
        *sums = op(*sums, sum);
        continue;
      }
      for_each_row([&](const Index(&row)[1], Index position) {
        if (const Index at = row[0] * stride + column; plain && at + kLanes <= source.size) {
          sum = op(sum, elements.lift_plain(plain + at, typename Base::Words(position)));
        } else {
          typename Base::Words words[1];
          elements.fetch_rows(words, row, column);
          sum = op(sum, elements.lift_row(words[0], true, position, elements.weight(position)));
        }
      });
      *sums = op(*sums, sum);
    }
  }
};

}  // namespace sa
