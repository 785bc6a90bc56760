// Works out the new logit of each token that a row lists, so that the other kernels can look it up.
#pragma once

#include "ops/sample/job.hpp"

namespace sa {

struct Listing {
  u32 token;
  u32 uses;  // twice its count in `generated`, plus 1 if it is in `prompt`
  u32 biases;
};

// A team works in local memory if that has room.
template <class Bits, bool kIsLocal>
struct Penalise {
  using Real = RealOf<Bits>;

  SampleJob<Bits> job;
  Penalties given;
  Listing* all_listings;

  struct Local {
    ListedWord* words;
    Listing* listings;
  };

  SA_INLINE Local lay_out(LocalMemory& memory) const {
    return {memory.take<ListedWord>(kIsLocal * job.words()),
            memory.take<Listing>(kIsLocal * job.most_listed)};
  }

  template <class Group>
  void operator()(const Group& group, Local local) const {
    ListedWord* words = job.listed + group.id() * job.words();
    const Row<Group> row{group,
                         given,
                         job.row(group.id()),
                         row_of<Bits>(job.request.logits, job.row(group.id())),
                         kIsLocal ? local.words : words,
                         kIsLocal ? local.listings : all_listings + group.id() * job.most_listed,
                         job.values + group.id() * job.most_listed};
    for (u32 i = group.rank(); i < job.words(); i += group.size()) row.words[i].bits = 0;
    for (u32 i = group.rank(); i < job.most_listed; i += group.size()) row.listings[i] = {};
    const u32 count = row.find_slots(job.words());
    if (row.count_uses()) row.add_repeated_biases();
    row.apply(count);
    for (u32 i = group.rank(); kIsLocal && i < job.words(); i += group.size())
      words[i] = row.words[i];
  }

 private:
  using Atomic = std::conditional_t<kIsLocal, LocalAtomic<u32>, GlobalAtomic<u32>>;

  // A word that only the one group uses.
  template <class Group>
  static SA_INLINE u32 add(u32& word, u32 amount) {
    if constexpr (std::is_same_v<Group, Solo>) return std::exchange(word, word + amount);
    return Atomic(word).fetch_add(amount);
  }

  template <class Group>
  static SA_INLINE void set(u32& word, u32 bits) {
    if constexpr (std::is_same_v<Group, Solo>) {
      word |= bits;
    } else {
      Atomic(word).fetch_or(bits);
    }
  }

  // Each step starts with a barrier.
  template <class Group>
  struct Row {
    const Group& group;
    const Penalties& given;
    Index row;
    Logits<Bits> logits;
    ListedWord* words;
    Listing* listings;
    Real* values;

    template <class Visit>
    SA_INLINE void visit(const SpacedRows& list, Visit visit) const {
#pragma unroll 1
      for (u32 i = group.rank(); i < list.length; i += group.size()) {
        if (const u32 token = token_in(list, row, i, logits.count); token < logits.count)
            [[clang::always_inline]]
          visit(token, i);
      }
    }

    SA_INLINE u32 slot_of(u32 token) const { return words[token / 32].slot_of(token); }

    SA_INLINE Real bias(u32 nth) const {
      const SpacedRows& biases = given.biases;
      return RealPerRow{0, biases.data, biases.dtype}.at<Real>(row * biases.step + nth);
    }

    SA_INLINE u32 find_slots(u32 count) const {
      group.sync();
      const auto mark = [&](u32 token, u32) {
        set<Group>(words[token / 32].bits, 1u << token % 32);
      };
      visit(given.biased, mark), visit(given.prompt, mark), visit(given.generated, mark);
      group.sync();
      return scan_entries(
          group, count, [&](u32 i) -> u32 { return sycl::popcount(words[i].bits); },
          [&](u32 i, u32 before) { words[i].before = before; });
    }

    // It also adds a token's one bias, and says whether any token has more.
    SA_INLINE bool count_uses() const {
      group.sync();
      const auto listing = [&](u32 token) __attribute__((always_inline)) -> Listing& {
        Listing& own = listings[slot_of(token)];
        set<Group>(own.token, token);
        if constexpr (kIsLocal) prefetch_line(logits.data + token);
        return own;
      };
      visit(given.prompt, [&](u32 token, u32) { set<Group>(listing(token).uses, 1); });
      visit(given.generated, [&](u32 token, u32) { add<Group>(listing(token).uses, 2); });
      u32 repeats = 0;
      visit(given.biased, [&](u32 token, u32 nth) {
        Listing& own = listing(token);
        // Lists are often padded with one token and a bias of 0.
        if (const Real amount = bias(nth); amount != 0) {
          if (add<Group>(own.biases, 1) == 0) {
            values[&own - listings] = logits[token] + amount;
          } else {
            repeats = 1;
          }
        }
      });
      return given.biased.length > 1 && group.reduce(repeats, 0u, BitOr{});
    }

    // One item adds all of a token's, in the list's order, so that the bits never vary.
    SA_INLINE void add_repeated_biases() const {
      constexpr u32 kBegun = kMax<u32>;
      group.sync();
#pragma unroll 1
      for (u32 i = 0; i < given.biased.length; ++i) {
        const u32 token = token_in(given.biased, row, i, logits.count);
        if (token == logits.count || (token & (group.size() - 1)) != u32(group.rank())) continue;
        const u32 slot = slot_of(token);
        if (listings[slot].biases < 2) continue;
        const bool has_begun = std::exchange(listings[slot].biases, kBegun) == kBegun;
        values[slot] = (has_begun ? values[slot] : logits[token]) + bias(i);
      }
    }

    SA_INLINE Real setting(const RealPerRow& each, Real if_nan, Real low) const {
      const Real number = each.at<Real>(row);
      return number != number ? if_nan : clamped(number, low, kMax<Real>);
    }

    SA_INLINE void apply(u32 count) const {
      const Real repetition = setting(given.repetition, 1, std::numeric_limits<Real>::min());
      const Real presence = setting(given.presence, 0, kMin<Real>);
      const Real frequency = setting(given.frequency, 0, kMin<Real>);
      group.sync();
#pragma unroll 2
      for (u32 slot = group.rank(); slot < count; slot += group.size()) {
        const Listing own = listings[slot];
        Real logit = own.biases ? values[slot] : logits[own.token];
        if (own.uses) logit = logit > 0 ? logit / repetition : logit * repetition;
        if (own.uses > 1) logit -= presence + (own.uses / 2) * frequency;
        values[slot] = logit;
      }
    }
  };
};

}  // namespace sa
