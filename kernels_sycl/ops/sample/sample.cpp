#include "ops/sample/draw.hpp"
#include "ops/sample/penalties.hpp"
#include "ops/sample/short_rows.hpp"
#include "ops/top_k/top_k.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// A constant as the kernels would each round it.
void narrow(RealPerRow& number) {
  if (!number.data) number = {std::bit_cast<u32>(number.at<float>(0)), nullptr, {Kind::kFloat, 4}};
}

bool may_skim(const SampleRequest& request) {
  return (request.top_p.data || request.top_p.at<double>(0) < 1) &&
         (request.min_p.data || request.min_p.at<double>(0) == 0) &&
         (request.top_k.data || request.top_k.value <= 0 ||
          request.top_k.value >= request.logits.length);
}

// Takes the tables for so many rows. They are one block, since another library's allocator is
// slow. Without memory it only counts the bytes.
template <class Bits>
Index place_tables(SampleJob<Bits>& job, Listing*& listings, bool skims, Index rows,
                   std::byte* memory = nullptr) {
  Index bytes = 0;
  const auto take = [&]<class T>(T*& table, Index count) {
    table = memory && count ? reinterpret_cast<T*>(memory + bytes) : nullptr;
    bytes += ceil_div<Index>(count * sizeof(T), kPackBytes) * kPackBytes;
  };
  const bool reports = job.reported.of_drawn;
  const Index entries = (1 + reports) * rows * job.chunks + kBatch;
  take(job.masses, entries), take(job.maxima, entries);
  take(job.sums, entries), take(job.live, entries);
  take(job.skims, skims ? rows : 0);
  take(job.distributions, reports || !job.request.results.data ? rows : 0);
  take(job.listed, job.most_listed ? rows * job.words() : 0);
  take(job.values, rows * job.most_listed), take(listings, rows * job.most_listed);
  return bytes;
}

template <class Bits>
void penalise(Launcher& launcher, const SampleJob<Bits>& job, const Penalties& penalties,
              Listing* listings, const SampleTuning& tuning) {
  const Index size =
      std::min(tuning.wide_group_size >> (job.rows > Index{launcher.compute_units()}),
               std::max<Index>(penalties.listed(), job.chunks));
  const Index bytes =
      Index{job.words()} * sizeof(ListedWord) + Index{job.most_listed} * sizeof(Listing);
  if (launcher.gpu_kernels() && bytes + kPackBytes <= free_local_bytes(launcher)) {
    const Penalise<Bits, true> kernel{job, penalties, nullptr};
    return launch<Team>(launcher, "sample.penalise", {job.rows, team_size(launcher, kernel, size)},
                        kernel);
  }
  const Penalise<Bits, false> kernel{job, penalties, listings};
  if (!launcher.gpu_kernels())
    return launch<Solo>(launcher, "sample.penalise", {job.rows, 1}, kernel);
  launch<Team>(launcher, "sample.penalise", {job.rows, team_size(launcher, kernel, size)}, kernel);
}

// The steps in which several groups may share a row.
template <class Bits>
void summarise(Launcher& launcher, SampleJob<Bits> job, const SampleTuning& tuning) {
  const Index all = Index{job.rows} * job.chunks, units = launcher.compute_units();
  const Index items = Index{job.chunks} * kChunkItems<Team>;
  const Index share = std::bit_floor<u64>(all / (tuning.summary_groups_per_unit * units));
  Index groups = job.cut_into_pieces(
      std::max(std::min(share, tuning.summary_chunks), tuning.fewest_summary_chunks));
  const Index size = std::min(tuning.summary_group_size, items);
  if (launcher.gpu_kernels() && !job.request.allowed && !job.listed && !job.reported.of_drawn) {
    using Plain = Summarise<Bits, true>;
    launch<Team>(launcher, "sample.summarise", {groups, team_size<Plain>(launcher, size)},
                 Plain{job});
  } else {
    launch_either(launcher, "sample.summarise", groups, size, Summarise<Bits, false>{job});
  }
  if (!job.skims) return;
  const Index pieces = std::max<Index>(tuning.skim_groups_per_unit * units / job.rows, 1);
  groups = job.cut_into_pieces(
      std::max(ceil_div<Index>(job.chunks, pieces), tuning.fewest_skimmed_chunks));
  launch_either(launcher, "sample.count_depths", groups, tuning.skim_group_size,
                CountDepths<Bits>{job});
  launch_either(launcher, "sample.weigh_above", groups, tuning.skim_group_size,
                WeighAbove<Bits>{job, tuning.draw.held});
}

template <class Bits>
void draw(Launcher& launcher, SampleJob<Bits> job, const SampleTuning& tuning) {
  const Index units = launcher.compute_units();
  const bool is_alone = !launcher.gpu_kernels() && job.chunks > 0 &&
                        job.rows >= tuning.summary_groups_per_unit * units;
  if (!is_alone) summarise(launcher, job, tuning);
  job.cut_into_pieces(job.chunks);
  if (!launcher.gpu_kernels()) {
    return launch<Solo>(launcher, "sample.draw", {job.rows, 1},
                        Draw<Solo, Bits>{job, tuning.draw, is_alone});
  }
  const Draw<Team, Bits> kernel{job, tuning.draw};
  const Index groups = job.rows * (job.reported.of_drawn ? 2 : 1);
  const Index wanted = groups > 2 * units ? tuning.crowded_group_size
                       : groups > units   ? tuning.shared_group_size
                                          : tuning.group_size;
  const Index items = Index{job.chunks} * kChunkItems<Team>;
  launch<Team>(launcher, "sample.draw",
               {groups, team_size(launcher, kernel, std::min(wanted, items))}, kernel);
}

template <class Bits>
void write_log_probabilities(Launcher& launcher, const SampleJob<Bits>& job) {
  const Index each = job.reported.count + 1;
  for_each(launcher, "sample.log_probabilities", job.rows * each, [=](Index i) {
    const u32 nth_row = i / each, rank = i - nth_row * each;
    const Index row = job.row(nth_row), at = row * (each - 1) + rank - 1;
    const auto& whole = job.distributions[nth_row];
    const u32 token = rank ? job.reported.top_tokens[at] : job.request.results[row];
    const auto logit = row_of<Bits>(job.request.logits, row)[token],
               greatest = whole.scale.greatest;
    // A greatest logit of +inf makes it NaN.
    const float value = logit - greatest + (greatest - greatest) + sycl::log(whole.of_greatest);
    (rank ? job.reported.of_top[at] : job.reported.of_drawn[row]) =
        logit > -kInfinity<float> ? value : -kInfinity<float>;
  });
}

}  // namespace

template <class Bits>
void draw_in_slabs(Launcher& launcher, SampleJob<Bits> job, Penalties penalties,
                   const SlabStep<Bits>& then) {
  const SampleRequest& request = job.request;
  const Index tokens = request.logits.length, positions = request.positions;
  const Index sequences = request.rows / positions;
  if (sequences == 0) return;
  const auto tuning = launcher.tuning<SampleTuning>();
  narrow(job.request.top_p), narrow(job.request.min_p);
  if constexpr (sizeof(Bits) < 8) {
    for (RealPerRow* each : {&job.request.temperature, &penalties.repetition, &penalties.presence,
                             &penalties.frequency})
      narrow(*each);
  }
  job.chunks = ceil_div<Index>(tokens, kChunk);
  job.most_listed = std::min(penalties.listed(), tokens);
  const bool skims = job.chunks >= tuning.fewest_skimmed && may_skim(request);

  Listing* listings;
  const Index of_sequence =
      ceil_div<Index>(place_tables(job, listings, skims, kPackBytes * positions), kPackBytes);
  const Index budget = kSlabBytes + request.rows * tokens * Index{sizeof(Bits)} / 4;
  const Index slab = std::clamp<Index>(std::min(budget, kLargestSlab) / of_sequence, 1, sequences);
  const Index bytes = place_tables(job, listings, skims, slab * positions);
  place_tables(job, listings, skims, slab * positions, launcher.scratch<std::byte>(bytes));

  if (job.reported.count > kMostRanked) {
    top_k(launcher, {.keys = request.logits.data,
                     .rows = Rows::uniform(request.rows, tokens),
                     .order = {.dtype = request.logits.dtype, .descending = true},
                     .k = job.reported.count,
                     .arrangement = Arrangement::kByRank,
                     .indices = {job.reported.top_tokens}});
  }
  for (; job.first_sequence < sequences; job.first_sequence += slab) {
    job.rows = std::min(slab, sequences - job.first_sequence) * positions;
    if (job.listed) penalise(launcher, job, penalties, listings, tuning);
    draw(launcher, job, tuning);
    then(job);
  }
}

template void draw_in_slabs(Launcher&, SampleJob<u16>, Penalties, const SlabStep<u16>&);
template void draw_in_slabs(Launcher&, SampleJob<u32>, Penalties, const SlabStep<u32>&);
template void draw_in_slabs(Launcher&, SampleJob<u64>, Penalties, const SlabStep<u64>&);

void sample(Launcher& launcher, const SampleRequest& request, const Penalties& penalties,
            const LogProbabilities& reported) {
  with_logits(request.logits.dtype, [&]<class Bits>(Bits) {
    if (request.logits.length <= kBatch && !penalties.listed() && !reported.of_drawn)
      return for_each(launcher, "sample.short_rows", request.rows, DrawShortRow<Bits>{request});
    draw_in_slabs<Bits>(launcher, {request, reported}, penalties, [&](const auto& job) {
      if (reported.of_drawn) write_log_probabilities(launcher, job);
    });
  });
}

}  // namespace sa
