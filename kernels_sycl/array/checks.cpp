// Faults that only the device can see.
#include "array/array.hpp"
#include "array/offset_summaries.hpp"
#include "group/key_order.hpp"
#include "runtime/stream.hpp"

namespace sa {

OffsetChunks chunk_offsets(const Stream& stream, Index count) {
  return OffsetChunks(count, 8 * stream.compute_units());
}

OffsetSummaries summarise(Stream& stream, Indices offsets, Index count, Index limit) {
  const OffsetChunks chunks = chunk_offsets(stream, count);
  OffsetSummary* summaries = stream.scratch<OffsetSummary>(chunks.count);
  stream.launch_either("offsets.summarise", chunks.count, chunks.kGroupSize, [=](auto& group) {
    const OffsetSummary summary =
        summarise_offsets(group, offsets, chunks.range(group.id()), limit);
    if (group.rank() == 0) summaries[group.id()] = summary;
  });
  return {chunks, summaries};
}

OffsetsVerdict check_offsets(Stream& stream, Indices offsets, Index count, Index limit) {
  const OffsetSummaries summaries = summarise(stream, offsets, count, limit);
  OffsetSummary all;
  for (const OffsetSummary& summary : stream.download(summaries.data, summaries.chunks.count)) {
    all = OffsetSummary::Merge{}(all, summary);
  }
  if (all.first_fault == kNowhere) return {-1, 0, all.longest};
  const Index value = offsets.typed(
      [&](auto* data) -> Index { return stream.download(data + all.first_fault, 1)[0]; });
  return {all.first_fault, value, 0};
}

void repair_offsets(Stream& stream, Indices to, Indices from, Index count, Index limit) {
  const OffsetSummaries summaries = summarise(stream, from, count, limit);
  const OffsetChunks chunks = summaries.chunks;
  stream.launch_either("offsets.repair", chunks.count, chunks.kGroupSize, [=](auto& group) {
    const Index largest = surroundings(group, summaries.data, chunks.count, group.id()).largest;
    walk_repaired(group, from, chunks.range(group.id()), limit, largest,
                  [&](Index i, Index, Range repaired) { to.set(i, repaired.end); });
  });
}

bool any_nan(Stream& stream, const void* data, DType dtype, const Rows& rows) {
  const Index count = rows.elements();
  if (!dtype.is_float() || count == 0 || rows.count == 0) return false;
  constexpr Index kBlock = 1 << 14;
  u32* found = stream.zeros<u32>(1);
  const KeyOrder<u64> order({dtype});
  stream.launch_workers("any_nan", ceil_div(count, kBlock), [=](auto& workers) {
    const Range mine = block_of(workers.id(), kBlock, count);
    bool seen = false;
    with_width(dtype.bytes, [&]<class Bits>(Bits) {
      const Bits* keys = static_cast<const Bits*>(data);
#pragma unroll 8
      for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size()) {
        seen |= order.is_nan(keys[i]);
      }
      // Only now is it worth asking whether it lies in a row.
      for (Index i = mine.begin + workers.rank(); seen && i < mine.end; i += workers.size()) {
        if (!order.is_nan(keys[i])) continue;
        const Range row = rows.range(rows.nearest(i));
        if (row.begin <= i && i < row.end) return GlobalAtomic<u32>(*found).store(1);
      }
    });
  });
  return stream.download(found, 1)[0];
}

}  // namespace sa
