// Faults that only the device can see.
#include "array/array.hpp"
#include "array/offset_summaries.hpp"
#include "array/tuning.hpp"
#include "core/order.hpp"
#include "runtime/launch.hpp"

namespace sa {

OffsetChunks chunk_offsets(const Launcher& launcher, Index count) {
  return OffsetChunks(
      count, launcher.tuning<ArrayTuning>().offset_chunks_per_unit * launcher.compute_units());
}

namespace {

const OffsetSummary* summarise(Launcher& launcher, Indices offsets, OffsetChunks chunks,
                               Index limit) {
  OffsetSummary* summaries = launcher.scratch<OffsetSummary>(chunks.count);
  launch_either(launcher, "offsets.summarise", chunks.count,
                launcher.tuning<ArrayTuning>().group_size, [=](auto& group) {
                  const OffsetSummary summary =
                      summarise_offsets(group, offsets, chunks.range(group.id()), limit);
                  if (group.rank() == 0) summaries[group.id()] = summary;
                });
  return summaries;
}

}  // namespace

OffsetSurvey survey(Launcher& launcher, Indices offsets, Index count, Index limit, Index tasks) {
  const auto tuning = launcher.tuning<ArrayTuning>();
  if (count <= tuning.few_offsets && tasks <= tuning.few_offsets) {
    const Index size = std::bit_ceil<u64>(std::max(count / 4, tasks));
    return {offsets, limit, {count, 1}, nullptr, int(std::min(size, tuning.survey_group_size))};
  }
  const OffsetChunks chunks = chunk_offsets(launcher, count);
  return {offsets, limit, chunks, summarise(launcher, offsets, chunks, limit),
          int(tuning.group_size)};
}

OffsetsVerdict check_offsets(Launcher& launcher, Indices offsets, Index count, Index limit) {
  const OffsetChunks chunks = chunk_offsets(launcher, count);
  OffsetSummary all;
  for (const OffsetSummary& summary :
       launcher.download(summarise(launcher, offsets, chunks, limit), chunks.count)) {
    all = OffsetSummary::Merge{}(all, summary);
  }
  if (all.first_fault == kNowhere) return {-1, 0, all.longest};
  const Index value = offsets.typed(
      [&](auto* data) -> Index { return launcher.download(data + all.first_fault, 1)[0]; });
  return {all.first_fault, value, 0};
}

void repair_offsets(Launcher& launcher, Indices to, Indices from, Index count, Index limit,
                    bool as_lengths) {
  const OffsetSurvey surveyed = survey(launcher, from, count, limit);
  launch_either(
      launcher, "offsets.repair", surveyed.chunks.count, surveyed.group_size, [=](auto& group) {
        const OffsetSummary around = surveyed.around(group);
        const Range mine = surveyed.chunks.range(group.id());
        if (around.first_fault == kNowhere && !as_lengths) {
#pragma unroll 4
          for (Index i = mine.begin + group.rank(); i < mine.end; i += group.size())
            to.set(i, from[i]);
          return;
        }
        walk_repaired(group, from, mine, limit, around.largest,
                      [&](Index i, Index, Range repaired) {
                        if (i >= as_lengths)
                          to.set(i - as_lengths, as_lengths ? repaired.size() : repaired.end);
                      });
      });
}

bool any_nan(Launcher& launcher, const void* data, DType dtype, const Rows& rows) {
  const Index count = rows.elements();
  if (!dtype.has_nan() || count == 0 || rows.count == 0) return false;
  const Index block = launcher.tuning<ArrayTuning>().nan_block;
  u32* found = launcher.zeros<u32>(1);
  // One test for both: NaT is the only value that the flip turns into all ones.
  const bool is_time = dtype.kind == Kind::kTime;
  const u64 magnitude = (u64{1} << (8 * dtype.bytes - 1)) - 1;
  const u64 flip = is_time ? magnitude : 0;
  const u64 mask = is_time ? kMax<u64> : magnitude;
  const u64 greatest = is_time ? kMax<u64> - 1 : infinity_bits(dtype);
  const auto is_nan = [=]<class Bits>(Bits bits) {
    return ((sizeof(Bits) == 8 ? bits ^ flip : bits) & mask) > greatest;
  };
  launch_workers(launcher, "any_nan", ceil_div(count, block), [=](auto& workers) {
    const Range mine = block_of(workers.id(), block, count);
    bool seen = false;
    with_width(dtype.bytes, [&]<class Bits>(Bits) {
      const Bits* keys = static_cast<const Bits*>(data);
#pragma unroll 8
      for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size()) {
        seen |= is_nan(keys[i]);
      }
      // Only now is it worth asking whether it lies in a row.
      for (Index i = mine.begin + workers.rank(); seen && i < mine.end; i += workers.size()) {
        if (!is_nan(keys[i])) continue;
        const Range row = rows.range(rows.nearest(i));
        if (row.begin <= i && i < row.end) return GlobalAtomic<u32>(*found).store(1);
      }
    });
  });
  return launcher.download(found, 1)[0];
}

}  // namespace sa
