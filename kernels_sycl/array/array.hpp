// Whole-array steps that every primitive needs. dpctl's own kernels do not run on every device.
#pragma once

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

// to[i] = from[positions[i]], for items of any size.
void gather(Launcher& launcher, void* to, const void* from, Indices positions, Index count,
            Index item_bytes);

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
