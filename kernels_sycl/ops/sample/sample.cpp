#include "ops/sample/short_rows.hpp"
#include "ops/sample/skimmer.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

// The one read of all logits.
template <class Bits>
struct Summarise {
  using Real = RealOf<Bits>;
  static constexpr int kMaxGroupSize = kSummaryGroupSize;
  static constexpr int kResidentGroups = sizeof(Bits) == 8 ? 3 : 5;

  SampleJob<Bits> job;
  u32 piece;   // the chunks of one group
  u32 pieces;  // of one row

  template <class Group>
  void operator()(const Group& group) const {
    const u32 nth_row = static_cast<u32>(group.id()) / pieces;
    const u32 first = (static_cast<u32>(group.id()) - nth_row * pieces) * piece;
    const u32 chunks = std::min(piece, job.chunks - first);
    const Index at = Index{nth_row} * job.chunks + first;
    const auto place_of = [=](u32 nth) {
      constexpr u32 kStreams = std::is_same_v<Group, Solo> ? kSummaryStreams : 1;
      const u32 length = chunks / kStreams;
      return nth < length * kStreams ? nth % kStreams * length + nth / kStreams : nth;
    };
    const Settled<Real> settled(job.request, job.first_row + nth_row);
    job.logits(job.first_row + nth_row)
        .visit_chunks(
            group, chunks, [&](u32 nth) { return first + place_of(nth); },
            [&](u32 nth, const auto& logits, auto) {
              const bool writes = nth < chunks && group.rank() % kChunkItems<Group> == 0;
              Batch<Real> maxima = -kInfinity<Real>;
#pragma unroll
              for (const Batch<Real> batch : logits) maxima = larger(maxima, batch);
              const Real greatest = across_chunk(group, greatest_of(maxima), Larger{});
              if (writes) job.maxima[at + place_of(nth)] = greatest;
              if (!settled.needs_total()) return;
              Batch<float> sums = 0;
#pragma unroll
              for (const Batch<Real> batch : logits)
                sums += halved<float>(settled.ruler(greatest, batch));
              const float sum = across_chunk(group, sum_of(sums), Plus{});
              if (writes) job.sums[at + place_of(nth)] = sum;
            });
  }
};

// The steps for one row, from its chunks' summaries to its token.
template <class Group, class Bits>
class RowDraw {
 public:
  using Real = RealOf<Bits>;
  using Whole = std::conditional_t<sizeof(Real) == 8, u64, u32>;
  using Cuts = Cutter<Group, Bits>;

  SA_INLINE RowDraw(const Group& group, const SampleJob<Bits>& job, typename Cuts::Local local)
      : group_(group),
        local_(local),
        request_(job.request),
        row_(job.first_row + group.id()),
        logits_(job.logits(row_)),
        settled_(job.request, row_),
        chunks_(job.chunks),
        maxima_(job.maxima + group.id() * chunks_),
        sums_(job.sums + group.id() * chunks_),
        live_(job.live + group.id() * chunks_),
        masses_(job.masses + group.id() * chunks_),
        scale_{settled_.ruler, -kInfinity<Real>, 0} {}

  SA_INLINE Index token(const DrawSizes& sizes) {
    Real& greatest = scale_.greatest;
    Lanes<Real, kLanes> seen = greatest;
#pragma unroll 1
    for (u32 i = group_.rank() * kLanes; i < chunks_; i += group_.size() * kLanes)
      seen = count_lanes<Whole, kLanes>() + i < chunks_
                 ? larger(seen, load_lanes<Real, kLanes>(maxima_ + i))
                 : seen;
    greatest = group_.reduce(greatest_of(seen), -kInfinity<Real>, Larger{});
    if (greatest == -kInfinity<Real>) return -1;

    const Filters given(request_, row_);
    const float top_p = given.top_p;
    const bool greedy = settled_.is_greedy() || greatest == kInfinity<Real> || top_p == 0;
    const bool filters = !greedy && (settled_.top_k || top_p < 1 || given.has_min_p);
    deepest_ = given.deepest;
    last_ = {kMin<Real>, kMax<u32>};
    u32 chunks = chunks_;
    if (greedy) {
      for (u32 i = group_.rank(); i < chunks_; i += group_.size())
        masses_[i] = maxima_[i] == greatest;
    } else {
      const u64 total = choose_scale();
      if (filters) chunks = filter(sizes, top_p, total);
    }
    group_.sync();

    // Draw a chunk, then a token in it. Their weights may have been summed in other ways.
    const float uniform = greedy ? 0 : uniform_of(request_, row_);
    Reached& shared = local_.shared->reached;
    const Reached chunk = reach(
        group_, shared, chunks, [&](u32 i) { return masses_[i]; },
        [&](u64 total) { return share_of(total, uniform) + 1; });
    const u32 first = (chunks < chunks_ ? live_[chunk.index] : chunk.index) * kChunk;
    const auto weight = [&](u32 i) -> u64 {
      const Real logit = logits_[first + i];
      return greedy ? logit == greatest : kept_weights(logit, first + i);
    };
    return first + reach(group_, shared, kChunk, weight, [&](u64 total) {
                     return std::min(chunk.rest, total);
                   }).index;
  }

 private:
  // Tokens so much deeper than the cut can be are a small part even of what it leaves out.
  static constexpr int kTailDepth = 6;
  static constexpr int kLanes =
      std::max(kListLanes<Group>, 4);  // chunks that an item reads at once

  // If the row needs its total, that is the result, and each chunk's mass is its whole weight.
  SA_INLINE u64 choose_scale() {
    if (!settled_.needs_total()) {
      scale_.bits = bits_in(settled_.top_k) + kPrecision;
      return 0;
    }
    scale_.bits = roomy_bits(logits_.count);
    // The first round only finds the scale.
#pragma unroll 1
    for (bool is_final = false;; is_final = true) {
      const u64 total = weigh_chunks();
      if (is_final) return total;
      scale_.bits = scale_bits(logits_.count, total);
    }
  }

  SA_INLINE u64 weigh_chunks() const {
    u64 total = 0;
#pragma unroll 1
    for (u32 first = group_.rank() * kLanes; first < chunks_; first += group_.size() * kLanes) {
      // A chunk has no weight unless one of its tokens has.
      const auto greatest = scale_.unrounded(load_lanes<Real, kLanes>(maxima_ + first));
      const auto sums = load_lanes<float, kLanes>(sums_ + first);
      const auto weighs = (count_lanes<u32, kLanes>() + first < chunks_) & (greatest >= 1);
      const auto masses = convert_lanes<Index>(weighs ? greatest * sums : 0);
#pragma unroll
      for (u32 i = 0; i < kLanes; ++i) {
        if (first + i < chunks_) masses_[first + i] = lane_of(masses, i);
      }
      total += sum_of(masses);
    }
    return group_.reduce(total, u64{0}, Plus{});
  }

  // Finds the last kept token, and the masses of the live chunks. It returns how many those are.
  SA_INLINE u32 filter(const DrawSizes& sizes, float top_p, u64 total) {
    const Cuts cutter(group_, local_, sizes.most_bins, logits_, scale_);
    const u32 top_k = settled_.top_k;
    const Target nucleus =
        top_k ? Target{0, top_p} : Target{Target{0, top_p < 1 ? top_p : 0}.of(total)};

    // Tokens that are deep enough weigh nothing, or less in all than what top_p leaves out.
    float depth = scale_.bits + 1;
    if (!top_k && top_p < 1) {
      depth = std::min<float>(
          depth, scale_.bits + bits_in(logits_.count) + 1 - bits_in(total - nucleus.amount));
    } else if (top_p == 1) {
      depth = std::min(depth, deepest_);
    }
    typename Cuts::Tokens kept{{scale_.greatest, 0}, floor_at(depth)};

    // Where the chunks' greatest logits alone reach the first target, all logits do.
    const bool is_narrow =
        (top_k || top_p < 1) && cutter.template cut<false>({{maxima_, nullptr, chunks_}}, kept,
                                                           !top_k, top_k ? Target{top_k} : nucleus);
    const u32 chunks = list_live(kept.last);

    if (!top_k && top_p < 1 && deepest_ == kInfinity<float> && chunks_ >= sizes.fewest_skimmed &&
        chunks > chunks_ / sizes.skimmed_share) {
      const Skimmer<Group, Bits> skimmer{group_, local_,  sizes.most_bins, logits_,
                                         scale_, chunks_, masses_};
      last_ = kept.last;
      if (skimmer.cut(cutter, skimmer.guess(total - nucleus.amount, depth + kTailDepth),
                      nucleus.amount, last_))
        return chunks_;
    }

    if (top_k || top_p < 1) {
      typename Cuts::Source source{{}, live_, chunks};
      if (is_narrow || chunks * kChunk <= local_.held.count)
        source = cutter.held(source, kept.last);
#pragma unroll 1
      for (int by_weight = !top_k; by_weight <= (top_p < 1); ++by_weight)
        cutter.template cut<true>(source, kept, by_weight, by_weight ? nucleus : Target{top_k});
    }
    last_ = kept.last;

    logits_.visit_chunks(
        group_, chunks, [&](u32 nth) { return live_[nth]; },
        [&](u32 nth, const auto& logits, auto positions) {
          Index mine = 0;
          in_parts(logits, positions,
                   [&](auto some, auto where) { mine += sum_of(kept_weights(some, where)); });
          const u64 mass = across_chunk(group_, mine, Plus{});
          if (nth < chunks && group_.rank() % kChunkItems<Group> == 0) masses_[nth] = mass;
        });
    return chunks;
  }

  // No token up to that depth comes after it.
  SA_INLINE Token<Real> floor_at(float depth) const {
    const Real drop = settled_.temperature * ((depth + 0x1p-6f) / kLog2OfE);
    return {larger(kMin<Real>, scale_.greatest - drop), kMax<u32>};
  }

  // It ends with a barrier.
  SA_INLINE u32 list_live(Token<Real> last) const {
    if constexpr (std::is_same_v<Group, Solo>) {
      u32 count = 0;
      for (u32 first = 0; first < chunks_; first += kBatch) {
        const Batch<u32> nth = lane_numbers() + first;
        const auto lives =
            last.covers(load_lanes<Real, kBatch>(maxima_ + first), nth * kChunk) & (nth < chunks_);
        for (u32 rest = any_bits(lane_bits(lives, 0)); rest; rest &= rest - 1)
          live_[count++] = first + sycl::ctz(rest);
      }
      return count;
    }
    const auto lives = [&](u32 i) -> u32 { return !(last < Token<Real>{maxima_[i], i * kChunk}); };
    const u32 count = scan_entries(group_, chunks_, lives, [&](u32 i, u32 slot) {
      if (lives(i)) live_[slot] = i;
    });
    group_.sync();
    return count;
  }

  template <class Reals>
  SA_INLINE Like<Index, Reals> kept_weights(Reals logits, Like<u32, Reals> positions) const {
    const auto kept = last_.covers(logits, positions) & (scale_.depths(logits) <= deepest_);
    if (!any_bits(kept)) return 0;
    return convert_lanes<Index>(kept ? scale_.unrounded(logits) : 0);
  }

  const Group& group_;
  const typename Cuts::Local local_;
  const SampleRequest& request_;
  const Index row_;
  const Logits<Bits> logits_;
  const Settled<Real> settled_;
  const u32 chunks_;
  Real* const maxima_;
  const float* const sums_;
  u32* const live_;
  u64* const masses_;
  Scale<Real> scale_;
  Token<Real> last_;  // that top_k and top_p keep
  float deepest_;     // that min_p keeps
};

template <class Group, class Bits>
struct Draw {
  SampleJob<Bits> job;
  DrawSizes sizes;
  bool summarises = false;  // its own row first, which is then still in the cache

  SA_INLINE auto lay_out(LocalMemory& memory) const {
    return Cutter<Group, Bits>::lay_out(memory, sizes);
  }

  void operator()(const Group& group, typename Cutter<Group, Bits>::Local local) const {
    if constexpr (std::is_same_v<Group, Solo>) {
      if (summarises) Summarise<Bits>{job, job.chunks, 1}(group);
    }
    const Index token = RowDraw<Group, Bits>(group, job, local).token(sizes);
    if (group.rank() == 0) job.request.results.set(job.first_row + group.id(), token);
  }
};

template <class Bits>
void sample_as(Launcher& launcher, const SampleRequest& request) {
  if (request.tokens <= kBatch)
    return for_each(launcher, "sample.short_rows", request.rows, DrawShortRow<Bits>{request});
  using Real = RealOf<Bits>;
  const auto tuning = launcher.tuning<SampleTuning>();
  const Index chunks = ceil_div<Index>(request.tokens, kChunk);
  const Index budget = kSlabBytes + request.rows * request.tokens * Index{sizeof(Bits)} / 5;
  const Index most_chunks = std::min<Index>(budget / (sizeof(Real) + 16), kMax<std::int32_t>);
  const Index slab = std::clamp<Index>(most_chunks / std::max<Index>(chunks, 1), 1, request.rows);

  // One block, since another library's allocator is slow.
  const Index entries = ceil_div<Index>(slab * chunks + kBatch, kBatch) * kBatch;
  SampleJob<Bits> job{request, 0, static_cast<u32>(chunks), {}, {}, {}, {}};
  job.masses = launcher.scratch<u64>(entries * (16 + sizeof(Real)) / 8);
  job.maxima = reinterpret_cast<Real*>(job.masses + entries);
  job.sums = reinterpret_cast<float*>(job.maxima + entries);
  job.live = reinterpret_cast<u32*>(job.sums + entries);

  const Index items = chunks * kChunkItems<Team>;
  for (; job.first_row < request.rows; job.first_row += slab) {
    const Index rows = std::min(slab, request.rows - job.first_row);
    const Index filling = tuning.summary_groups_per_unit * launcher.compute_units();
    const Index share = std::bit_floor<u64>(rows * chunks / filling);
    const u32 piece =
        std::max(std::min(share, tuning.summary_chunks), tuning.fewest_summary_chunks);
    const u32 pieces = ceil_div<u32>(chunks, piece);
    const bool is_fused = !launcher.gpu_kernels() && rows >= filling;
    launch_either(launcher, "sample.summarise", is_fused ? 0 : rows * pieces,
                  std::min<Index>(tuning.summary_group_size, items),
                  Summarise<Bits>{job, piece, pieces});
    if (launcher.gpu_kernels()) {
      const Draw<Team, Bits> draw{job, tuning.draw};
      // After top_k, few chunks are left to read.
      const bool has_top_k = request.top_k.data || request.top_k.value > 0;
      const Index wanted =
          (rows > launcher.compute_units() ? tuning.shared_group_size : tuning.group_size) /
          (has_top_k ? 2 : 1);
      launch<Team>(launcher, "sample.draw",
                   {rows, team_size(launcher, draw, std::min(wanted, items))}, draw);
    } else {
      launch<Solo>(launcher, "sample.draw", {rows, 1},
                   Draw<Solo, Bits>{job, tuning.draw, is_fused});
    }
  }
}

}  // namespace

void sample(Launcher& launcher, const SampleRequest& request) {
  if (request.rows == 0) return;
  const int bytes = request.dtype.bytes;
  (bytes == 2 ? sample_as<u16> : bytes == 4 ? sample_as<u32> : sample_as<u64>)(launcher, request);
}

}  // namespace sa
