// A request as the kernels see it. A long row is cut into pieces that each yield their own k
// winners, in index order; the row's result is then selected from those.
#pragma once

#include "array/row_lists.hpp"
#include "group/key_order.hpp"
#include "group/split.hpp"
#include "ops/top_k/top_k.hpp"
#include "ops/top_k/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {

// Writes the results of one row.
struct RowWriter {
  void* values;
  Indices indices;
  u32* overflowed;
  Index first_slot;
  PerRow::Number offset;

  // Whether the columns up to this one all give indices that fit.
  SA_INLINE bool holds(Index column) const {
    return !offset.above_int64 && offset.low >= 0 && offset.low <= indices.highest() - column;
  }

  template <class Bits>
  SA_INLINE void write(Index slot, Bits key, Index column, bool is_held = false) const {
    if (values) static_cast<Bits*>(values)[first_slot + slot] = key;
    if (is_held) [[likely]]
      return indices.set(first_slot + slot, offset.low + column);
    const Index highest = indices.highest();
    const bool above = offset.above_int64 || offset.low > highest - column;
    const Index sum = above ? highest : offset.low + column;
    const Index index = std::max(sum, -highest - 1);
    if ((above || index != sum) && overflowed) GlobalAtomic<u32>(*overflowed).store(1);
    indices.set(first_slot + slot, index);
  }
};

template <class Bits>
struct Winner {
  Index position;  // among the keys of its task
  Bits key;
};

template <class Bits>
struct TopKJob {
  // The keys that one group selects from.
  struct Task {
    const Bits* keys;
    Index count;
    Index id;  // the row, or the piece's mark
    Range row;
  };

  TopKJob(const TopKRequest& request, u32* overflowed)
      : request(request), order(request.order), overflowed(overflowed) {}

  SA_INLINE const Bits* keys() const { return static_cast<const Bits*>(request.keys); }
  SA_INLINE bool is_cut(Range row) const { return spacing && row.size() >= 2 * spacing; }

  // False if the mark lies in no row that is cut.
  SA_INLINE bool find_task(Index id, Task& task) const {
    const Rows& rows = request.rows;
    const Range row = rows.range(on_pieces ? rows.nearest(id * spacing) : id);
    task = {keys() + row.begin, row.size(), id, row};
    if (!is_cut(row)) return !on_pieces;
    const Pieces pieces(row, spacing);
    if (!on_pieces) {
      task.keys = piece_keys + pieces.first_mark * request.k;
      task.count = pieces.marks * request.k;
      return true;
    }
    if (!pieces.has(id)) return false;
    const Range piece = pieces[pieces.at(id)];
    task.keys = keys() + piece.begin;
    task.count = piece.size();
    return true;
  }

  SA_INLINE RowWriter writer(Index row) const {
    return {request.values, request.indices, overflowed, row * request.k,
            request.index_offset.exact(row)};
  }

  // `winner(slot)` gives a Winner.
  template <class Group, class Count, class Winners>
  SA_INLINE void write(const Group& group, const Task& task, Count winners, Winners winner) const {
    const Index k = request.k;
    if (on_pieces) {
      for (Index slot = group.rank(); slot < k; slot += group.size()) {
        const Winner<Bits> one = winner(slot);
        piece_keys[task.id * k + slot] = one.key;
        piece_positions[task.id * k + slot] = one.position;
      }
      return;
    }
    if (!is_cut(task.row)) return write_row(group, task.id, task.row, winners, winner);
    const RowWriter row = writer(task.id);
    const Index origin = request.rows.origin(task.id);
    const Pieces pieces(task.row, spacing);
    for (Index slot = group.rank(); slot < k; slot += group.size()) {
      const Winner<Bits> one = winner(slot);
      row.write(slot, one.key,
                pieces[one.position / k].begin - origin +
                    piece_positions[pieces.first_mark * k + one.position]);
    }
  }

  // For a row that is not cut.
  template <class Group, class Count, class Winners>
  SA_INLINE void write_row(const Group& group, Index id, Range range, Count winners,
                           Winners winner) const {
    const RowWriter row = writer(id);
    const Index first_column = range.begin - request.rows.origin(id);
    const bool is_held = row.holds(first_column + range.size());
    for (Count slot = group.rank(); slot < winners; slot += group.size()) {
      const Winner<Bits> one = winner(slot);
      row.write(slot, one.key, first_column + one.position, is_held);
    }
    pad(group, id, winners);
  }

  template <class Group>
  SA_INLINE void pad(const Group& group, Index row, Index winners) const {
    for (Index slot = winners + group.rank(); slot < request.k; slot += group.size()) {
      if (request.values)
        static_cast<Bits*>(request.values)[row * request.k + slot] = request.fill_bits;
      request.indices.set(row * request.k + slot, request.fill_index);
    }
  }

  // Decides whether rows are cut, and takes the scratch for their pieces.
  void cut_long_rows(Launcher& launcher, Index wanted_spacing) {
    constexpr Index kLongestPiece = Index{1} << 30;
    const Index chosen =
        std::max({std::min(wanted_spacing, kLongestPiece), launcher.tuning<PieceTuning>().shortest,
                  kPiecePerK * request.k});
    if (request.rows.longest < 2 * chosen || chosen > kLongestPiece) return;
    spacing = chosen;
    piece_keys = launcher.scratch<Bits>(marks() * request.k);
    piece_positions = launcher.scratch<u32>(marks() * request.k);
  }

  Index marks() const { return spacing ? ceil_div(request.rows.elements(), spacing) : 0; }
  Index longest_piece() const { return spacing * 3 / 2 + 1; }

  // The most keys that a row's task has.
  Index longest_row_task() const {
    const Index longest = request.rows.longest;
    if (!spacing) return longest;
    const Index winners = (longest / spacing + 1) * request.k;
    return request.rows.ragged() ? std::max(winners, 2 * spacing) : winners;
  }

  TopKJob for_pieces() const {
    TopKJob job = *this;
    job.on_pieces = true;
    return job;
  }

  TopKRequest request;
  KeyOrder<ImageOf<Bits>> order;
  u32* overflowed;
  bool on_pieces = false;
  Index spacing = 0;  // of the marks; 0 if no row is cut
  Bits* piece_keys = nullptr;
  u32* piece_positions = nullptr;
};

// GPU, with the candidates in local memory. It arranges the results as asked.
bool fits_local_memory(const Launcher& launcher, const TopKRequest& request);
void select_locally(Launcher& launcher, const TopKRequest& request, u32* overflowed);

// The same with several rows to a team, for those of `tasks` that have up to `longest` keys.
bool suits_squads(Index longest, Index k);
void select_by_squads(Launcher& launcher, const TopKRequest& request, u32* overflowed,
                      RowList tasks, Index longest, Index typical);

// GPU, with the keys in registers. It arranges the results as asked.
bool suits_registers(Launcher& launcher, const TopKRequest& request);
void select_in_registers(Launcher& launcher, const TopKRequest& request, u32* overflowed);

// GPU, for few long rows. It leaves the results in index order.
bool suits_brackets(const Launcher& launcher, const TopKRequest& request);
void select_by_brackets(Launcher& launcher, const TopKRequest& request, u32* overflowed);

// GPU, for any k. It leaves the results in index order.
void select_by_passes(Launcher& launcher, const TopKRequest& request, u32* overflowed);

// For any k. It ranks up to kLargestCounted winners, and leaves more in index order.
void select_on_cpu(Launcher& launcher, const TopKRequest& request, u32* overflowed);

// For rows whose keys lie `request.step` apart.
void select_down_columns(Launcher& launcher, const TopKRequest& request, u32* overflowed);

}  // namespace sa
