// A request as the kernels see it, and the launchers of the regimes.
#pragma once

#include "array/row_lists.hpp"
#include "group/convert.hpp"
#include "group/key_order.hpp"
#include "ops/sort/sort.hpp"
#include "ops/sort/tuning.hpp"
#include "runtime/launch.hpp"

namespace sa {

template <class Bits>
struct SortJob {
  using Image = ImageOf<Bits>;

  explicit SortJob(const SortRequest& request)
      : keys(static_cast<const Bits*>(request.keys)),
        sorted_keys(static_cast<Bits*>(request.sorted_keys)),
        payload(request.payload),
        rows(request.rows),
        order(request.order),
        bits(request.bits()),
        shift(request.shift()),
        mask(request.mask()) {}

  // The bits that are compared, moved to the bottom.
  SA_INLINE Image compared(Bits key) const { return order(key) >> shift & mask; }

  // Writes the results of a row whose `origin(i)`-th element comes i-th. It passes through `stage`,
  // so it may work in place.
  template <class Group, class Origin>
  SA_INLINE void permute(const Group& group, Range row, void* stage, Origin origin) const {
    const int length = row.size();
    const auto move = [&]<class T>(T* to, const T* from) {
      T* staged = static_cast<T*>(stage);
#pragma unroll 4
      for (int i = group.rank(); i < length; i += group.size()) staged[i] = from[row.begin + i];
      group.sync();
#pragma unroll 4
      for (int i = group.rank(); i < length; i += group.size())
        to[row.begin + i] = staged[origin(i)];
      group.sync();
    };
    if (sorted_keys) move(sorted_keys, keys);
    if (payload.from) {
      with_width(payload.bytes, [&]<class T>(T) {
        move(static_cast<T*>(payload.to), static_cast<const T*>(payload.from));
      });
    } else if (payload.to) {
      const Indices indices{payload.to, payload.bytes == 8};
      const Index base = payload.absolute ? row.begin : 0;
#pragma unroll 4
      for (int i = group.rank(); i < length; i += group.size()) {
        indices.set(row.begin + i, base + origin(i));
      }
    }
  }

  const Bits* keys;
  Bits* sorted_keys;
  Payload payload;
  Rows rows;
  KeyOrder<Image> order;
  int bits;
  int shift;
  Image mask;
};

// GPU: rows of at most `tiny` keys, many to a group. It passes over the others.
void sort_tiny_rows(Launcher& launcher, const SortRequest& request, Index tiny);
Index longest_tiny_row(const Launcher& launcher, const SortRequest& request);

// GPU: rows of at most `longest` keys, each in the local memory of one group.
void sort_local_rows(Launcher& launcher, const SortRequest& request, RowList list, Index longest);
Index longest_local_row(const Launcher& launcher, const SortRequest& request);

// GPU: rows of one length, with few keys in all.
Prepared prepare_few_keys(Launcher& launcher, const SortRequest& request);

// CPU: rows of at most the tuning's `cached_row` keys. It passes over the others.
Prepared prepare_cached_rows(Launcher& launcher, const SortRequest& request);

// CPU: one such row, for several cores. It is null if the request is unsuited.
Prepared prepare_shared_row(Launcher& launcher, const SortRequest& request);

// CPU: for keys alone. It leaves, and marks, each batch of rows in which an image has other keys
// than its usual one.
bool suits_network(const Launcher& launcher, const SortRequest& request);
void sort_by_network(Launcher& launcher, const SortRequest& request, u8* is_left);

// CPU: one pass cuts a long row into buckets that fit the cache. They are the rows of `buckets`,
// which must then be sorted.
bool suits_buckets(const Launcher& launcher, const SortRequest& request);
Prepared prepare_buckets(Launcher& launcher, const SortRequest& request, SortRequest& buckets);

// Both families: rows of any length, in passes over global memory.
Prepared prepare_long_rows(Launcher& launcher, const SortRequest& request, RowList list);

}  // namespace sa
