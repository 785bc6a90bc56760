// Finds where each tile's segments start. None of this depends on the values or the operator.
#include "reducer/segments.hpp"

#include "array/offset_summaries.hpp"
#include "array/scan.hpp"
#include "group/batch.hpp"
#include "group/key_order.hpp"
#include "reducer/source.hpp"
#include "reducer/tuning.hpp"

namespace sa {
namespace {

struct JoinStarts {
  SA_INLINE TileStart operator()(TileStart a, TileStart b) const {
    return {a.segment + b.segment, std::max(a.begin, b.begin), a.unbroken + b.unbroken};
  }
};

template <class Bits>
struct MarkTails {
  using Image = ImageOf<Bits>;

  static constexpr int kMaxGroupSize = kTileItems;
  static constexpr int kResidentGroups = sizeof(Bits) == 8 ? 4 : 8;

  const Bits* keys;
  KeyOrder<Image> order;
  Segments segments;
  TailBits* tails;
  TileStart* starts;  // gets the number of tails and the end of the last
  Bits* noted_keys;
  Index first_tile;

  template <class Group>
  void operator()(Group& group) const {
    const Index nth = first_tile + group.id();
    const Range tile = segments.tile_range(nth);
    // The count in the low half and the last end in the high one make the reduction cheap.
    const auto join = [](u32 a, u32 b) {
      return std::max(a, (b & 0xffff'0000) | (a & 0xffff)) + (b & 0xffff);
    };
    const int words = segments.tile / kTailBits;
    u32 found = 0;
    for (int base = 0; base < words; base += group.size()) {
      const int word = base + group.rank();
      const Index first = tile.begin + word * kTailBits;
      u32 bits = word >= words                           ? 0
                 : first + kTailBits < segments.elements ? inner_word(group, keys + first)
                                                         : last_word(first);
      if (tails && word < words) tails[static_cast<u64>(first) / kTailBits] = bits;
      const u32 mine =
          bits ? sycl::popcount(bits) + ((word * kTailBits + 32 - sycl::clz(bits)) << 16) : 0;
      const Scanned<u32> scanned = group.scan(mine, 0u, join);
      int slot = (found + scanned.before) & 0xffff;
      found = join(found, scanned.total);
      if (!noted_keys || static_cast<int>(found & 0xffff) > words) continue;
      for (; bits; bits &= bits - 1)
        noted_keys[nth * words + slot++] =
            keys[std::min(first + sycl::ctz(bits) + 1, segments.elements - 1)];
    }
    if (group.rank() > 0 || !starts) return;
    starts[nth] = {found & 0xffff, found ? tile.begin + (found >> 16) : 0, found == 0};
    if (nth == 0) starts[segments.tiles] = {};
  }

  SA_INLINE u32 inner_word(const Solo&, const Bits* first) const {
    Batch<u32> bits = 0;
#pragma unroll
    for (int i = 0; i < kTailBits; i += kBatch)
      bits |= lane_bits(
          order(load_batch<Image>(first + i)) != order(load_batch<Image>(first + i + 1)), i);
    return any_bits(bits);
  }

  SA_INLINE u32 inner_word(const Team&, const Bits* first) const {
    Bits window[kTailBits + 1];
    load_blocked<kTailBits>(window, first);
    window[kTailBits] = first[kTailBits];
    u32 bits = 0;
    order.specialised([&](auto image_of) {
#pragma unroll
      for (int i = 0; i < kTailBits; ++i)
        bits |= u32{image_of(window[i]) != image_of(window[i + 1])} << i;
    });
    return bits;
  }

  SA_INLINE u32 last_word(Index first) const {
    u32 bits = 0;
    for (Index i = first; i < segments.elements; ++i) {
      bits |= u32{i + 1 == segments.elements || order(keys[i]) != order(keys[i + 1])}
              << (i - first);
    }
    return bits;
  }
};

void mark(Launcher& launcher, const Segments& segments, Range tiles, const RunsRequest& runs,
          TailBits* tails, TileStart* starts, void* noted_keys) {
  with_width(runs.key_dtype.bytes, [&]<class Bits>(Bits) {
    launch_either(launcher, "reduce.mark_tails", tiles.size(), segments.tile / kTailBits,
                  MarkTails<Bits>{static_cast<const Bits*>(runs.keys),
                                  KeyOrder<ImageOf<Bits>>({runs.key_dtype}), segments, tails,
                                  starts, static_cast<Bits*>(noted_keys), tiles.begin});
  });
}

// Where segment `nth` begins, after any repair.
SA_INLINE Index begin_of(const Segments& segments, Index nth) {
  if (!segments.need_repair()) return segments.offset(nth);
  const Index tile = first_where<Index>(
      0, segments.tiles, [&](Index t) { return segments.starts[t + 1].segment > nth; });
  Index begin = segments.starts[tile].begin;
  for (Index s = segments.starts[tile].segment; s < nth; ++s)
    begin = std::clamp(segments.offsets[s + 1], begin, segments.elements);
  return begin;
}

}  // namespace

Segments tiled(Index elements, int tile) {
  Segments segments{};
  segments.elements = elements;
  segments.tile = tile;
  segments.tiles = std::max<Index>(ceil_div<Index>(elements, tile), 1);
  return segments;
}

Segments equal_segments(Index elements, int tile, Index count) {
  Segments segments = tiled(elements, tile);
  segments.count = count;
  segments.longest = segments.length = elements / count;
  return segments;
}

void mark_tails(Launcher& launcher, const Segments& segments, Range tiles, const RunsRequest& runs,
                TailBits* tails) {
  mark(launcher, segments, tiles, runs, tails, nullptr, nullptr);
}

Segments segments_from_runs(Launcher& launcher, Segments segments, const RunsRequest& runs,
                            TailBits* tails, void* noted_keys) {
  TileStart* starts = launcher.scratch<TileStart>(segments.tiles + 1);
  mark(launcher, segments, {0, segments.tiles}, runs, tails, starts, noted_keys);
  exclusive_scan(launcher, starts, segments.tiles + 1, JoinStarts{});
  segments.tails = tails;
  segments.starts = starts;
  segments.labels.noted_keys = noted_keys;
  return segments;
}

Segments segments_of(Launcher& launcher, const Partition& partition, int tile,
                     bool finds_shortness) {
  const Index elements = partition.elements, count = partition.count;
  const Indices offsets = partition.offsets;
  const bool trusted = partition.is_trusted;
  if (!offsets.data) return equal_segments(elements, tile, count);
  Segments segments = tiled(elements, tile);
  segments.count = count;
  segments.longest = std::max<Index>(partition.longest, 0);
  const Index tiles = segments.tiles;
  TileStart* starts = launcher.scratch<TileStart>(tiles + 1);
  const bool surveys = !trusted || finds_shortness;
  u32* disordered = surveys ? launcher.scratch<u32>(2) : nullptr;
  u32* shortness = finds_shortness ? disordered + 1 : nullptr;
  const OffsetSurvey surveyed =
      survey(launcher, offsets, surveys ? count + 1 : 0, elements, surveys ? tiles + 1 : 0);
  const OffsetChunks chunks = surveyed.chunks;
  const int size = surveys ? surveyed.group_size : launcher.tuning<ArrayTuning>().group_size;
  const Index groups = std::max(chunks.count, ceil_div<Index>(tiles + 1, size));

  launch_either(launcher, "reduce.locate", groups, size, [=](auto& group) {
    OffsetSummary around;
    if (disordered) {
      around = surveyed.around(group);
      const bool are_short = around.first_fault == kNowhere && around.longest <= kShortSegment;
      if (group.id() == 0 && group.rank() == 0) {
        *disordered = around.first_fault != kNowhere;
        if (shortness) *shortness = are_short;
      }
      if (shortness && are_short) return;
    }
    if (around.first_fault == kNowhere) {
      // The first groups take all searches, so that those run at once.
      const Index share = std::max<Index>(ceil_div(tiles + 1, groups), group.size());
      const Range mine = block_of(group.id(), share, tiles + 1);
      for (Index nth = mine.begin + group.rank(); nth < mine.end; nth += group.size()) {
        const Index segment = first_above(group, offsets, {1, nth ? count + 1 : 1}, nth * tile) - 1;
        starts[nth] = {segment, offsets[segment]};
      }
      return;
    }
    // A search needs order. Without it, each offset tells the tiles that start before it.
    walk_repaired(group, offsets, chunks.range(group.id()), elements, around.largest,
                  [&](Index i, Index, Range repaired) {
                    const auto tell = [&](Index from, Index stop, TileStart start) {
                      for (Index nth = std::max<Index>(from, 1); nth < stop; ++nth)
                        starts[nth] = start;
                    };
                    const Index next = ceil_div<Index>(repaired.end, tile);
                    const TileStart start =
                        i ? TileStart{i - 1, repaired.begin} : TileStart{0, repaired.end};
                    if (i == 0) starts[0] = start;
                    tell(ceil_div<Index>(repaired.begin, tile), next, start);
                    if (i == count) tell(next, tiles + 1, {count, repaired.end});
                  });
  });
  segments.starts = starts;
  segments.offsets = offsets;
  segments.disordered = disordered;
  segments.shortness = shortness;
  return segments;
}

const Table* list_tables(Launcher& launcher, const Segments& segments, const Reduction& reduction) {
  const Tables given = reduction.gather.tables;
  const Index rows = reduction.rows, share = segments.count / given.count;
  Table* tables = launcher.scratch<Table>(given.count);
  launch_either(
      launcher, "reduce.tables", 1,
      std::min<Index>(given.count, launcher.tuning<ArrayTuning>().group_size), [=](auto& group) {
        // How many rows and segments the tables so far have.
        using Used = std::array<Index, 2>;
        const auto join = [=](Used a, Used b) {
          return Used{a[0] + std::min(b[0], rows - a[0]), std::max(a[1], b[1])};
        };
        Used used{};
        for (Index first = 0; first < given.count; first += group.size()) {
          const Index t = first + group.rank();
          Used own{};
          if (t < given.count) {
            const Index stop =
                given.batch_offsets.data ? given.batch_offsets[t + 1] : (t + 1) * share;
            own = {std::clamp<Index>(given.rows[t], 0, rows),
                   std::clamp<Index>(stop, 0, segments.count)};
          }
          const Scanned<Used> scanned = group.scan(own, Used{}, join);
          const Used before = join(used, scanned.before), after = join(before, own);
          if (t < given.count) {
            tables[t] = {t + 1 == given.count ? kMax<Index> : begin_of(segments, after[1]),
                         before[0], after[0] - before[0]};
          }
          used = join(used, scanned.total);
        }
      });
  return tables;
}

}  // namespace sa
