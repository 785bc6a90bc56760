// CPU: each part of the rows has tables of its own, which are then joined in order. A block's slots
// are found once for all reductions.
#include "array/array.hpp"
#include "ops/scatter/cpu_task.hpp"

namespace sa {
namespace {

// A table has a slot for the skipped rows, and keeps off its neighbours' cache lines.
constexpr Index table_length(Index size) { return size + 17; }

Index parts_for(std::span<const Task> tasks, Index rows, Index key_bytes, Index size) {
  Index each = sizeof(u32), shared = sizeof(Index), read = key_bytes;
  for (const Task& task : tasks) {
    each += SoloTask(task, rows).words() * sizeof(u64) + task.skips_nan * sizeof(u32);
    shared += sizeof(Total) + (task.way == Task::Way::kPair) * sizeof(SoloTask::Four);
    if (task.values) read = std::max<Index>(read, key_bytes + task.dtype.bytes);
  }
  const Index room =
      (kTableBytes + rows * read / kTableShare - shared * size) / (each * table_length(size));
  const Index wanted = std::clamp<Index>(rows / std::max(kShortestPart, 8 * size), 1, kMostParts);
  // Two at least, unless the rows are few.
  const Index fewest = std::max<Index>(rows >= 2 * kShortestPart ? 2 : 1, 2 * (rows >> 31));
  const Index parts = std::min(std::max(wanted, fewest), room);
  return parts < fewest ? 0 : std::bit_floor<u64>(parts);
}

struct SoloBins {
  Slotting slotting;
  std::span<SoloTask> tasks;
  Index parts;
  u32* sizes;  // [part][slot]; the last entry of a table says whether there was a stray
  Index* counts;
  bool is_centred = false;  // the second read, which is for the pairs alone

  SA_INLINE bool takes(const Task& task) const {
    return !is_centred || task.way == Task::Way::kPair;
  }

  SA_INLINE void fill(Index part) const {
    const Index length = table_length(slotting.size), table = part * length;
    u32* own_sizes = sizes + table;
    for (Index i = 0; i < length; ++i) own_sizes[i] = 0;
    for (const SoloTask& task : tasks) {
      if (takes(task)) task.clear({table, table + length});
    }
    const Range mine = block_of(part, ceil_div(slotting.rows, parts), slotting.rows);
    const Slotting own = slotting;
    Batch<u32> strays = 0;
    u32 stray = 0;
    for (Index first = mine.begin; first < mine.end; first += BinBlock::kRows) {
      const int count = std::min<Index>(mine.end - first, BinBlock::kRows);
      u32 slots[BinBlock::kRows];
      int i = 0;
      for (; i + kBatch <= count; i += kBatch) {
        const auto load = [&]<class Bits>(const Bits* data) {
          return load_batch<Bits>(data + first + i);
        };
        store_lanes(slots + i, own.slots<kBatch>(load, strays));
      }
      for (; i < count; ++i)
        slots[i] = own.slots<1>([&](const auto* data) { return data[first + i]; }, stray);
      BinBlock block{first, count, slots, table, is_centred ? nullptr : own_sizes};
      for (const SoloTask& task : tasks) {
        if (takes(task)) task.add(block, is_centred);
      }
      if (block.sizes) block.for_each_row([](Index, int) {});
    }
    own_sizes[length - 1] = stray | any_bits(strays);
  }

  SA_INLINE void join(Index slot) const {
    const Index length = table_length(slotting.size), end = parts * length;
    Index count = 0;
    for (Index at = slot < slotting.size ? slot : length - 1; at < end; at += length)
      count += sizes[at];
    if (!is_centred) counts[slot] = count;
    for (const SoloTask& task : tasks) {
      if (takes(task) && slot < slotting.size) task.join(slot, length, end, is_centred);
    }
  }

  void run(Launcher& launcher) const {
    launch<Solo>(launcher, "bins.parts", {parts, 1},
                 [*this](const Solo& solo) { fill(solo.id()); });
    const Index slots = Index{slotting.size} + 1, block = worker_block(launcher, slots);
    launch<Solo>(launcher, "bins.join", {ceil_div(slots, block), 1}, [=, *this](const Solo& solo) {
      const Range mine = block_of(solo.id(), block, slots);
      for (Index slot = mine.begin; slot < mine.end; ++slot) join(slot);
    });
  }
};

}  // namespace

bool suit_solos(const Launcher& launcher, std::span<const Task> tasks, Index rows, Index key_bytes,
                Index size) {
  return launcher.device().has_fp64 && parts_for(tasks, rows, key_bytes, size) > 0;
}

void bin_by_solos(Launcher& launcher, const Slotting& slotting, std::span<const Task> tasks,
                  Index* counts) {
  const Index parts = parts_for(tasks, slotting.rows, slotting.first.bytes, slotting.size);
  const Index length = table_length(slotting.size), entries = parts * length;
  std::vector<SoloTask> own;
  for (const Task& task : tasks) {
    SoloTask& each = own.emplace_back(task, slotting.rows);
    each.cells = launcher.scratch<u64>(entries * each.words());
    if (each.skips_nan && each.way == Task::Way::kSum) each.nans = launcher.scratch<u32>(entries);
    if (each.way == Task::Way::kPair) each.centres = launcher.scratch<SoloTask::Four>(length);
  }
  SoloBins bins{slotting,
                {launcher.scratch<SoloTask>(own.size()), own.size()},
                parts,
                launcher.scratch<u32>(entries),
                counts};
  upload_by_value(launcher, bins.tasks.data(), own.data(), bins.tasks.size_bytes());
  bins.run(launcher);
  if ((bins.is_centred = std::ranges::count(tasks, Task::Way::kPair, &Task::way)))
    bins.run(launcher);
}

}  // namespace sa
