// Speculative decoding's check. Each position's distribution is known by then, so one group takes
// a sequence, and reads only the kept logits of the position at which it draws.
#include "group/cells.hpp"
#include "group/select.hpp"
#include "ops/sample/summary.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

template <class Bits>
struct VerifyDraft {
  SampleJob<Bits> job;
  Drafts drafts;

  static SA_INLINE Reached* lay_out(LocalMemory& memory) { return memory.take<Reached>(1); }

  template <class Group>
  void operator()(const Group& group, Reached* shared) const {
    const u32 longest = drafts.tokens.length, tokens = job.request.logits.length;
    const u32 first_row = group.id() * (longest + 1);
    const Index sequence = job.first_sequence + group.id();
    u32 length = longest, accepted = longest;
    for (u32 j = group.rank(); j < longest; j += group.size()) {
      const u32 token = token_in(drafts.tokens, sequence, j, tokens);
      if (token == tokens) length = std::min(length, j);
      if (token == tokens || !accepts(first_row + j, sequence, j, token))
        accepted = std::min(accepted, j);
    }
    length = group.reduce(length, longest, Smaller{});
    accepted = group.reduce(accepted, longest, Smaller{});

    const Index last = redraw(group, *shared, first_row + accepted, sequence, accepted, length);
    for (u32 j = group.rank(); j <= longest; j += group.size()) {
      drafts.results[job.row(first_row + j)] =
          j < accepted    ? Index{token_in(drafts.tokens, sequence, j, tokens)}
          : j == accepted ? last
                          : -1;
    }
    if (group.rank() == 0) drafts.accepted[sequence] = accepted;
  }

 private:
  // The draft's probabilities of N tokens from `first`, at a position where it drew `token`.
  template <int N>
  SA_INLINE Lanes<float, N> drafted(Index sequence, u32 position, u32 token, u32 first) const {
    using Chances = Lanes<float, N>;
    const SpacedRows& given = drafts.probabilities;
    if (!given.data) return count_lanes<u32, N>() + first == token ? Chances(1) : Chances(0);
    const Index at = (sequence * drafts.tokens.length + position) * given.step + first;
    if (given.dtype.bytes < 8 && first + N <= given.length)
      return Cells<float>{given.data, given.dtype}.load<N>(at);
    Chances chances = 0;
#pragma unroll 1
    for (u32 i = 0; i < N && first + i < given.length; ++i) {
      const float own = RealPerRow{0, given.data, given.dtype}.at<float>(at + i);
      chances = count_lanes<u32, N>() == i ? Chances(own) : chances;
    }
    return chances;
  }

  SA_INLINE bool accepts(u32 nth_row, Index sequence, u32 position, u32 token) const {
    const float target = job.distributions[nth_row](job.logits(nth_row)[token], token);
    const float draft = larger(0.0f, drafted<1>(sequence, position, token, token));
    return sycl::fma(uniform_of(job.request, sequence, position), draft, -target) < 0;
  }

  template <class Group>
  SA_INLINE Index redraw(const Group& group, Reached& shared, u32 nth_row, Index sequence,
                         u32 position, u32 length) const {
    const auto target = job.distributions[nth_row];
    if (target.is_certain) return static_cast<int>(target.last.position);
    const Logits<Bits> row = job.logits(nth_row);
    const Summary<Group, Bits> summary(group, job, nth_row);
    const u32 chunks = summary.list_live(target.last);
    const float uniform = uniform_of(job.request, sequence, length);
    bool subtracts = position < length;
    const u32 refused = subtracts ? token_in(drafts.tokens, sequence, position, row.count) : 0;
    const auto weights = [&]<class Reals>(Reals logits, Like<u32, Reals> positions)
                             __attribute__((always_inline)) {
                               using Chances = Like<float, Reals>;
                               Chances left = target(logits, positions);
                               if (subtracts) {
                                 const auto draft = drafted<kLanesIn<Reals>>(
                                     sequence, position, refused, lane_of(positions, 0));
                                 left = larger(Chances(0), left - larger(Chances(0), draft));
                               }
                               return rounded_down(left * 0x1p60f);
                             };
#pragma unroll 1
    for (;;) {
      summary.weigh_live(row, chunks, weights);
      const auto drawn = summary.draw(shared, chunks, uniform,
                                      [&](u32 token) { return weights(row[token], token); });
      if (drawn.total || !std::exchange(subtracts, false)) return drawn.token;
    }
  }
};

}  // namespace

void verify_draft(Launcher& launcher, const SampleRequest& request, const Drafts& drafts) {
  const auto tuning = launcher.tuning<SampleTuning>();
  with_logits(request.logits.dtype, [&]<class Bits>(Bits) {
    draw_in_slabs<Bits>(launcher, {request}, {}, [&](const SampleJob<Bits>& job) {
      launch_either(launcher, "sample.verify_draft", job.rows / request.positions,
                    std::min<Index>(tuning.wide_group_size, job.chunks * kChunkItems<Team>),
                    VerifyDraft<Bits>{job, drafts});
    });
  });
}

}  // namespace sa
