// Scans. A first round leaves what each tile has open, and the tree over those gives each tile the
// value that it starts from. Every result is then a short sum of partial sums, never a difference.
#pragma once

#include "ops/reduce/cpu.hpp"

namespace sa {

template <class Op>
struct ScanKernel {
  using Value = typename Op::Value;

  Op op;
  ReduceJob job;
  ScanStep step;

  // What the tile's first segment has before the tile.
  template <int N>
  SA_INLINE auto carried(Index tile, Index column, int count) const {
    if (tile == 0) return identity_of<Op, N>();
    const Value* first = static_cast<const Value*>(job.heads) + tile * job.columns.size() +
                         (column - job.columns.begin);
    return typename Op::template Of<N>{
        make_lanes<N>([&](int i) { return first[std::min(i, count - 1)].at[0]; })};
  }

  // An empty range makes the identity the empty value.
  template <class Values>
  SA_INLINE void write(Index row, Index column, const Values& values, int count = 1) const {
    job.write(op, row, column, values, {0, !step.is_exclusive}, count);
  }

  // For elements that lie in no segment.
  SA_INLINE void copy(Index row, Index column) const {
    const Source& source = job.source;
    const typename Op::Word word =
        load_bits(source.values, source.dtype.bytes, row * source.row_stride + column);
    job.write(op, row, column, op.lift(word, source.dtype, word), {0, 1});
  }
};

// CPU, one column.
template <class Op>
struct ScanColumn : ScanKernel<Op> {
  using Base = ScanKernel<Op>;
  using Base::job, Base::op, Base::step;
  using Value = typename Op::Value;
  static constexpr int kLanes = CpuKernel<Op>::kLanes, kBranch = 256;
  using Values = typename CpuKernel<Op>::Values;

  template <int kDistance>
  static SA_INLINE Values shifted(Values values) {
    const auto identity = identity_of<Op, 1>().at[0];
    return {make_lanes<kLanes>(
        [&](int i) { return i < kDistance ? identity : values.at[0][i - kDistance]; })};
  }

  template <int kDistance = 1>
  SA_INLINE Values running(Values values) const {
    if constexpr (kDistance < kLanes)
      return running<2 * kDistance>(op(shifted<kDistance>(values), values));
    return values;
  }

  void operator()(const Solo& solo) const {
    const Range tile = job.segments.tile_range(solo.id()), inside = job.segments.inside();
    for (Index row = tile.begin; row < std::min(inside.begin, tile.end); ++row) this->copy(row, 0);
    for (Index row = std::max(inside.end, tile.begin); row < tile.end; ++row) this->copy(row, 0);
    typename CpuKernel<Op>::Elements elements(op, job.source);
    const typename Op::Word* plain = elements.plain_values();
    SegmentCursor cursor(job.segments, solo.id());
    Value carry = this->template carried<1>(solo.id(), 0, 1);
    for (bool is_closed = true; is_closed; carry = identity_of<Op, 1>()) {
      is_closed = cursor.advance();
      const Range range =
          is_closed ? cursor.range() : Range{cursor.range().end, std::min(tile.end, inside.end)};
      Value total = identity_of<Op, 1>();
      for (Index first = std::max(range.begin, tile.begin); first < range.end;) {
        const Values base{op(carry, total).at[0]};
        Values branch = identity_of<Op, kLanes>();
#pragma unroll 1
        for (const Index end = std::min(first + kBranch, range.end); first < end; first += kLanes) {
          const int count = std::min<Index>(end - first, kLanes);
          Values values;
          if (typename CpuKernel<Op>::Words words[1]; plain && count == kLanes) {
            values = elements.lift_plain(plain + first, 0);
          } else {
            const u32 found = elements.fetch(words, first, count);
            values = elements.lift_elements(words[0], found, first);
          }
          values = running(values);
          this->write(first, 0,
                      op(base, op(branch, step.is_exclusive ? shifted<1>(values) : values)), count);
          branch = op(branch, Values{values.at[0][kLanes - 1]});
        }
        total = op(total, value_in(branch, 0));
      }
    }
  }
};

// Several columns: a work-item walks a strip of them down one tile. A GPU's strip is one wide load.
template <class Op, bool kOnGpu>
struct ScanColumns : ScanKernel<Op> {
  using Base = ScanKernel<Op>;
  using Base::job, Base::op, Base::step;
  // With 8 lanes, Intel's compiler for Battlemage crashes on the CPU's form in most runs.
  static constexpr int kLanes =
      kOnGpu ? lanes_across(sizeof(typename Op::Value)) : std::min(CpuKernel<Op>::kLanes, 4);
  static constexpr int kStrip = kOnGpu ? kLanes : 128, kVectors = kStrip / kLanes, kBranch = 64;
  using Elements = Reader<Op, kLanes, kOnGpu>;

  Range tiles;
  Index strips;

  // Unless it sees that a Solo has one item, Intel's GPU compiler crashes on the CPU's form.
  void operator()(const auto& workers) const {
    const Index item = workers.id() * workers.size() + workers.rank();
    if (item >= tiles.size() * strips) return;
    const Index nth = tiles.begin + item / strips;
    const Range columns = block_of(item % strips, kStrip, job.columns);
    const Range tile = job.segments.tile_range(nth), inside = job.segments.inside();
    const auto for_each_vector = [&](auto visit) __attribute__((always_inline)) {
#pragma unroll 1
      for (int v = 0; v < kVectors && v * kLanes < columns.size(); ++v) [[clang::always_inline]]
        visit(v, columns.begin + v * kLanes, std::min<int>(columns.size() - v * kLanes, kLanes));
    };
    const Elements elements(op, job.source);
    SegmentCursor cursor(job.segments, nth);
    bool is_closed = cursor.advance();
    const auto identity = identity_of<Op, kLanes>();
    // The identity workaround: see ReduceTiles.
    typename Elements::Values partials[3][kVectors] = {{identity}};
    auto &carries = partials[0], &totals = partials[1], &branches = partials[2];
    for_each_vector([&](int v, Index column, int count) {
      carries[v] = this->template carried<kLanes>(nth, column, count);
      totals[v] = branches[v] = identity;
    });

    for (Index row = tile.begin; row < tile.end; ++row) {
      if (row < inside.begin || row >= inside.end) {
#pragma unroll 1
        for (Index column = columns.begin; column < columns.end; ++column) this->copy(row, column);
        continue;
      }
      const bool begins = is_closed && row >= cursor.range().end;
      while (is_closed && row >= cursor.range().end) is_closed = cursor.advance();
      for_each_vector([&](int v, Index column, int count) {
        if (begins) carries[v] = totals[v] = branches[v] = identity;
        if (row % kBranch == 0) totals[v] = op(totals[v], std::exchange(branches[v], identity));
        typename Elements::Words words[1];
        elements.fetch_rows(words, {row}, column);
        const auto earlier =
            std::exchange(branches[v], op(branches[v], elements.lift_row(words[0], true, row, 1)));
        this->write(row, column,
                    op(carries[v], op(totals[v], choose(step.is_exclusive, earlier, branches[v]))),
                    count);
      });
    }
  }
};

}  // namespace sa
