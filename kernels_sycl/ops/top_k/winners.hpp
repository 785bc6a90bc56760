// For a row that several teams share: how each reads its piece, and writes its winners once the
// threshold is known.
#pragma once

#include "group/choose.hpp"
#include "ops/top_k/job.hpp"

namespace sa {

// Keys that come before the threshold's image, and keys that have it.
struct Tally {
  u64 better;
  u64 tied;

  SA_INLINE Tally operator+(Tally other) const {
    return {better + other.better, tied + other.tied};
  }
};

// A team's walk through a piece. Each item holds some neighbouring keys of the current tile.
template <class Bits>
struct PieceWalk {
  static constexpr int kKeys = sizeof(Bits) == 8 ? 8 : 16;

  // The first tile starts early, at the edge of a pack.
  SA_INLINE PieceWalk(const Team& team, const Bits* all_keys, Range piece)
      : piece(piece), keys(all_keys + piece.begin), tile(-place_in_pack(keys)) {
    load(team);
  }

  SA_INLINE bool goes_on() const { return tile < int(piece.size()); }
  // Nothing waits for the next tile until `held` is used.
  SA_INLINE void advance(const Team& team) {
    tile += kKeys * team.size();
    if (goes_on()) load(team);
  }

  const Range piece;
  const Bits* const keys;
  int tile;  // where it begins
  ImageOf<Bits> held[kKeys];
  u32 exist;  // a bit for each of those

 private:
  SA_INLINE void load(const Team& team) {
    exist = load_within(held, keys, tile + team.rank() * kKeys, piece.size());
  }
};

template <class Bits>
class WinnerWriter {
  using Image = ImageOf<Bits>;
  static constexpr int kKeys = PieceWalk<Bits>::kKeys;

 public:
  SA_INLINE explicit WinnerWriter(LocalMemory& memory)
      : places_(memory.take<Image>(kKeys * memory.group_size)),
        positions_(memory.take<u16>(kKeys * memory.group_size)) {}

  // Writes a piece's winners in index order. The row's are the keys below `threshold`, and the
  // first `ties` of those that equal it. `before` counts both kinds in the row's earlier pieces.
  SA_INLINE void write(const Team& team, const TopKJob<Bits>& job, Index row, PieceWalk<Bits>& walk,
                       Image threshold, u64 ties, Tally before) const {
    const RowWriter writer = job.writer(row);
    const Index first_column = walk.piece.begin - job.request.rows.origin(row);
    const bool is_held = writer.holds(first_column + walk.piece.size());
    Index slot = before.better + std::min(before.tied, ties);
    u32 ties_left = std::min<u64>(ties - std::min(before.tied, ties), kMax<u32>);
    const Sieve<Bits> with_ties = job.order.template up_to<Bits>(threshold);
    const Sieve<Bits> without_ties = job.order.template below<Bits>(threshold);

    while (walk.goes_on()) {
#pragma unroll
      for (Image& each : walk.held) each = with_ties.place_of(each);
      const u32 better = passing(walk.held, without_ties) & walk.exist;
      u32 tied = passing(walk.held, with_ties) & walk.exist & ~better;

      // One sum counts both kinds.
      const Scanned<u32> scanned =
          team.scan<u32>(sycl::popcount(better) + (sycl::popcount(tied) << 16), 0, Plus{});
      const u32 tied_before = std::min(scanned.before >> 16, ties_left);
      while (sycl::popcount(tied) > ties_left - tied_before) tied ^= 1u << (31 - sycl::clz(tied));
      if (u32 chosen = better | tied) {
        u32 at = (scanned.before & 0xffff) + tied_before;
        store_chosen<1>(places_ + at, walk.held, chosen);
        for (; chosen; chosen &= chosen - 1)
          positions_[at++] = team.rank() * kKeys + sycl::ctz(chosen);
      }
      team.sub.rejoin();
      const Index tile_column = first_column + walk.tile;
      walk.advance(team);
      team.sync();

      const u32 tied_in_all = std::min(scanned.total >> 16, ties_left);
      const u32 winners = (scanned.total & 0xffff) + tied_in_all;
#pragma unroll 1
      for (u32 i = team.rank(); i < winners; i += team.size())
        writer.write(slot + i, Bits(with_ties.key_at(places_[i])), tile_column + positions_[i],
                     is_held);
      slot += winners;
      ties_left -= tied_in_all;
      team.sync();
    }
  }

 private:
  // A tile's winners meet here, so that neighbouring items write neighbouring results.
  Image* places_;
  u16* positions_;
};

}  // namespace sa
