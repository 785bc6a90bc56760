#include <optional>

#include "array/array.hpp"
#include "reducer/pass.hpp"

namespace sa {
namespace {

// Calls `use(pass, segments)` for each reduction. Neighbours whose tiles are equal share the
// segments that `find(pass)` gives.
void for_each_pass(Launcher& launcher, Reductions reductions, const RunsRequest& runs,
                   const std::function<Segments(const Pass&)>& find,
                   const std::function<void(const Pass&, const Segments&)>& use) {
  std::optional<Launcher::Phase> found;
  Segments segments{};
  for (const Reduction& reduction : reductions) {
    const Pass pass(launcher, reduction, runs.elements, &runs);
    if (pass.tile() != segments.tile) {
      found.emplace(launcher);
      segments = find(pass);
    }
    const Launcher::Phase phase(launcher);
    use(pass, segments);
  }
}

// It needs all tail bits, which there is room for since the origins count as input.
void write_inverse(Launcher& launcher, const Segments& runs, const Index* origins, Index* inverse) {
  for_each(launcher, "reduce.inverse", ceil_div<Index>(runs.elements, kTailBits), [=](Index word) {
    const int words = runs.tile / kTailBits;
    Index run = runs.starts[word / words].segment;
    for (Index earlier = word / words * words; earlier < word; ++earlier)
      run += sycl::popcount(runs.tails[earlier]);
    const Range mine = block_of(word, kTailBits, runs.elements);
    for (Index i = mine.begin; i < mine.end; ++i) {
      inverse[origins[i]] = run;
      run += runs.tails[word] >> (i - mine.begin) & 1;
    }
  });
}

}  // namespace

Partition repaired(Launcher& launcher, Partition partition) {
  if (std::exchange(partition.is_trusted, true)) return partition;
  const Indices given = partition.offsets;
  partition.offsets.data = launcher.scratch<std::byte>((partition.count + 1) * given.bytes());
  repair_offsets(launcher, partition.offsets, given, partition.count + 1, partition.elements);
  return partition;
}

void segment_reduce(Launcher& launcher, Reductions reductions, const Partition& partition) {
  if (partition.count == 0 || reductions[0].columns == 0) return;
  // Neighbours that need the same segments share them.
  std::optional<Launcher::Phase> found;
  Segments segments{};
  for (const Reduction& reduction : reductions) {
    const Pass pass(launcher, reduction, partition.elements, nullptr);
    if (const Launcher::Phase phase(launcher); pass.run_untiled(partition)) continue;
    const bool asks = pass.asks_shortness(partition);
    if (pass.tile() != segments.tile || asks != bool(segments.shortness)) {
      found.emplace(launcher);
      segments = segments_of(launcher, partition, pass.tile(), asks);
      segments.take_batches(partition);
    }
    const Launcher::Phase phase(launcher);
    pass.run(segments);
  }
}

void reduce_runs(Launcher& launcher, const RunsRequest& request,
                 const std::function<Runs(Index)>& make_room) {
  if (request.elements == 0) {
    make_room(0);
    return;
  }
  // Without values any operator's kernels will do: they then write only the labels.
  const DType small{Kind::kUnsigned, 4};
  Reduction none{nullptr, small, 0, 0, Operator::kMin, small};
  bool is_first = true;
  for_each_pass(
      launcher, request.reductions.empty() ? Reductions(&none, 1) : request.reductions, request,
      [&](const Pass& pass) { return pass.find_runs(is_first && request.reductions.size() < 2); },
      [&](const Pass& pass, Segments segments) {
        if (!std::exchange(is_first, false)) return pass.run(segments);
        const TileStart end = launcher.download(segments.starts + segments.tiles, 1)[0];
        const Runs runs = make_room(end.segment);
        segments.longest = (end.unbroken + 2) * segments.tile;
        segments.labels = {.keys = request.keys,
                           .key_bytes = request.key_dtype.bytes,
                           .noted_keys = segments.labels.noted_keys,
                           .origins = request.origins,
                           .first_keys = runs.keys,
                           .counts = runs.counts,
                           .firsts = runs.firsts,
                           .offsets = runs.offsets};
        pass.run(segments);
        if (request.inverse) write_inverse(launcher, segments, request.origins, request.inverse);
      });
}

void scan(Launcher& launcher, const Reduction& reduction, const Partition& partition,
          bool is_exclusive) {
  if (partition.elements == 0 || reduction.columns == 0) return;
  const Pass pass(launcher, reduction, partition.elements, nullptr, true);
  if (pass.scan_untiled(partition, is_exclusive)) return;
  pass.scan(segments_of(launcher, partition, pass.tile()), is_exclusive);
}

void scan_runs(Launcher& launcher, const Reduction& reduction, const void* keys, DType key_dtype,
               bool is_exclusive) {
  if (reduction.rows == 0 || reduction.columns == 0) return;
  const RunsRequest runs{keys, key_dtype, reduction.rows};
  const Pass pass(launcher, reduction, reduction.rows, &runs, true);
  pass.scan(pass.find_runs(false), is_exclusive);
}

void scatter_sorted(Launcher& launcher, Reductions reductions, Indices slots, Index count,
                    Index size, Indices places) {
  const RunsRequest runs{slots.data, {Kind::kUnsigned, static_cast<u8>(slots.bytes())}, count};
  for_each_pass(
      launcher, reductions, runs, [](const Pass& pass) { return pass.find_runs(false); },
      [&](const Pass& pass, Segments segments) {
        segments.slots = places.data ? places : slots;
        segments.slot_count = size;
        pass.run(segments, reductions[0].combines ? 0 : size);
      });
}

}  // namespace sa
