// Whole-array steps that every primitive needs. dpctl's own kernels do not run on every device.
#pragma once

#include <bit>
#include <span>
#include <vector>

#include "core/rows.hpp"

namespace sa {

struct CopyAxis {
  Index size;
  Index to_stride;  // in bytes
  Index from_stride;
};

// Any strides and any alignment. The arrays must not overlap. With `only_changes`, what is already
// equal is not written.
void copy(Launcher& launcher, void* to, const void* from, std::vector<CopyAxis> axes,
          Index item_bytes, bool only_changes);

// From the host, inside the kernels' own arguments: `from` may go away at once, and a captured
// graph keeps the bytes. Each kUploadBytes cost a launch.
inline constexpr Index kUploadBytes = 1024;
void upload_by_value(Launcher& launcher, void* to, const void* from, Index bytes);

// Copies the first item, of 1, 2, 4 or 8 bytes, to the `count` - 1 after it.
void repeat_first(Launcher& launcher, void* items, int item_bytes, Index count);

// Integers of any type as indices, each the nearest that they can hold.
void saturate(Launcher& launcher, Indices to, PerRow from, Index count);

// Those that are negative or above `limit` become `limit`.
void cap(Launcher& launcher, Indices to, Indices from, Index count, Index limit);

// Sixteen bytes that are repeated.
struct Fill {
  u64 low = 0;
  u64 high = 0;
};

// to[i] = from[positions[i]], for items of any size; or `fill`, for a position outside `items`.
void gather(Launcher& launcher, void* to, const void* from, Indices positions, Index count,
            Index item_bytes, Index items = kMax<Index>, Fill fill = {});

struct GatheredColumn {
  void* to;
  const void* from;
  Index item_bytes;
  Fill fill;
};

// The same for several columns. A CPU then reads the positions once.
void gather(Launcher& launcher, std::span<const GatheredColumn> columns, Indices positions,
            Index count, Index items);

// The width of items that one load can move between those arrays, or else 0.
inline int word_bytes(const void* to, const void* from, Index item_bytes) {
  const u64 addresses = reinterpret_cast<u64>(to) | reinterpret_cast<u64>(from);
  return item_bytes <= 8 && std::has_single_bit<u64>(item_bytes) && addresses % item_bytes == 0
             ? item_bytes
             : 0;
}

// Each number as the nearest value of another dtype towards zero. `sides` gets where the number
// lies beside that. An entry for a number that is equal is left as it is.
enum class Side : u8;
void truncate(Launcher& launcher, void* to, DType to_dtype, Side* sides, const void* from,
              DType from_dtype, Index count);

// The least and the greatest image of some keys, ascending. Without a key, `low` is above `high`.
struct ImageRange {
  u64 low = kMax<u64>;
  u64 high = 0;
};

enum class Among { kAll, kFinite, kSample };
void find_range(Launcher& launcher, ImageRange* range, const void* keys, DType dtype, Index count,
                Among among);

// As NumPy's astype, between real dtypes. `to` is dense; the rows of `from` lie `stride` apart.
void convert(Launcher& launcher, void* to, DType to_dtype, const void* from, DType from_dtype,
             Index rows, Index columns, Index stride);

// Whether a row holds a NaN or a NaT. Waits.
bool any_nan(Launcher& launcher, const void* data, DType dtype, const Rows& rows);

struct OffsetsVerdict {
  Index first_fault;  // -1 if the offsets are in order and within [0, limit]
  Index fault_value;
  Index longest;  // the longest segment, if there is no fault
};

// Waits.
OffsetsVerdict check_offsets(Launcher& launcher, Indices offsets, Index count, Index limit);

// Writes the running maximum of the offsets, clipped to [0, limit]; or its steps, `as_lengths`.
void repair_offsets(Launcher& launcher, Indices to, Indices from, Index count, Index limit,
                    bool as_lengths = false);

}  // namespace sa
