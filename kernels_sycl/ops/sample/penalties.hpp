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
    if constexpr (kIsLocal)
      row.fetch(given.prompt), row.fetch(given.generated), row.fetch(given.biases);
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

    SA_INLINE void fetch(const SpacedRows& list) const {
      const Index bytes = list.dtype.bytes, at = group.rank() * kLineBytes;
      if (at < list.length * bytes)
        prefetch_line(static_cast<const u8*>(list.data) + row * list.step * bytes + at);
    }

    enum List { kBiased, kPrompt, kGenerated };

    // One loop serves all lists, since a team mostly waits for its own instructions.
    template <class Visit>
    SA_INLINE void visit(Visit visit) const {
      const Index prompt = given.biased.length, generated = prompt + given.prompt.length;
#pragma unroll 1
      for (Index i = group.rank(); i < given.listed(); i += group.size()) {
        const List kind = i < prompt ? kBiased : i < generated ? kPrompt : kGenerated;
        const auto of_list = [&](auto member) __attribute__((always_inline)) {
          const auto first = given.biased.*member, second = given.prompt.*member,
                     third = given.generated.*member;
          return kind == kBiased ? first : kind == kPrompt ? second : third;
        };
        const SpacedRows list{of_list(&SpacedRows::data), of_list(&SpacedRows::dtype), 0,
                              of_list(&SpacedRows::step)};
        const Index nth = i - (kind == kBiased ? 0 : kind == kPrompt ? prompt : generated);
        if (const u32 token = token_in(list, row, nth, logits.count); token < logits.count)
            [[clang::always_inline]]
          visit(token, kind, nth);
      }
    }

    SA_INLINE u32 slot_of(u32 token) const { return words[token / 32].slot_of(token); }

    SA_INLINE Real bias(u32 nth) const {
      const SpacedRows& biases = given.biases;
      return RealPerRow{0, biases.data, biases.dtype}.at<Real>(row * biases.step + nth);
    }

    SA_INLINE u32 find_slots(u32 count) const {
      group.sync();
      visit([&](u32 token, List, Index) {
        set<Group>(words[token / 32].bits, 1u << token % 32);
        prefetch_line(logits.data + token);
      });
      group.sync();
      return scan_entries(
          group, count, [&](u32 i) -> u32 { return sycl::popcount(words[i].bits); },
          [&](u32 i, u32 before) { words[i].before = before; });
    }

    // It also adds a token's one bias, and says whether any token has more.
    SA_INLINE bool count_uses() const {
      group.sync();
      u32 repeats = 0;
      visit([&](u32 token, List kind, Index nth) {
        Listing& own = listings[slot_of(token)];
        set<Group>(own.token, token);
        if (kind == kPrompt) return set<Group>(own.uses, 1);
        if (kind == kGenerated) return void(add<Group>(own.uses, 2));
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
#pragma unroll 1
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
