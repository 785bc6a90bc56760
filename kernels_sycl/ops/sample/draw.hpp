// The steps for one row, from its chunks' summaries to its token and its distribution.
#pragma once

#include "ops/sample/cutter.hpp"
#include "ops/sample/skimmer.hpp"

namespace sa {

template <class Group, class Bits>
class RowDraw {
 public:
  using Real = RealOf<Bits>;
  using Cuts = Cutter<Group, Bits>;

  // `place` is that in the tables. A row of the second set reports its greatest logits.
  SA_INLINE RowDraw(const Group& group, const SampleJob<Bits>& job, u32 place,
                    typename Cuts::Local local, u32 most_bins)
      : group_(group),
        local_(local),
        most_bins_(most_bins),
        job_(job),
        reports_(place >= job.rows),
        nth_(reports_ ? place - job.rows : place),
        logits_(reports_ ? job.logits(nth_).as_given() : job.logits(nth_)),
        settled_(reports_ ? Settled<Real>::for_report(
                                job.reported.count <= kMostRanked ? job.reported.count : 0)
                          : Settled<Real>::of(job.request, job.sequence(nth_))),
        filters_(reports_ ? Filters{} : Filters::of(job.request, job.sequence(nth_))),
        summary_(group, job, place),
        skim_(job.skims && !reports_ ? job.skims + nth_ : nullptr),
        scale_{settled_.ruler(), 0, 0} {}

  SA_INLINE void run() {
    u64 total = skim_ ? skim_->total : 0;
    if (total) {
      scale_ = skim_->scale;
    } else {
      scale_.greatest = summary_.greatest();
    }
    const Real greatest = scale_.greatest;
    const bool is_certain =
        !reports_ && (settled_.is_greedy || !sycl::isfinite(greatest) || filters_.top_p == 0);
    u32 chunks = summary_.chunks;
    if (is_certain) {
      for (u32 i = group_.rank(); i < chunks; i += group_.size())
        summary_.masses[i] = summary_.maxima[i] == greatest && greatest > -kInfinity<Real>;
    } else {
      if (!settled_.needs_total) {
        scale_.bits = bits_in(settled_.top_k) + kPrecision;
      } else if (!total) {
        total = summary_.total(scale_, true);
      }
      if (settled_.top_k || filters_.top_p < 1 || filters_.has_min_p()) chunks = filter(total);
    }
    if (reports_) {
      list_greatest(chunks);
      return describe(total, false);
    }

    const bool gives_token = job_.request.results.data;
    const float uniform =
        gives_token && !is_certain ? uniform_of(job_.request, job_.sequence(nth_)) : 0;
    const auto drawn = summary_.draw(
        local_.shared->reached, chunks, uniform, [&](u32 position) __attribute__((always_inline)) {
          const Real logit = logits_[position];
          return is_certain ? logit == greatest : kept_weights(logit, position);
        });
    if (gives_token) {
      if (group_.rank() == 0) job_.request.results.set(job_.row(nth_), drawn.token);
      return;
    }
    if (is_certain) last_ = {greatest, static_cast<u32>(drawn.token)};
    describe(drawn.total, is_certain);
  }

 private:
  // Finds the last kept token, and the masses of the live chunks. It returns how many those are.
  SA_INLINE u32 filter(u64 total) {
    const Cuts cutter(group_, local_, most_bins_, logits_, scale_);
    const u32 top_k = settled_.top_k;
    const float top_p = filters_.top_p;
    const Target nucleus =
        top_k ? Target{0, top_p} : Target{Target{0, top_p < 1 ? top_p : 0}.of(total)};

    // Tokens that are deep enough are never drawn, but they have a probability and a rank.
    float depth = reports_                    ? kInfinity<float>
                  : job_.request.results.data ? scale_.bits + 1
                                              : Distribution<Real>::kDeepest;
    if (!top_k && top_p < 1) {
      const int tail = depth_of_tail(scale_.bits, logits_.count, total - nucleus.amount);
      depth = std::min(scale_.bits + 1, tail);
    } else if (top_p == 1) {
      depth = std::min(depth, filters_.deepest);
    }
    typename Cuts::Tokens kept{{scale_.greatest, 0}, last_ = floor_at(depth)};
    if (skim_ && skim_->is_skimmed && cut_near_guess(cutter, nucleus.amount))
      return summary_.chunks;

    // Where the chunks' greatest logits alone reach the first target, all logits do.
    const bool is_narrow =
        (top_k || top_p < 1) &&
        cutter.template cut<false>({{summary_.maxima, nullptr, summary_.chunks}}, kept, !top_k,
                                   top_k ? Target{top_k} : nucleus);
    const u32 chunks = summary_.list_live(kept.last);
    if (top_k || top_p < 1) {
      typename Cuts::Source source{{}, summary_.live, chunks};
      if (is_narrow || chunks * kChunk <= local_.held.count)
        source = cutter.held(source, kept.last);
#pragma unroll 1
      for (int by_weight = !top_k; by_weight <= (top_p < 1); ++by_weight)
        cutter.template cut<true>(source, kept, by_weight, by_weight ? nucleus : Target{top_k});
    }
    last_ = kept.last;
    if (!reports_) {
      summary_.weigh_live(logits_, chunks,
                          [&](auto logits, auto where) { return kept_weights(logits, where); });
    }
    return chunks;
  }

  // If the token at which the weights reach `amount` is near the skimmer's guess, it becomes the
  // last one, and each chunk has its kept mass.
  SA_INLINE bool cut_near_guess(const Cuts& cutter, u64 amount) {
    typename Cuts::List held = local_.held;
    held.count = skim_->near_count;
    const u64 above = skim_->above;
    if (above >= amount || held.count == 0 || held.count > local_.held.count) return false;
    auto bracket = Cuts::Tokens::none();
    for (u32 i = group_.rank(); i < held.count; i += group_.size()) {
      held.logits[i] = logits_[held.positions[i] = skim_->near[i]];
      bracket = bracket + typename Cuts::Tokens{held[i], held[i]};
    }
    bracket = group_.reduce(bracket, Cuts::Tokens::none(), Plus{});
    group_.sync();
    if (!cutter.template cut<false>({held}, bracket, true, {amount - above}) ||
        last_ < bracket.last)
      return false;
    last_ = bracket.last;
    for (u32 i = group_.rank(); i < held.count; i += group_.size()) {
      if (last_ < held[i]) continue;
      add_in_halves<GlobalAtomic>(summary_.masses[held.positions[i] / kChunk],
                                  static_cast<Index>(scale_.unrounded(held.logits[i])));
    }
    return true;
  }

  // No token up to that depth comes after it.
  SA_INLINE Token<Real> floor_at(float depth) const {
    const Real drop = settled_.temperature * ((depth + 0x1p-6f) / kLog2OfE);
    return {larger(kMin<Real>, scale_.greatest - drop), kMax<u32>};
  }

  template <class Reals>
  SA_INLINE Like<Index, Reals> kept_weights(Reals logits, Like<u32, Reals> positions) const {
    const auto kept = last_.covers(logits, positions) & (scale_.depths(logits) <= filters_.deepest);
    if (!any_bits(kept)) return 0;
    return rounded_down(kept ? scale_.unrounded(logits) : 0);
  }

  // Ranks the kept tokens, unless Top-K has. Those of -inf and NaN follow by their positions.
  SA_INLINE void list_greatest(u32 live_chunks) const {
    const u32 count = job_.reported.count;
    Index* top = job_.reported.top_tokens + job_.row(nth_) * count;
    const auto is_lost = [&](u32 i) -> u32 { return !(logits_[i] > -kInfinity<Real>); };
    u32 found = 0;
    if (settled_.top_k) {
      const Cuts cutter(group_, local_, most_bins_, logits_, scale_);
      const auto held = cutter.held({{}, summary_.live, live_chunks}, last_).list;
      found = held.count;
      for (u32 i = group_.rank(); i < found; i += group_.size())
        top[count_before(found, [&](u32 other) { return held[other] < held[i]; })] =
            held[i].position;
    } else {
      for (u32 i = group_.rank(); i < count; i += group_.size()) found += !is_lost(top[i]);
      found = group_.reduce(found, 0u, Plus{});
      group_.sync();
    }
    if (found == count) return;
    scan_entries(group_, count, is_lost, [&](u32 i, u32 before) {
      if (is_lost(i) && found + before < count) top[found + before] = i;
    });
  }

  SA_INLINE void describe(u64 total, bool is_certain) const {
    if (group_.rank() > 0) return;
    job_.distributions[nth_] = {scale_, last_,
                                std::min(filters_.deepest, Distribution<Real>::kDeepest),
                                power_of_two(scale_.bits) / static_cast<Index>(total), is_certain};
  }

  const Group& group_;
  const typename Cuts::Local local_;
  const u32 most_bins_;
  const SampleJob<Bits>& job_;
  const bool reports_;
  const u32 nth_;  // of the slab's rows
  const Logits<Bits> logits_;
  const Settled<Real> settled_;
  const Filters filters_;
  const Summary<Group, Bits> summary_;
  const Skim<Real>* const skim_;
  Scale<Real> scale_;
  Token<Real> last_{kMin<Real>, kMax<u32>};  // that top_k and top_p keep
};

template <class Group, class Bits>
struct Draw {
  static constexpr int kMaxGroupSize = kDrawGroupSize;
  static constexpr int kResidentGroups = 1;

  SampleJob<Bits> job;
  DrawSizes sizes;
  bool is_alone = false;  // it takes the earlier steps too, while its row is in the cache

  SA_INLINE auto lay_out(LocalMemory& memory) const {
    return Cutter<Group, Bits>::lay_out(memory, sizes);
  }

  void operator()(const Team& team, typename Cutter<Group, Bits>::Local local) const {
    RowDraw<Team, Bits>(team, job, team.id(), local, sizes.most_bins).run();
  }

  void operator()(const Solo& solo, typename Cutter<Group, Bits>::Local local) const {
    if (is_alone) Summarise<Bits, false>{job}(solo);
    if (is_alone && job.skims) {
      u32 counts[kSkimBins];
      CountDepths<Bits>{job}(solo, counts);
      WeighAbove<Bits>{job, sizes.held}(solo, &local.shared->reached);
    }
#pragma unroll 1
    for (u32 set = 0; set < (job.reported.of_drawn ? 2 : 1); ++set)
      RowDraw<Solo, Bits>(solo, job, set * job.rows + solo.id(), local, sizes.most_bins).run();
  }
};

}  // namespace sa
