// One work-item reads a row once and keeps, in index order, the keys that beat a threshold. When
// its buffer fills it cuts them back to k, which raises the bar.
#include "group/batch.hpp"
#include "group/select.hpp"
#include "ops/top_k/job.hpp"
#include "ops/top_k/probe.hpp"

namespace sa {
namespace {

// The places of a batch of keys among `count`, which are in index order.
template <int kUnrolled, class Image>
SA_INLINE Batch<u32> places_among(auto others, u32 count, Batch<Image> images,
                                  Batch<u32> positions) {
  return count_before<kUnrolled>(count, [&](u32 other) {
    return convert_lanes<u32>(others[other] < images) |
           (convert_lanes<u32>(others[other] == images) & convert_lanes<u32>(other < positions));
  });
}

template <class Bits>
struct SelectAlone {
  using Image = ImageOf<Bits>;
  static constexpr int kStretch = 32;  // keys that the filter takes at a time

  TopKJob<Bits> job;
  Turns turns;
  Index capacity;
  Image* image_buffers;
  Index* position_buffers;

  struct Local {
    Histogram<u64> histogram;
    u32* winners;  // places in the buffer
  };

  struct Buffer {
    Image* images;
    Index* positions;
    Histogram<u64> histogram;
    const Solo& solo;
    Index size = 0;
  };

  // The k-th image, and how many of the first k equal it.
  struct Threshold {
    Image image;
    Index ties;
  };

  static SA_INLINE Local lay_out(LocalMemory& memory) {
    return {Histogram<u64>(memory), memory.take<u32>(kLargestCounted + 1)};
  }

  void operator()(const Solo& solo, Local local) const {
    Buffer buffer{image_buffers + solo.id() * capacity, position_buffers + solo.id() * capacity,
                  local.histogram, solo};
    const bool ranks = !job.on_pieces && job.request.arrangement == Arrangement::kByRank;
    turns.visit_mine(solo, [&](Index id) {
      typename TopKJob<Bits>::Task task;
      if (!job.find_task(id, task)) return;
      const Index k = std::min(job.request.k, task.count);
      if (k == 1 && task.count >= kBatch && task.count < kShortestSampled) {
        const u32 position = first_best(task.keys, task.count);
        return job.write(solo, task, k,
                         [&](Index) -> Winner<Bits> { return {position, task.keys[position]}; });
      }
      for (Image limit = guess(buffer, task.keys, task.count, k);; limit = kMax<Image>) {
        filter(buffer, task.keys, task.count, k, limit);
        if (buffer.size >= k) break;
      }
      if (buffer.size > std::max(k, kFewToCount)) cut_back(buffer, k);
      const bool counts = buffer.size > k || (ranks && k > 1);
      if (counts) find_by_counting(buffer, k, ranks, local.winners);
      job.write(solo, task, k, [&](Index slot) -> Winner<Bits> {
        const Index at = counts ? local.winners[slot] : slot;
        return {buffer.positions[at],
                job.order.key_of(buffer.images[at], task.keys + buffer.positions[at])};
      });
    });
  }

  // Of at least a batch of keys, with no branch that depends on them.
  SA_INLINE u32 first_best(const Bits* keys, u32 count) const {
    const KeyOrder<Image> order = job.order;
    Batch<Image> best = order(load_batch<Image>(keys)), found = 0;
    const auto look = [&](u32 first) {
      const Batch<Image> images = order(load_batch<Image>(keys + first));
      found = images < best ? Batch<Image>(first) : found;
      best = smaller(best, images);
    };
#pragma unroll 4
    for (u32 first = kBatch; first + kBatch < count; first += kBatch) look(first);
    look(count - kBatch);
    return least_of(best == least_of(best) ? found + convert_lanes<Image>(lane_numbers())
                                           : kMax<Image>);
  }

  // Each candidate counts those before it. The winners come out by rank, or else in index order.
  static SA_INLINE void find_by_counting(const Buffer& buffer, u32 k, bool ranks, u32* winners) {
    const u32 size = buffer.size;
    for (u32 first = 0, kept = 0; first < size; first += kBatch) {
      const Batch<Image> mine = load_batch<Image>(buffer.images + first);
      const auto places = places_among<2, Image>(buffer.images, size, mine, lane_numbers() + first);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const bool wins = (first + i < size) & (places[i] < k);
        winners[!wins ? k : ranks ? places[i] : kept] = first + i;
        kept += wins;
      }
    }
  }

  // The row, or one in `every` parts of it, is dealt into stripes. At least k keys come no later
  // than the k-th of their best.
  SA_INLINE Image guess_by_stripes(Buffer& buffer, const Bits* keys, Index count, Index k,
                                   Index every) const {
    const KeyOrder<Image> order = job.order;
    const Index stripes = ceil_div<Index>(k, kBatch) * 2 * kBatch;
    if (stripes > kMostStripes || count < stripes) return kMax<Image>;
    for (Index stripe = 0; stripe < stripes; stripe += 2 * kBatch) {
      Batch<Image> even = kMax<Image>, odd = kMax<Image>;
      for (Index i = stripe; i + 2 * kBatch <= count; i += stripes * every) {
        even = smaller(even, order(load_batch<Image>(keys + i)));
        odd = smaller(odd, order(load_batch<Image>(keys + i + kBatch)));
      }

      store_lanes(buffer.images + stripe, even);
      store_lanes(buffer.images + stripe + kBatch, odd);
    }
    Batch<Image> kth = 0;
    for (Index stripe = 0; stripe < stripes; stripe += kBatch) {
      const Batch<Image> mine = load_batch<Image>(buffer.images + stripe);
      const auto before = convert_lanes<Image>(
          count_before<8>(stripes, [&](u32 other) { return buffer.images[other] < mine; }));
      kth = before < static_cast<Image>(k) ? larger(kth, mine) : kth;
    }
    return greatest_of(kth);
  }

  SA_INLINE Image guess(Buffer& buffer, const Bits* keys, Index count, Index k) const {
    if (k == 0) return 0;
    if (const bool is_short = count < kShortestSampled; is_short || k <= kLargestStriped)
      return guess_by_stripes(buffer, keys, count, k, is_short ? 1 : kStripedShare / k | 1);
    const Probe<Index> sample(count, k, std::min(capacity, kSmallestBuffer));
    if (sample.rank >= sample.size) return kMax<Image>;
    static_assert(Probe<Index>::kRun == kBatch);
    for (u32 i = 0; i < sample.size; i += kBatch) {
      store_lanes(buffer.images + i, job.order(load_batch<Image>(keys + sample.position(i))));
    }
    buffer.size = sample.size;
    return find_threshold(buffer, sample.rank).image;
  }

  // Keeps the keys whose image is at most `limit`, or at least the first k of them in rank.
  SA_INLINE void filter(Buffer& buffer, const Bits* keys, Index count, Index k, Image limit) const {
    const KeyOrder<Image> order = job.order;
    Sieve<Bits> sieve = order.template up_to<Bits>(limit);
    Index size = 0;
    bool ties_pass = true;
    for (Index first = 0; first < count && sieve.is_open; first += kStretch) {
      u32 passed = 0;
      if (first + kStretch <= count) {
        Batch<u32> lanes = 0;
#pragma unroll
        for (int i = 0; i < kStretch; i += kBatch)
          lanes |= lane_bits(sieve.passes(load_batch<Image>(keys + first + i)), i);
        passed = any_bits(lanes);
      } else {
        for (int i = 0; i < count - first; ++i)
          passed |= u32{sieve.passes(Image{keys[first + i]})} << i;
      }
      if (!passed) continue;
      for (; passed; passed &= passed - 1) {
        const Index position = first + sycl::ctz(passed);
        buffer.images[size] = order(keys[position]);
        buffer.positions[size++] = position;
      }
      // Once k keys are held, a later one loses a tie.
      if (size + kStretch > capacity) {
        buffer.size = size;
        sieve = order.template below<Bits>(cut_back(buffer, k));
        size = k;
        ties_pass = false;
      } else if (ties_pass && size >= k) {
        sieve = order.template below<Bits>(limit);
        ties_pass = false;
      }
    }
    buffer.size = size;
  }

  static SA_INLINE Image cut_back(Buffer& buffer, Index k) {
    auto [kth, ties] = find_threshold(buffer, k);
    Index kept = 0;
    for (Index i = 0; i < buffer.size; ++i) {
      const Image image = buffer.images[i];
      buffer.images[kept] = image;
      buffer.positions[kept] = buffer.positions[i];
      kept += (image < kth) | ((image == kth) & (ties > 0));
      ties -= image == kth;
    }
    buffer.size = k;
    return kth;
  }

  // Narrows the range that holds the k-th image: by histograms over it while that is cheaper than
  // counting against its middle, which SIMD does well.
  static SA_INLINE Threshold find_threshold(const Buffer& buffer, Index k) {
    const Image* images = buffer.images;
    const Index size = buffer.size;
    Bracket<Image> bracket;
    for (Index i = 0; i < size; ++i) bracket = bracket + Bracket<Image>{images[i], images[i]};
    auto& [low, high] = bracket;
    Index below = 0;  // images under `low`
    // Often the k-th is the last image of all, as in a row that is mostly masked.
    if (low < high) {
      below = count_up_to(images, size, high - 1);
      if (below < k) return {high, k - below};
      below = 0;
    }
    while (low < high && size > kFewForHistogram) {
      const int shift = bracket.shift_for(kDigitBits);
      buffer.histogram.clear(buffer.solo);
      for (Index i = 0; i < size; ++i) {
        if (bracket.holds(images[i]))
          buffer.histogram.add(buffer.solo, bracket.bin_of(images[i], shift));
      }
      Reached bin;
      bin_of_rank(buffer.solo, bin, buffer.histogram.table(), kDigits, k - below);
      bracket.narrow_to(bin.index, shift);
      below = k - bin.rest;
    }
    while (low < high) {
      const Image middle = low + (high - low) / 2;
      const Index upto = count_up_to(images, size, middle);
      if (upto == k) return {middle, k};
      if (upto > k) {
        high = middle;
      } else {
        low = middle + 1;
        below = upto;
      }
    }
    return {low, k - below};
  }

  static SA_INLINE Index count_up_to(const Image* images, Index size, Image limit) {
    Batch<Image> lanes = 0;
    Index i = 0;
    for (; i + kBatch <= size; i += kBatch) {
      lanes -= __builtin_convertvector(load_batch<Image>(images + i) <= limit, Batch<Image>);
    }
    Index count = sum_of(lanes);
    for (; i < size; ++i) count += images[i] <= limit;
    return count;
  }
};

// Rows that fit one batch are ranked in its lanes.
template <class Bits>
struct SelectInLanes {
  using Image = ImageOf<Bits>;

  TopKJob<Bits> job;
  Index elements;
  Index block;  // of rows

  void operator()(const Solo& solo) const {
    const Rows& rows = job.request.rows;
    const Range mine = block_of(solo.id(), block, rows.count);
    for (Index id = mine.begin; id < mine.end; ++id) {
      const Range range = rows.range(id);
      const Bits* keys = job.keys() + range.begin;
      const u32 count = range.size(), winners = std::min<Index>(job.request.k, count);
      const Batch<Image> images = job.order(
          range.begin + kBatch <= elements
              ? load_batch<Image>(keys)
              : make_lanes<kBatch>([&](u32 i) -> Image { return i < count ? keys[i] : 0; }));
      const auto places = places_among<1, Image>(images, count, images, lane_numbers());
      const RowWriter row = job.writer(id);
      const Index first_column = range.begin - rows.origin(id);
      const bool is_held = row.holds(first_column + count);
      u32 rest = any_bits(lane_bits((places < winners) & (lane_numbers() < count), 0));
      for (u32 nth = 0; nth < winners; ++nth, rest &= rest - 1) {
        const u32 i = sycl::ctz(rest);
        row.write(job.request.arrangement == Arrangement::kByRank ? places[i] : nth, keys[i],
                  first_column + i, is_held);
      }
      job.pad(solo, id, winners);
    }
  }
};

}  // namespace

void select_on_cpu(Launcher& launcher, const TopKRequest& request, u32* overflowed) {
  with_width(request.order.dtype.bytes, [&]<class Bits>(Bits) {
    using Kernel = SelectAlone<Bits>;
    const Rows& rows = request.rows;
    const auto tuning = launcher.tuning<CpuTopKTuning>();
    TopKJob<Bits> job(request, overflowed);
    if (rows.longest <= kBatch) {
      const Index block = worker_block(launcher, rows.count);
      return launch<Solo>(launcher, "top_k.rows_in_lanes", {ceil_div(rows.count, block), 1},
                          SelectInLanes<Bits>{job, rows.elements(), block});
    }
    job.cut_long_rows(launcher,
                      launcher.tuning<PieceTuning>().spacing_for(rows, launcher.compute_units()));

    const auto select = [&](const char* name, const TopKJob<Bits>& stage, Index tasks,
                            Index longest) {
      const Index k = std::min(request.k, longest);
      // Room for a stretch beyond what is kept, so that the filter need not check each key.
      const Index capacity =
          std::min(std::max(k + k / 2, kSmallestBuffer), longest) + 2 * Kernel::kStretch;
      const Turns turns(tasks, rows.elements(), tuning.keys_per_turn);
      // Many cores must not multiply the scratch beyond the size of the results.
      const Index budget = kBufferBytes + rows.count * request.k * request.indices.bytes();
      const Index affordable =
          budget / (capacity * Index{sizeof(typename Kernel::Image) + sizeof(Index)});
      const Index items = std::min({turns.count(), tuning.items_per_unit * launcher.compute_units(),
                                    std::max<Index>(affordable, 1)});
      launch<Solo>(
          launcher, name, {items, 1},
          Kernel{stage, turns, capacity, launcher.scratch<typename Kernel::Image>(items * capacity),
                 launcher.scratch<Index>(items * capacity)});
    };
    if (job.spacing)
      select("top_k.pieces_alone", job.for_pieces(), job.marks(), job.longest_piece());
    select("top_k.rows_alone", job, rows.count, job.longest_row_task());
  });
}

}  // namespace sa
