// What the kernels of a pass over long rows share. A row is cut into tiles, and neighbouring tiles
// make a chunk. A pass counts digits by tile and chunk, scans the chunks' counts, and scatters the
// tiles. No group waits for another, except with a LookBack, which takes the place of the first
// two.
#pragma once

#include "group/batch.hpp"
#include "group/rank.hpp"
#include "ops/sort/job.hpp"
#include "ops/sort/look_back.hpp"

namespace sa {

struct LongRow {
  Range range;
  u32 first_tile;
  u32 first_chunk;
};

// Rows of one length are found by arithmetic, ragged ones in tables on the device.
struct Tiling {
  struct Counts {
    u32 rows;
    u32 tiles;
    u32 chunks;
  };

  u32 tile;
  u32 tiles_per_chunk;
  Counts most;  // exact for rows of one length
  Index length = 0;
  Counts per_row = {};
  const Counts* counted = nullptr;
  const LongRow* table = nullptr;
  const u32* tile_rows = nullptr;
  const u32* chunk_rows = nullptr;

  SA_INLINE Counts counts() const { return table ? *counted : most; }
  SA_INLINE u32 tiles_in(Index length) const { return ceil_div<Index>(length, tile); }
  SA_INLINE u32 chunks_in(Index length) const {
    return ceil_div(tiles_in(length), tiles_per_chunk);
  }

  SA_INLINE LongRow row(u32 nth) const {
    if (table) return table[nth];
    return {{nth * length, (nth + 1) * length}, nth * per_row.tiles, nth * per_row.chunks};
  }
  SA_INLINE u32 row_of_tile(u32 t) const { return table ? tile_rows[t] : t / per_row.tiles; }
  SA_INLINE u32 row_of_chunk(u32 c) const { return table ? chunk_rows[c] : c / per_row.chunks; }

  // The positions of the row's `nth` tile; none if the row ends before it.
  SA_INLINE Range tile_range(const LongRow& row, u32 nth) const {
    return block_of(nth, tile, row.range);
  }
};

struct Buffer {
  void* keys = nullptr;
  void* payload = nullptr;  // as a source, null stands for the indices
  int payload_bytes = 0;
};

// Which passes run is decided on the device. The masks have a bit for each pass.
struct Plan {
  u32 running;  // known once the first pass has scanned
  u32 lowest;   // if the sort is shortened: the digits below this one are left to `settle_ties`
  u32 all;      // the passes that would then sort the output whole; 0 if none was left out
  u32 again;    // those, if the ties could not be settled
};

// Which buffers each pass uses follows from that.
struct Route {
  Buffer input;
  Buffer output;
  Buffer even;  // written by passes with an even number of passes after them
  Buffer odd;
  Plan* plan;
  bool in_place;
  bool is_shortened = false;
  bool is_again = false;

  SA_INLINE u32 running() const { return is_again ? plan->again : plan->running; }
  SA_INLINE bool runs(int pass) const { return running() >> pass & 1; }
  SA_INLINE int runs_before(int pass) const {
    return sycl::popcount(running() & ((1u << pass) - 1));
  }

  // Ties are settled by their keys, even if only the payload is wanted.
  SA_INLINE Buffer settled() const {
    return {output.keys ? output.keys : even.keys, output.payload, output.payload_bytes};
  }

  SA_INLINE Buffer from(int pass) const {
    if (runs_before(pass) == 0) return input;
    return sycl::popcount(running() >> pass) % 2 ? odd : even;
  }

  SA_INLINE Buffer to(int pass) const {
    const int later = sycl::popcount(running() >> (pass + 1));
    if (later == 0) return is_shortened && plan->all ? settled() : output;
    return later % 2 ? odd : even;
  }
};

// CPU: the digit of an image is `table[(image - low) >> shift]`, or that of the nearest entry.
struct Buckets {
  u64 low;
  int shift;
  u32 last;
  bool is_direct;   // each entry is its own digit
  bool wants_keys;  // for the results, or for the buckets' sorts
  bool look_pure;   // each had just one image in the sample
  u64 images[kDigits];
  u8 table[1 << 16];
};

struct Pass {
  int index;
  int shift;
  u32 mask;
  bool absolute_indices;
  Tiling tiling;
  Route route;
  u32* tile_counts;     // [tile][digit]: keys in earlier tiles of the chunk; GPU kernels only
  u32* chunk_counts;    // [chunk][digit]: keys with this digit or a lower one
  Index* chunk_starts;  // [chunk][digit]: where the chunk's first such key goes
  u64* varying;         // [chunk]: the bits in which an image differs from its row's first
  LookBack look_back;
  Buckets* buckets;  // if not null, they give the digits
  u8* digits;        // if not null, the count leaves each key's here for the scatter
  int begin_bit;
  u64 compared;  // a mask of the bits that count, once shifted down

  template <class Image>
  SA_INLINE u32 digit(Image image) const {
    return static_cast<u32>(image >> shift) & mask;
  }

  // One group settles which passes run, from what the first count found.
  template <class Group>
  SA_INLINE void choose_passes(const Group& group) const {
    u64 bits = 0;
    const u32 chunks = tiling.counts().chunks;
    for (u32 chunk = group.rank(); chunk < chunks; chunk += group.size()) bits |= varying[chunk];
    bits = group.reduce(bits, u64{0}, BitOr{}) >> begin_bit & compared;
    u32 running = 0;
    for (int pass = 0; bits; ++pass, bits >>= kDigitBits)
      running |= u32{bits % kDigits != 0} << pass;
    // A pass whose digit never varies is a copy: one is needed to fill the output, and one to come
    // back to it when sorting in place.
    const auto completed = [](u32 passes, bool in_place) {
      while (passes == 0 || (in_place && sycl::popcount(passes) % 2)) passes |= passes + 1;
      return passes;
    };
    if (group.rank() > 0) return;
    Plan& plan = *route.plan;
    const int lowest = route.is_shortened ? plan.lowest : 0;
    plan.running = completed(running >> lowest << lowest, route.in_place);
    plan.all = running & ~plan.running ? completed(running, true) : 0;
    plan.again = 0;
  }

  // After the first count. The CPU's buckets are sorted in place, and many hold one key each.
  SA_INLINE bool stays(const LongRow& row) const {
    if (route.output.keys != route.input.keys || route.output.payload != route.input.payload)
      return false;
    const u64* own = varying + row.first_chunk;
    return std::all_of(own, own + tiling.chunks_in(row.range.size()), std::logical_not{});
  }

  SA_INLINE bool plans() const { return index == 0 && !route.is_again; }
  SA_INLINE bool counts() const { return plans() || route.runs(index); }
  SA_INLINE const void* counted_keys() const {
    return plans() ? route.input.keys : route.from(index).keys;
  }
};

// A payload in registers: NoPayload, u32 or u64.
struct NoPayload {};

template <class Carried>
inline constexpr std::size_t kCarriedBytes = std::is_empty_v<Carried> ? 0 : sizeof(Carried);

// The kernels of one family, for one width of key and of payload.
struct PassKernels {
  u32 tile;
  std::function<void(const Pass&)> count;
  std::function<void(const Pass&)> scatter;
};

PassKernels gpu_pass_kernels(Launcher& launcher, Order order, Index keys, int carried_bytes,
                             bool looks_back);
PassKernels cpu_pass_kernels(Launcher& launcher, Order order, int carried_bytes);

// Fills the LookBack's starts, and settles which passes run.
void count_all_digits(Launcher& launcher, const Pass& pass, Order order);

// GPU, one row of 8-byte keys: sets the plan's `lowest`, and after the passes sorts by the digits
// below it.
void choose_digits(Launcher& launcher, const SortRequest& request, Plan* plan);
void settle_ties(Launcher& launcher, const Route& route, Order order, Index length);

// CPU, one row: fills the table from a sample, for `count` buckets of about one size.
void choose_buckets(Launcher& launcher, const SortRequest& request, int count, Buckets* buckets);

// After the scan of their pass: the offsets of `count` buckets, of which the last takes in any
// others. All are 0 if no bucket has two images, since that pass then sorts the row.
void list_buckets(Launcher& launcher, const Pass& pass, int count, Index* offsets, bool wants_keys);

// Calls `body` with a key and a payload of these widths.
template <class Body>
PassKernels with_widths(int key_bytes, int carried_bytes, Body body) {
  return with_width(key_bytes, [&](auto key) {
    if (carried_bytes == 0) return body(key, NoPayload{});
    return carried_bytes <= 4 ? body(key, u32{}) : body(key, u64{});
  });
}

}  // namespace sa
