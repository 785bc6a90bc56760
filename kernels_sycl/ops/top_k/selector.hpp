// Selection with the candidates in local memory: sample, filter in one read, select exactly.
#pragma once

#include "group/choose.hpp"
#include "ops/top_k/candidate.hpp"
#include "ops/top_k/probe.hpp"

namespace sa {

// What a team keeps in local memory, and the steps that it takes on it.
template <class Bits>
class Selector {
 public:
  using Image = ImageOf<Bits>;
  using Entry = Candidate<Image>;

  struct Shared {
    Reached reached;
    u32 in_its_bin;
    u32 appended;
    u32 collected;
  };

  struct Local {
    Histogram<> histogram;
    Shared* shared;
    Entry* candidates;
    Entry* winners;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory, u32 capacity, u32 winners) {
    return {Histogram<>(memory), memory.take<Shared>(1), memory.take<Entry>(capacity),
            memory.take<Entry>(winners)};
  }

  static Index local_bytes(Index capacity, Index winners) {
    return bytes_taken([&](LocalMemory& memory) { lay_out(memory, capacity, winners); });
  }

  SA_INLINE Selector(const Team& team, const KeyOrder<Image>& order, u32 capacity, Local local)
      : team_(team),
        order_(order),
        capacity_(capacity),
        histogram_(local.histogram),
        shared_(local.shared),
        candidates_(local.candidates),
        winners_(local.winners) {
    histogram_.clear(team);
  }

  // Finds the first k of `count` keys.
  SA_INLINE void select(const Bits* keys, u32 count, u32 k) {
    u32 held = count;
    Bracket<Image> images;
    if (count <= capacity_) {
      images = hold(keys, count);
    } else {
      // If the guess lets too few or too many through, more reads find the exact threshold.
      for (Entry threshold = guess(keys, count, k);;) {
        images = {kMax<Image>, threshold.image};
        held = filter(keys, count, threshold, images.low);
        if (held >= k && held <= capacity_) break;
        threshold = cut(k, 0, {0, kMax<Bits>}, count, [&](auto visit) {
#pragma unroll 4
          for (u32 i = team_.rank(); i < count; i += team_.size()) visit(Entry{i, order_(keys[i])});
        });
      }
    }
    collect(held, held <= k ? Entry::last() : cut_held(held, k, 0, images, count));
  }

  // The same for a row that the team's registers hold, from the edge of a pack on. It leaves the
  // winners in index order.
  template <int kHeldKeys>
  SA_INLINE void select_in_registers(const Bits* keys, u32 count, u32 k) {
    const int first = team_.rank() * kHeldKeys - place_in_pack(keys);
    Image images[kHeldKeys];
    const u32 exist = load_within(images, keys, first, count);
    team_.sub.rejoin();
#pragma unroll
    for (Image& image : images) image = order_(image);
    if (exist != kMax<u32> >> (32 - kHeldKeys)) [[unlikely]] {
#pragma unroll
      for (int i = 0; i < kHeldKeys; ++i) images[i] = exist >> i & 1 ? images[i] : kMax<Bits>;
    }
    team_.sync();
    Bracket<Image> bracket{0, kMax<Bits>};
    const bool takes_all = k == count || narrow(bracket, k, 0, [&](auto visit) {
                             if (!exist) return;
#pragma unroll
                             for (const Image image : images) visit(image);
                           });
    const auto up_to = [&](Image limit) __attribute__((always_inline)) {
      u32 bits = 0;
#pragma unroll
      for (int i = 0; i < kHeldKeys; ++i) bits |= u32{images[i] <= limit} << i;
      return bits & exist;
    };
    u32 chosen = up_to(bracket.high);
    if (!takes_all) {
      u32 tied = bracket.high ? chosen ^ up_to(bracket.high - 1) : chosen;
      const u32 before = team_.scan<u32>(sycl::popcount(tied), 0, Plus{}).before;
      for (u32 nth = before; nth < k && tied; ++nth) tied &= tied - 1;
      team_.sub.rejoin();
      chosen ^= tied;
    }
    u32 slot = team_.scan<u32>(sycl::popcount(chosen), 0, Plus{}).before;
#pragma unroll
    for (int i = 0; i < kHeldKeys; ++i) {
      if (chosen >> i & 1) winners_[slot++] = {u32(first + i), images[i]};
    }
    team_.sync();
  }

  // Orders the winners among `keys` keys. Many take a bitonic network, padded to a power of two.
  SA_INLINE void arrange(u32 count, u32 keys, bool by_index) {
    if (count < 2) return;
    if (count <= std::min(kMostCounted, static_cast<u32>(team_.size())))
      return order_by_counting(count, by_index);
    if (by_index && keys / 8 < capacity_ * sizeof(Entry))
      return order_by_bitmap(count, ceil_div(keys, 32));
    const u32 padded = 1u << (32 - sycl::clz(count - 1));
    for (u32 i = team_.rank(); i < padded; i += team_.size()) {
      if (i >= count) winners_[i] = Entry::last();
      if (by_index) winners_[i].image = 0;
    }
    team_.sync();
    for (u32 span = 2; span <= padded; span *= 2) {
      for (u32 gap = span / 2; gap > 0; gap /= 2) {
        for (u32 pair = team_.rank(); pair < padded / 2; pair += team_.size()) {
          const u32 low = 2 * pair - (pair & (gap - 1));
          const Entry a = winners_[low], b = winners_[low + gap];
          if ((b < a) == ((low & span) == 0)) {
            winners_[low] = b;
            winners_[low + gap] = a;
          }
        }
        team_.sync();
      }
    }
  }

  // After `arrange` by index, its image means nothing.
  SA_INLINE Entry winner(u32 slot) const { return winners_[slot]; }

  // Narrows the bracket of the k-th word. True once all words up to its end can be taken; otherwise
  // it has closed, and `k` is left as the rank among the words there.
  template <class Word, class ForEach>
  SA_INLINE bool narrow(Bracket<Word>& bracket, u32& k, u32 slack, ForEach for_each) {
    while (bracket.is_open()) {
      const int shift = bracket.shift_for(kDigitBits);
      for_each([&](Word word) {
        if (bracket.holds(word)) histogram_.add(team_, bracket.bin_of(word, shift));
      });
      team_.sync();
      if (const SubGroup& sub = team_.sub; sub.id() == 0) {
        const Reached bin = bin_of_rank(sub, histogram_.table(), k);
        if (sub.lane() == 0)
          shared_->reached = bin, shared_->in_its_bin = histogram_.table()[bin.index];
        sub.sync();
        clear_table(sub, histogram_.table());
      }
      team_.sync();
      bracket.narrow_to(shared_->reached.index, shift);
      k = shared_->reached.rest;
      if (shared_->in_its_bin - k <= slack) return true;
    }
    return false;
  }

 private:
  static constexpr u32 kMostCounted = 64;
  static constexpr int kPack = Pack<Bits>::kSize;
  static constexpr int kInFlight =
      sizeof(Bits) == 4 ? kBytesInFlight / kPackBytes : kPacksInFlight<Bits>;  // packs
  static constexpr int kKeys = kInFlight * kPack;

  SA_INLINE void order_by_counting(u32 count, bool by_index) {
    const bool has_one = team_.rank() < static_cast<int>(count);
    if (by_index) {
      if (has_one) winners_[team_.rank()].image = 0;
      team_.sync();
    }
    const Entry mine = winners_[has_one ? team_.rank() : 0];
    const u32 place = has_one ? mine.place_among(winners_, count) : 0;
    team_.sync();
    if (has_one) winners_[place] = mine;
    team_.sync();
  }

  // The candidates' memory is free by now, and holds a bit for each key.
  SA_INLINE void order_by_bitmap(u32 count, u32 words) {
    u32* bitmap = reinterpret_cast<u32*>(candidates_);
    for (u32 word = team_.rank(); word < words; word += team_.size()) bitmap[word] = 0;
    team_.sync();
    for (u32 i = team_.rank(); i < count; i += team_.size()) {
      const u32 position = winners_[i].position;
      LocalAtomic<u32>(bitmap[position / 32]).fetch_or(1u << position % 32);
    }
    team_.sync();
    const auto winners_in = [&](u32 word) -> u32 { return sycl::popcount(bitmap[word]); };
    scan_entries(team_, words, winners_in, [&](u32 word, u32 slot) {
      for (u32 bits = bitmap[word]; bits; bits &= bits - 1)
        winners_[slot++].position = 32 * word + sycl::ctz(bits);
    });
    team_.sync();
  }

  SA_INLINE Bracket<Image> hold(const Bits* keys, u32 count) {
    constexpr int kLoads = 4;
    Bracket<Image> images;
    for (u32 first = team_.rank(); first < count; first += kLoads * team_.size()) {
      Image loaded[kLoads];
      load_striped(loaded, keys + first, team_.size(), count - first);
#pragma unroll
      for (int i = 0; i < kLoads; ++i) {
        if (first + i * team_.size() >= count) continue;
        const Image image = order_(loaded[i]);
        candidates_[first + i * team_.size()] = {first + i * team_.size(), image};
        images = images + Bracket<Image>{image, image};
      }
    }
    if (team_.rank() == 0) shared_->collected = 0;
    team_.sync();
    return team_.reduce(images, {}, Plus{});
  }

  // The sample is dealt into stripes, and only the best key of each competes. With several times
  // as many stripes as the rank, few of them hide a second key that would have counted.
  SA_INLINE Entry guess(const Bits* keys, u32 count, u32 k) {
    constexpr int kLoads = 4;
    const Probe<u32> probe(count, k, capacity_);
    const u32 stripes =
        std::min(ceil_div<u32>(4 * probe.rank, team_.size()) * team_.size(), probe.size);
    Bracket<Image> images;
    for (u32 stripe = team_.rank(); stripe < stripes; stripe += team_.size()) {
      Entry best = Entry::last();
      for (u32 first = stripe; first < probe.size; first += kLoads * stripes) {
        Entry loaded[kLoads];
#pragma unroll
        for (int i = 0; i < kLoads; ++i) {
          const u32 nth = first + i * stripes;
          loaded[i].position = probe.position(nth < probe.size ? nth : first);
          loaded[i].image = keys[loaded[i].position];
        }
#pragma unroll
        for (const Entry& each : loaded) best = std::min(best, {each.position, order_(each.image)});
      }
      candidates_[stripe] = best;
      images = images + Bracket<Image>{best.image, best.image};
    }
    team_.sync();
    const u32 rank = std::min(probe.rank, stripes);
    return cut_held(stripes, rank, rank / 16, team_.reduce(images, {}, Plus{}), count);
  }

  SA_INLINE Entry cut_held(u32 held, u32 k, u32 slack, Bracket<Image> images, u32 keys) {
    return cut(k, slack, images, keys, [&](auto visit) {
#pragma unroll 2
      for (u32 i = team_.rank(); i < held; i += team_.size()) visit(candidates_[i]);
    });
  }

  // A threshold that k entries do not exceed, or up to `slack` more.
  template <class ForEach>
  SA_INLINE Entry cut(u32 k, u32 slack, Bracket<Image> images, u32 keys, ForEach for_each) {
    const auto each_image = [&](auto count) { for_each([&](Entry entry) { count(entry.image); }); };
    if (narrow(images, k, slack, each_image)) return {kMax<u32>, images.high};
    Bracket<u32> positions{0, keys - 1};
    narrow(positions, k, slack, [&](auto count) {
      for_each([&](Entry entry) {
        if (entry.image == images.high) count(entry.position);
      });
    });
    return {positions.high, images.high};
  }

  // Holds the keys up to `threshold`, and counts them even if the buffer is full. The threshold's
  // ties reach to the end of its pack. `best` becomes the least image.
  SA_INLINE u32 filter(const Bits* keys, u32 count, Entry threshold, Image& best) {
    if (team_.rank() == 0) shared_->appended = shared_->collected = 0;
    team_.sync();
    const Sieve<Bits> with_ties = order_.template up_to<Bits>(threshold.image);
    const Sieve<Bits> without_ties = order_.template below<Bits>(threshold.image);
    const PackedSpan span(keys, count);
    const u32 size = team_.size();
    const u32 tying_packs =
        threshold.position < span.head ? 0 : (threshold.position - span.head) / kPack + 1;
    span.template visit_packs<kInFlight>(team_, keys, [&](u32 first, const Pack<Bits>* packs) {
      const auto bits_before = [&](u32 pack) __attribute__((always_inline)) {
        u32 bits = 0;
#pragma unroll 1
        for (u32 own = first; own < pack; own += size) bits = bits << kPack | ((1u << kPack) - 1);
        return bits;
      };
      Image places[kKeys];
#pragma unroll
      for (int i = 0; i < kKeys; ++i)
        places[i] = with_ties.place_of(Image{packs[i / kPack].items[i % kPack]});
      const u32 last = first + (kInFlight - 1) * size;
      const bool ties_pass = last < tying_packs;
      u32 passed =
          passing<Bits>(places, {with_ties.turned, ties_pass ? with_ties.start : without_ties.start,
                                 ties_pass ? with_ties.length : without_ties.length,
                                 ties_pass ? with_ties.is_open : without_ties.is_open});
      if (first < tying_packs && !ties_pass) [[unlikely]]
        passed |= passing(places, with_ties) & bits_before(tying_packs);
      if (last >= span.packs) [[unlikely]]
        passed &= bits_before(span.packs);
      append(places, passed,
             [&](u32 bit) { return span.pack_position(first + bit / kPack * size) + bit % kPack; });
    });
    for (u32 i = team_.rank(); i < span.loose; i += size) {
      const u32 position = span.loose_position(i);
      const Image key = keys[position];
      if (threshold < Entry{position, order_(key)}) continue;
      const u32 slot = LocalAtomic<u32>(shared_->appended).fetch_add(1);
      if (slot < capacity_) candidates_[slot] = {position, with_ties.place_of(key)};
    }
    team_.sync();
    const u32 held = shared_->appended;
#pragma unroll 2
    for (u32 i = team_.rank(); i < (held <= capacity_ ? held : 0); i += size)
      best = std::min(best, candidates_[i].image = order_(with_ties.key_at(candidates_[i].image)));
    team_.sync();
    best = team_.reduce(best, kMax<Image>, Smaller{});
    return held;
  }

  // Until the row has been read, a candidate has its place on the sieve's circle for an image. That
  // comes from the registers, since reading a key again would wait behind all loads in flight.
  template <class Position>
  SA_INLINE void append(const Image (&places)[kKeys], u32 passed, Position position_of) {
    const SubGroup& sub = team_.sub;
    if (!sub.ballot(passed)) return;
    const u32 upto = sub.inclusive_scan<u32>(sycl::popcount(passed), Plus{});
    const int last_lane = sub.width() - 1;
    u32 first = 0;
    if (sub.lane() == last_lane) first = LocalAtomic<u32>(shared_->appended).fetch_add(upto);
    first = sub.from_lane(first, last_lane);
    if (first + sub.from_lane(upto, last_lane) > capacity_) return;
    u32 slot = first + upto;
    store_chosen<sizeof(Entry) / sizeof(Image)>(&candidates_[slot - sycl::popcount(passed)].image,
                                                places, passed);
    while (passed) {
      const u32 bit = 31 - sycl::clz(passed);
      passed ^= 1u << bit;
      candidates_[--slot].position = position_of(bit);
    }
  }

  SA_INLINE void collect(u32 held, Entry threshold) {
#pragma unroll 1
    for (u32 i = team_.rank(); i < held; i += team_.size()) {
      const Entry entry = candidates_[i];
      if (!(threshold < entry)) winners_[LocalAtomic<u32>(shared_->collected).fetch_add(1)] = entry;
    }
    team_.sync();
  }

  const Team& team_;
  const KeyOrder<Image>& order_;
  const u32 capacity_;
  const Histogram<> histogram_;  // all zeros between steps
  Shared* const shared_;
  Entry* const candidates_;
  Entry* const winners_;
};

}  // namespace sa
