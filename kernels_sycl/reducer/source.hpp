// How the kernels read elements: in any dtype, through indices, with weights, and without NaNs.
#pragma once

#include "core/order.hpp"
#include "group/load.hpp"
#include "reducer/value.hpp"

namespace sa {

struct Table {
  Index end;  // of the positions whose indices are this table's; the last table's never end
  Index first_row;
  Index rows;
};

struct Source {
  const void* values;  // null if none need be read
  DType dtype;
  Index row_stride;
  Index size;       // any value before this one may be read, from the first row in use on
  bool is_aligned;  // each fourth element, or each fourth column of each row, starts a wide load
  Indices indices;
  Index rows;
  const Table* tables;  // null if there is just one
  Index table_count;
  bool is_gathered;  // the values are already in the indices' order
  RealPerRow weights;
  Index weight_stride;
  Index head_columns;  // if not 0, each so many columns have the next of an element's weights
  bool skips_nan;

  // With the options that no scan has as constants, which saves a GPU their registers.
  SA_INLINE Source for_a_scan() const {
    Source known = *this;
    known.indices = {}, known.tables = nullptr, known.weights.data = nullptr,
    known.skips_nan = false;
    return known;
  }
};

constexpr u64 low_bits(int count) { return count >= 64 ? kMax<u64> : (u64{1} << count) - 1; }

// From positions, which must not go back, to rows. This is where an index meets its table's size.
class RowFinder {
 public:
  SA_INLINE RowFinder(const Source& source, Index first)
      : source_(source), table_{kMax<Index>, 0, source.rows} {
    if (!source.tables) return;
    nth_ = first_where<Index>(0, source.table_count - 1,
                              [&](Index t) { return source.tables[t].end > first; });
    table_ = source.tables[nth_];
  }

  SA_INLINE Table table() const { return table_; }

  SA_INLINE void move_to(Index position) {
    while (position >= table_.end) [[unlikely]]
      table_ = source_.tables[++nth_];
  }

  // For `left` > 0 positions, or as many as fit. It returns a bit for each that has a row. The
  // others get a row that is safe to read, so that no load needs a branch.
  template <int kCount>
  SA_INLINE u32 find(Index (&rows)[kCount], Index first, int left) {
    const auto position = [&](int i) { return first + std::min(i, left - 1); };
    u32 found = low_bits(std::min(left, kCount));
    if (!source_.indices.data) {
#pragma unroll(kCount <= 8 ? kCount : 1)
      for (int i = 0; i < kCount; ++i) rows[i] = position(i);
      return found;
    }
    source_.indices.typed([&](const auto* indices) {
#pragma unroll(kCount <= 8 ? kCount : 1)
      for (int i = 0; i < kCount; ++i) rows[i] = indices[position(i)];
    });
#pragma unroll(kCount <= 8 ? kCount : 1)
    for (int i = 0; i < kCount; ++i) {
      move_to(position(i));
      const bool is_within = static_cast<u64>(rows[i]) < static_cast<u64>(table_.rows);
      if (!is_within) found &= ~(1u << i);
      rows[i] = source_.is_gathered ? position(i) : is_within ? table_.first_row + rows[i] : 0;
    }
    return found;
  }

  // The same in fewer steps, for no more positions than `reach` allows.
  template <int kCount>
  SA_INLINE u32 find_in_table(Index (&rows)[kCount], Index first, int left) const {
    if (!source_.indices.data) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) rows[i] = first + std::min(i, left - 1);
      return (1u << left) - 1;
    }
    source_.indices.typed([&](const auto* indices) {
      indices += first;
#pragma unroll
      for (int i = 0; i < kCount; ++i) rows[i] = i < left ? indices[i] : -1;
    });
    u32 found = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const bool is_within = static_cast<u64>(rows[i]) < static_cast<u64>(table_.rows);
      found |= is_within << i;
      rows[i] = is_within ? table_.first_row + rows[i] : 0;
    }
    if (source_.is_gathered) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) rows[i] = first + std::min(i, left - 1);
    }
    return found;
  }

  // How many of `count` positions are of the first one's table.
  SA_INLINE int reach(Index first, int count) {
    move_to(first);
    return std::min<Index>(count, table_.end - first);
  }

  // For a solo: lists the rows of those of `count` positions that have one, and how far each is
  // from `first`. It returns their number.
  SA_INLINE int list(Index* rows, u8* places, Index first, int count) {
    int found = 0;
    if (!source_.indices.data) {
      for (; found < count; ++found) rows[found] = first + found, places[found] = found;
      return found;
    }
    source_.indices.typed([&](const auto* indices) {
      for (int i = 0; i < count;) {
        const int end = i + reach(first + i, count - i);
        for (const Table table = table_; i < end; ++i) {
          const u64 index = indices[first + i];
          rows[found] = source_.is_gathered ? first + i : table.first_row + index,
          places[found] = i;
          found += index < static_cast<u64>(table.rows);
        }
      }
    });
    return found;
  }

  // The row of a later position, unless it is skipped or in a later table. Good for a prefetch.
  SA_INLINE Index guess(Index position) const {
    const u64 index = source_.indices[position];
    return index < static_cast<u64>(table_.rows) ? table_.first_row + index : 0;
  }

 private:
  const Source& source_;
  Table table_;
  Index nth_ = 0;
};

// It reads N lanes at a time: neighbouring elements of one column, or neighbouring columns of one
// element. A GPU's wide loads must be `kAligned`.
template <class Op, int N, bool kAligned>
class Reader {
 public:
  using Number = typename Op::Number;
  using Word = typename Op::Word;
  using Words = Lanes<Word, N>;
  using Values = typename Op::template Of<N>;
  static constexpr u32 kAll = low_bits(N);

  SA_INLINE Reader(const Op& op, const Source& source) : op_(op), source_(source) {}

  // The values, if each can be lifted just as it is. The hottest loops then need no branch.
  SA_INLINE const Word* plain_values() const {
    const bool is_plain = source_.dtype.bytes == sizeof(Word) && !source_.skips_nan &&
                          !source_.weights.data &&
                          (std::is_integral_v<Number> || source_.dtype.kind == Kind::kFloat);
    return is_plain ? static_cast<const Word*>(source_.values) : nullptr;
  }

  SA_INLINE Values lift_plain(const Word* data, Words positions) const {
    return op_.lift(load_lanes<Word, N>(data), {Kind::kFloat, sizeof(Word)}, positions);
  }

  // Of one column: the `left` elements from `first` on, or as many as fit. It returns a bit for
  // each that is not skipped.
  template <int kCount>
  SA_INLINE u64 fetch(Words (&words)[kCount], Index first, int left) const {
    if (source_.values && !source_.indices.data && (!kAligned || source_.is_aligned) &&
        first + kCount * N <= source_.size) {
      load_all(words, [&](int nth) { return first + nth * N; });
      return low_bits(std::clamp(left, 0, kCount * N));
    }

    u64 found = 0;
    RowFinder finder(source_, first);
#pragma unroll(kAligned ? kCount : 1)
    for (int nth = 0; nth < kCount; ++nth) {
      words[nth] = 0;
      if (nth * N >= left) continue;
      Index rows[N];
      found |= u64{finder.find(rows, first + nth * N, left - nth * N)} << nth * N;
      if (source_.values) words[nth] = load_each([&](int i) { return rows[i]; });
    }
    return found;
  }

  SA_INLINE Values lift_elements(Words words, u32 found, Index first) const {
    const Values values = op_.lift(words, source_.dtype, count_lanes<Word, N>() + Word(first));
    return kept(weighed(values, [&] { return weights_of(found, first); }), words, found & kAll);
  }

  // Of one column, without indices or weights: lanes at each `step` from `first` on, of which those
  // from `left` on are the identity.
  template <int kCount>
  SA_INLINE void read_spaced(Values (&values)[kCount], Index first, int step, int left) const {
    Words words[kCount];
    const bool is_whole = (kCount - 1) * step + N <= left;
    if (is_whole && source_.is_aligned && first % N == 0) {
      load_all(words, [&](int nth) { return first + nth * step; });
    } else {
      with_elements([&](const auto* data) {
#pragma unroll
        for (int nth = 0; nth < kCount; ++nth) {
          words[nth] = make_lanes<N>([&](int i) -> Word {
            return nth * step + i < left ? data[first + (nth * step + i)] : 0;
          });
        }
      });
    }
    lift_all(
        values, words, [&](int nth) { return count_lanes<Word, N>() + Word(first + nth * step); },
        [](int) { return Number{1}; });
    if (is_whole) return;
#pragma unroll
    for (int nth = 0; nth < kCount; ++nth) {
      const Words exist = Word(std::max(left - nth * step, 0));
      values[nth] = choose(count_lanes<Word, N>() < exist, values[nth], identity_of<Op, N>());
    }
  }

  // Of several rows: the columns from `column` on. Those beyond a row's end mean nothing.

  template <int kCount>
  SA_INLINE void fetch_rows(Words (&words)[kCount], const Index (&rows)[kCount],
                            Index column) const {
    static_assert(kAligned || kCount == 1);
    const auto at = [&](int nth) { return rows[nth] * source_.row_stride + column; };
    if (source_.values && (kAligned ? source_.is_aligned || N == 1 : at(0) + N <= source_.size))
      return load_all(words, at);

#pragma unroll(kAligned ? kCount : 1)
    for (int nth = 0; nth < kCount; ++nth) {
      words[nth] = !source_.values
                       ? Words(0)
                       : load_each([&](int i) { return std::min(at(nth) + i, source_.size - 1); });
    }
  }

  SA_INLINE Number weight(Index position, Index head = 0) const {
    if constexpr (Op::kWeighs) {
      if (source_.weights.data)
        return source_.weights.template at<Number>(position * source_.weight_stride + head);
    }
    return 1;
  }

  SA_INLINE Values lift_row(Words words, bool is_found, Index position, Number weight) const {
    const Values values = op_.lift(words, source_.dtype, Words(position));
    return kept(weighed(values, [&] { return weight; }), words, is_found ? kAll : 0);
  }

  // For a GPU, which is bound by its count of instructions: each choice is made once for all of
  // `words`. It leaves the skipped elements to the caller, but for NaNs.
  template <int kCount, class Positions, class Weights>
  SA_INLINE void lift_all(Values (&values)[kCount], const Words (&words)[kCount],
                          Positions positions, Weights weights) const {
    const auto lift_as = [&](DType dtype) __attribute__((always_inline)) {
#pragma unroll
      for (int nth = 0; nth < kCount; ++nth)
        values[nth] = op_.lift(words[nth], dtype, positions(nth));
    };
    constexpr DType kNative{Kind::kFloat, sizeof(Word)}, kHalf{Kind::kFloat, 2},
        kBfloat{Kind::kBfloat, 2};
    constexpr bool kIsFloat = std::is_same_v<Number, float>;
    const DType dtype = source_.dtype;
    if (std::is_integral_v<Number> ? dtype.bytes == sizeof(Word) : dtype == kNative) {
      lift_as(kNative);
    } else if (kIsFloat && dtype.bytes == 2 && dtype.is_float()) {
      dtype.kind == Kind::kBfloat ? lift_as(kBfloat) : lift_as(kHalf);
    } else {
      lift_as(dtype);
    }
    if constexpr (Op::kWeighs) {
      if (source_.weights.data) {
#pragma unroll
        for (int nth = 0; nth < kCount; ++nth) [[clang::always_inline]]
          values[nth].at[0] *= weights(nth);
      }
    }
    if (!source_.skips_nan) return;
#pragma unroll
    for (int nth = 0; nth < kCount; ++nth) values[nth] = kept(values[nth], words[nth], kAll);
  }

  // The same for what `fetch` gave.
  template <int kCount>
  SA_INLINE void lift_all(Values (&values)[kCount], const Words (&words)[kCount], u32 found,
                          Index first) const {
    lift_all(
        values, words, [&](int nth) { return count_lanes<Word, N>() + Word(first + nth * N); },
        [&](int nth) { return weights_of(found >> nth * N, first + nth * N); });
    if (found == low_bits(kCount * N)) return;
#pragma unroll
    for (int nth = 0; nth < kCount; ++nth)
      values[nth] = choose(lanes_of(found >> nth * N), values[nth], identity_of<Op, N>());
  }

 private:
  static SA_INLINE auto lanes_of(u32 bits) {
    return (Words(bits) & Words(1) << count_lanes<Word, N>()) != 0;
  }

  SA_INLINE Lanes<Number, N> weights_of(u32 found, Index first) const {
    Lanes<Number, N> weights = 0;
#pragma unroll 1
    for (u32 rest = found & kAll; rest; rest &= rest - 1) {
      const Word lane = sycl::ctz(rest);
      weights = count_lanes<Word, N>() == lane ? Lanes<Number, N>(weight(first + lane)) : weights;
    }
    return weights;
  }

  template <class Weights>
  SA_INLINE Values weighed(Values values, Weights weights) const {
    if constexpr (Op::kWeighs) {
      if (source_.weights.data) [[clang::always_inline]]
        values.at[0] *= weights();
    }
    return values;
  }

  SA_INLINE Values kept(Values values, Words words, u32 found) const {
    if (found == kAll && !source_.skips_nan) return values;
    auto keeps = lanes_of(found);
    if (source_.skips_nan) {
      const Word sign = Word{1} << (8 * source_.dtype.bytes - 1);
      keeps &= source_.dtype.kind == Kind::kTime
                   ? words != sign
                   : (words & (sign - 1)) <= Word(infinity_bits(source_.dtype));
    }
    return choose(keeps, values, identity_of<Op, N>());
  }

  template <class Body>
  SA_INLINE void with_elements(Body body) const {
    const int bytes = source_.dtype.bytes;
    const void* data = source_.values;
    [[clang::always_inline]] if (bytes == sizeof(Word))
      return body(static_cast<const Word*>(data));
    if constexpr (sizeof(Word) == 8) {
      [[clang::always_inline]] if (bytes == 4)
        return body(static_cast<const u32*>(data));
    }
    [[clang::always_inline]] bytes == 2 ? body(static_cast<const u16*>(data))
                                        : body(static_cast<const u8*>(data));
  }

  // All loads come before the first use of one, so that they overlap.
  template <int kCount, class At>
  SA_INLINE void load_all(Words (&words)[kCount], At at) const {
    with_elements([&]<class Bits>(const Bits* data) {
      Lanes<Bits, N> loaded[kCount];
#pragma unroll
      for (int nth = 0; nth < kCount; ++nth) {
        if constexpr (kAligned) {
          loaded[nth] = load_aligned<Lanes<Bits, N>>(data + at(nth));
        } else {
          loaded[nth] = load_lanes<Bits, N>(data + at(nth));
        }
      }
#pragma unroll
      for (int nth = 0; nth < kCount; ++nth) words[nth] = convert_lanes<Word>(loaded[nth]);
    });
  }

  template <class At>
  SA_INLINE Words load_each(At at) const {
    Word words[N];
    with_elements([&](const auto* data) {
#pragma unroll(kAligned ? N : 1)
      for (int i = 0; i < N; ++i) words[i] = data[at(i)];
    });
    return load_lanes<Word, N>(words);
  }

  const Op& op_;
  const Source& source_;
};

}  // namespace sa
