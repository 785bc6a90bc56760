// The sorted reads are cut into equal chunks, whatever the rows' popularity. A chunk applies the
// rows whose reads all lie in it. For the two rows that may cross its edges it leaves partial sums,
// and those are the terms of a next, shorter round.
#pragma once

#include "group/cells.hpp"
#include "ops/bags/bags.hpp"
#include "ops/bags/tuning.hpp"

namespace sa {

// Term i is a row of the cells, times its weight.
template <class Real>
struct Terms {
  Cells<Real> cells;
  Indices rows;  // if null, term i is row i
  RealPerRow weights;
  Index columns;

  SA_INLINE Index start(Index i) const { return (rows.data ? rows[i] : i) * columns; }
  SA_INLINE Real weight(Index i) const { return weights.data ? weights.at<Real>(i) : 1; }
};

template <class Real>
struct UpdateRound {
  TableStep step;
  Indices rows;  // equal ones are neighbours, and -1 is none
  Terms<Real> terms;
  Index count;
  Indices next_rows;  // two for each chunk
  Real* next_terms;
};

// A walk through the runs of equal rows that begin in some part of a chunk.
template <class Real, int kChunk>
class ChunkWalk {
 public:
  // One item of those that walk from a chunk's start `leads`.
  SA_INLINE ChunkWalk(const UpdateRound<Real>& round, Range own, bool leads)
      : round_(round),
        chunk_(u64(own.begin) / kChunk),
        origin_(chunk_ * kChunk),
        size_(std::min<Index>(round.count - origin_, kChunk)),
        end_(own.begin - origin_),
        stop_(own.end - origin_) {
    if (own.size() == 0) return;
    const Index first = row_at(0), last = row_at(size_ - 1);
    head_ = origin_ > 0 && row_at(-1) == first ? first : -1;
    tail_ = origin_ + size_ < round.count && row_at(size_) == last ? last : -1;
    if (end_ > 0) {
      while (end_ < stop_ && row_at(end_) == row_at(end_ - 1)) ++end_;
      return;
    }
    if (round.next_terms && leads)
      round.next_rows.set(2 * chunk_, head_), round.next_rows.set(2 * chunk_ + 1, tail_);
    // A row that crosses both edges has its sum in the first place, and nothing in the second.
    needs_blank_ = head_ >= 0 && head_ == tail_;
  }

  struct Run {
    Range terms;
    Index row = -1;
    Real* partial = nullptr;  // where its sum goes, if it is not to be applied
  };

  SA_INLINE bool has_next() const { return end_ < stop_ || needs_blank_; }

  SA_INLINE Run next() {
    const int begin = end_;
    const Index row = begin < stop_ ? row_at(begin) : tail_;
    needs_blank_ &= begin < stop_;
    while (end_ < size_ && row_at(end_) == row) ++end_;
    const bool is_head = row == head_ && begin == 0,
               is_open = is_head || (row == tail_ && end_ == size_);
    return {{origin_ + begin, origin_ + end_},
            row,
            is_open && row >= 0 ? round_.next_terms + (2 * chunk_ + !is_head) * round_.terms.columns
                                : nullptr};
  }

 private:
  SA_INLINE Index row_at(int i) const { return round_.rows[origin_ + i]; }

  const UpdateRound<Real>& round_;
  const Index chunk_;
  const Index origin_;
  const int size_;
  int end_;
  const int stop_;
  Index head_ = -1;
  Index tail_ = -1;
  bool needs_blank_ = false;
};

template <class Real>
void update_by_solos(Launcher& launcher, const UpdateRound<Real>& round);
template <class Real>
void update_by_squads(Launcher& launcher, const UpdateRound<Real>& round);

}  // namespace sa
