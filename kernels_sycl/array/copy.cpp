#include <cstdlib>
#include <cstring>

#include "array/array.hpp"
#include "group/batch.hpp"
#include "group/exact.hpp"
#include "runtime/launch.hpp"

namespace sa {
namespace {

constexpr int kKernelAxes = 6;

// The widest word, up to 8 bytes, that divides every number that was or-ed into `numbers`.
int common_word(u64 numbers) { return 1 << std::countr_zero(numbers | 8); }

Index address(const void* pointer) { return reinterpret_cast<Index>(pointer); }

// Orders the axes so that writes are as close to contiguous as can be, fastest first, and merges
// neighbours that step as one.
std::vector<CopyAxis> simplified(std::vector<CopyAxis> axes) {
  std::ranges::stable_sort(axes, {}, [](const CopyAxis& axis) { return std::abs(axis.to_stride); });
  std::vector<CopyAxis> merged;
  for (const CopyAxis& axis : axes) {
    if (axis.size == 1) continue;
    if (!merged.empty() && axis.to_stride == merged.back().to_stride * merged.back().size &&
        axis.from_stride == merged.back().from_stride * merged.back().size) {
      merged.back().size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

struct StridedCopy {
  std::byte* to;
  const std::byte* from;
  CopyAxis axes[kKernelAxes];
  int rank;
  int word;
  Index count;
  Index block;
  bool only_changes;

  template <class Group>
  void operator()(Group& workers) const {
    const Range mine = block_of(workers.id(), block, count);
    const Index step = workers.size();
    // The divisions are paid once for each run along the fastest axis.
    for (Index i = mine.begin + workers.rank(); i < mine.end;) {
      Index rest = i / axes[0].size;
      Index column = i - rest * axes[0].size;
      std::byte* to_row = to;
      const std::byte* from_row = from;
#pragma unroll
      for (int a = 1; a < kKernelAxes; ++a) {
        if (a >= rank) continue;
        const Index outer = a + 1 == rank ? 0 : rest / axes[a].size;
        to_row += (rest - outer * axes[a].size) * axes[a].to_stride;
        from_row += (rest - outer * axes[a].size) * axes[a].from_stride;
        rest = outer;
      }
      for (; column < axes[0].size && i < mine.end; column += step, i += step) {
        std::byte* place = to_row + column * axes[0].to_stride;
        const u64 bits = load_bits(from_row + column * axes[0].from_stride, word, 0);
        if (!only_changes || load_bits(place, word, 0) != bits) store_bits(place, word, 0, bits);
      }
    }
  }
};

void copy_words(Launcher& launcher, std::byte* to, const std::byte* from,
                std::vector<CopyAxis> axes, int word, bool only_changes) {
  if (axes.size() > kKernelAxes) {
    const auto shortest = std::ranges::min_element(axes, {}, &CopyAxis::size);
    const CopyAxis axis = *shortest;
    axes.erase(shortest);
    for (Index i = 0; i < axis.size; ++i) {
      copy_words(launcher, to + i * axis.to_stride, from + i * axis.from_stride, axes, word,
                 only_changes);
    }
    return;
  }
  StridedCopy kernel{to,   from, {{1, 0, 0}}, static_cast<int>(axes.size()),
                     word, 1,    0,           only_changes};
  std::ranges::copy(axes, kernel.axes);
  for (const CopyAxis& axis : axes) kernel.count *= axis.size;
  kernel.block = worker_block(launcher, kernel.count);
  launch_workers(launcher, "copy", ceil_div(kernel.count, kernel.block), kernel);
}

template <class Bits>
struct Gathering {
  Bits* to;
  const Bits* from;
  Indices positions;
  Index words;  // of an item
  Index cells;  // words of all items
  Index block;
  u64 items;
  Fill fill;

  SA_INLINE Bits word_of(u64 item, Index word) const {
    const u32 bit = word * sizeof(Bits) % sizeof(Fill) * 8;
    return item < items ? from[item * words + word] : (bit < 64 ? fill.low : fill.high) >> bit % 64;
  }

  template <class Group>
  void operator()(const Group& workers) const {
    const Range mine = block_of(workers.id(), block, cells);
    const Index step = workers.size();
    Index cell = mine.begin + workers.rank();
    for (; words == 1 && cell + (kBatch - 1) * step < mine.end; cell += kBatch * step) {
      const Batch<u64> found = positions.typed([&](const auto* data) {
        return make_lanes<kBatch>([&](int i) -> u64 { return data[cell + i * step]; });
      });
      const auto loaded =
          map_lanes(found, [&](u64 item) -> Bits { return item < items ? from[item] : fill.low; });
#pragma unroll
      for (int i = 0; i < kBatch; ++i) to[cell + i * step] = loaded[i];
    }
    if (cell >= mine.end) return;
    const Index item_step = step / words, word_step = step - item_step * words;
    Index item = cell / words, word = cell - item * words;
#pragma unroll 2
    for (; cell < mine.end; cell += step) {
      to[cell] = word_of(positions[item], word);
      const bool wraps = (word += word_step) >= words;
      item += item_step + wraps;
      word -= wraps ? words : 0;
    }
  }
};

// Columns of single words, a cache's worth of positions at a time.
struct GatheringColumns {
  static constexpr int kMost = 8, kAtOnce = 2048;

  GatheredColumn columns[kMost];
  int column_count;
  Indices positions;
  Index count;
  Index block;
  u64 items;

  void operator()(const Solo& solo) const {
    const Range mine = block_of(solo.id(), block, count);
    for (Index first = mine.begin; first < mine.end; first += kAtOnce) {
      const Index end = std::min(first + kAtOnce, mine.end);
      for (const GatheredColumn& column : std::span(columns, column_count)) {
        with_width(column.item_bytes, [&]<class Bits>(Bits) {
          positions.typed([&, limit = items](const auto* data) {
            Bits* to = static_cast<Bits*>(column.to);
            const Bits *from = static_cast<const Bits*>(column.from), fill = column.fill.low;
#pragma unroll 4
            for (Index i = first; i < end; ++i) {
              const u64 item = data[i];
              to[i] = *(item < limit ? from + item : &fill);
            }
          });
        });
      }
    }
  }
};

}  // namespace

void copy(Launcher& launcher, void* to, const void* from, std::vector<CopyAxis> axes,
          Index item_bytes, bool only_changes) {
  if (std::ranges::any_of(axes, [](const CopyAxis& axis) { return axis.size == 0; })) return;
  axes.insert(axes.begin(), {item_bytes, 1, 1});
  axes = simplified(std::move(axes));
  // A leading run of contiguous bytes moves in words as wide as the alignment of all else allows.
  int word = 1;
  if (!axes.empty() && axes[0].to_stride == 1 && axes[0].from_stride == 1) {
    if (axes.size() == 1 && !only_changes) return launcher.transfer(to, from, axes[0].size);
    Index numbers = address(to) | address(from) | axes[0].size;
    for (std::size_t a = 1; a < axes.size(); ++a)
      numbers |= axes[a].to_stride | axes[a].from_stride;
    word = common_word(numbers);
    axes[0] = {axes[0].size / word, word, word};
    std::erase_if(axes, [](const CopyAxis& axis) { return axis.size == 1; });
  }
  copy_words(launcher, static_cast<std::byte*>(to), static_cast<const std::byte*>(from), axes, word,
             only_changes);
}

void upload_by_value(Launcher& launcher, void* to, const void* from, Index bytes) {
  for (Index first = 0; first < bytes; first += kUploadBytes) {
    const Index count = std::min(kUploadBytes, bytes - first);
    struct {
      u64 words[kUploadBytes / 8];
    } part{};
    std::memcpy(part.words, static_cast<const u8*>(from) + first, count);
    u8* place = static_cast<u8*>(to) + first;
    for_each(launcher, "upload", count, [=](Index i) {
#ifdef __NVPTX__
      // With an index that is not a constant, each item would copy all words to memory first.
      u64 word = 0;
#pragma unroll
      for (u32 nth = 0; nth < std::size(part.words); ++nth) {
        u64 each = part.words[nth];
        asm("" : "+l"(each));
        word = nth == u32(i) / 8 ? each : word;
      }
#else
      const u64 word = part.words[i / 8];
#endif
      place[i] = word >> i % 8 * 8;
    });
  }
}

void repeat_first(Launcher& launcher, void* items, int item_bytes, Index count) {
  const Index block = worker_block(launcher, count - 1);
  launch_workers(launcher, "repeat_first", ceil_div(count - 1, block), [=](auto& workers) {
    const Range mine = block_of(workers.id(), block, {1, count});
    with_width(item_bytes, [&]<class Bits>(Bits) {
      Bits* data = static_cast<Bits*>(items);
      const Bits first = data[0];
#pragma unroll 8
      for (Index i = mine.begin + workers.rank(); i < mine.end; i += workers.size())
        data[i] = first;
    });
  });
}

void cap(Launcher& launcher, Indices to, Indices from, Index count, Index limit) {
  for_each(launcher, "cap", count, [=](Index i) { to.set(i, std::min<u64>(from[i], limit)); });
}

void saturate(Launcher& launcher, Indices to, PerRow from, Index count) {
  for_each(launcher, "saturate", count,
           [=](Index i) { to.set(i, from.clamped(i, -to.highest() - 1, to.highest())); });
}

void gather(Launcher& launcher, void* to, const void* from, Indices positions, Index count,
            Index item_bytes, Index items, Fill fill) {
  with_width(common_word(address(to) | address(from) | item_bytes), [&]<class Bits>(Bits) {
    const Index words = item_bytes / sizeof(Bits), cells = count * words;
    const Index block = kBatch * worker_block(launcher, ceil_div<Index>(cells, kBatch));
    launch_workers(launcher, "gather", ceil_div(cells, block),
                   Gathering<Bits>{static_cast<Bits*>(to), static_cast<const Bits*>(from),
                                   positions, words, cells, block, static_cast<u64>(items), fill});
  });
}

void gather(Launcher& launcher, std::span<const GatheredColumn> columns, Indices positions,
            Index count, Index items) {
  GatheringColumns together{{}, 0, positions, count, worker_block(launcher, count), u64(items)};
  const auto flush = [&] {
    launch<Solo>(launcher, "gather.columns", {ceil_div(count, together.block), 1}, together);
    together.column_count = 0;
  };
  for (const GatheredColumn& each : columns) {
    if (launcher.gpu_kernels() || columns.size() == 1 ||
        !word_bytes(each.to, each.from, each.item_bytes)) {
      gather(launcher, each.to, each.from, positions, count, each.item_bytes, items, each.fill);
      continue;
    }
    together.columns[together.column_count++] = each;
    if (together.column_count == GatheringColumns::kMost) flush();
  }
  if (together.column_count) flush();
}

void truncate(Launcher& launcher, void* to, DType to_dtype, Side* sides, const void* from,
              DType from_dtype, Index count) {
  for_each(launcher, "truncate", count, [=](Index i) {
    const Nearest near =
        Exact::of(load_bits(from, from_dtype.bytes, i), from_dtype).truncated(to_dtype);
    store_bits(to, to_dtype.bytes, i, near.bits);
    if (near.side != Side::kEqual) sides[i] = near.side;
  });
}

void convert(Launcher& launcher, void* to, DType to_dtype, const void* from, DType from_dtype,
             Index rows, Index columns, Index stride) {
  const auto through = [&]<class Number>(Number) {
    for_each(launcher, "convert", rows * columns, [=](Index i) {
      const Index at = stride == columns ? i : i + i / columns * (stride - columns);
      const Number number = RealPerRow{0, from, from_dtype}.at<Number>(at);
      store_bits(to, to_dtype.bytes, i, bits_as(to_dtype, number));
    });
  };
  constexpr DType kDouble{Kind::kFloat, 8};
  if (to_dtype == kDouble || from_dtype == kDouble) {
    through(double{});
  } else if (to_dtype.is_float() || from_dtype.is_float()) {
    through(float{});
  } else {
    through(u64{});
  }
}

}  // namespace sa
