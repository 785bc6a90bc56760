// CUB, as a peer.
#include <cstdint>
#include <cub/cub.cuh>

#include "peer.cuh"

namespace {

template <class Key>
int sort_keys(const Key* keys, Key* sorted, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(temp, bytes, keys, sorted, count, 0, 8 * sizeof(Key),
                                          stream);
  });
}

template <class Value>
int reduce_by_key(const unsigned* keys, const Value* values, int count, unsigned* run_keys,
                  Value* sums, int* runs) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceReduce::ReduceByKey(temp, bytes, keys, run_keys, values, sums, runs,
                                          cuda::std::plus<>{}, count, stream);
  });
}

template <class Value>
int scan(const Value* values, Value* sums, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(temp, bytes, values, sums, count, stream);
  });
}

int sort_pairs(const unsigned* keys, unsigned* sorted, const float* values, float* moved, int count,
               bool wait) {
  return run(
      [&](void* temp, std::size_t& bytes) {
        return cub::DeviceRadixSort::SortPairs(temp, bytes, keys, sorted, values, moved, count, 0,
                                               32, stream);
      },
      wait);
}

}  // namespace

extern "C" {

int version() { return CUB_VERSION; }

int sort_keys_uint32(const unsigned* keys, unsigned* sorted, int count) {
  return sort_keys(keys, sorted, count);
}
int sort_keys_float32(const float* keys, float* sorted, int count) {
  return sort_keys(keys, sorted, count);
}
int sort_keys_uint64(const std::uint64_t* keys, std::uint64_t* sorted, int count) {
  return sort_keys(keys, sorted, count);
}
int sort_keys_float64(const double* keys, double* sorted, int count) {
  return sort_keys(keys, sorted, count);
}
int sort_by_key(const unsigned* keys, unsigned* sorted, const float* values, float* moved,
                int count) {
  return sort_pairs(keys, sorted, values, moved, count, true);
}

int merge_keys(const unsigned* keys, unsigned* sorted, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceMergeSort::SortKeysCopy(temp, bytes, keys, sorted, count, cuda::std::less<>{},
                                              stream);
  });
}
int merge_by_key(const unsigned* keys, unsigned* sorted, const float* values, float* moved,
                 int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceMergeSort::SortPairsCopy(temp, bytes, keys, values, sorted, moved, count,
                                               cuda::std::less<>{}, stream);
  });
}

int sort_segments(const unsigned* keys, unsigned* sorted, int count, const int* offsets,
                  int segments) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceSegmentedSort::StableSortKeys(temp, bytes, keys, sorted, count, segments,
                                                    offsets, offsets + 1, stream);
  });
}

int reduce_by_key_float32(const unsigned* keys, const float* values, int count, unsigned* run_keys,
                          float* sums, int* runs) {
  return reduce_by_key(keys, values, count, run_keys, sums, runs);
}
int reduce_by_key_float64(const unsigned* keys, const double* values, int count, unsigned* run_keys,
                          double* sums, int* runs) {
  return reduce_by_key(keys, values, count, run_keys, sums, runs);
}
int reduce_by_key_int64(const unsigned* keys, const std::int64_t* values, int count,
                        unsigned* run_keys, std::int64_t* sums, int* runs) {
  return reduce_by_key(keys, values, count, run_keys, sums, runs);
}

int sum(const float* values, float* total, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(temp, bytes, values, total, count, stream);
  });
}
int argmax(const float* values, float* greatest, std::int64_t* position, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceReduce::ArgMax(temp, bytes, values, greatest, position, count, stream);
  });
}
int sum_segments(const float* values, float* sums, const int* offsets, int segments) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Sum(temp, bytes, values, sums, segments, offsets,
                                           offsets + 1, stream);
  });
}

int scan_float32(const float* values, float* sums, int count) { return scan(values, sums, count); }
int scan_int64(const std::int64_t* values, std::int64_t* sums, int count) {
  return scan(values, sums, count);
}
int scan_by_key(const unsigned* keys, const float* values, float* sums, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSumByKey(temp, bytes, keys, values, sums, count,
                                              cuda::std::equal_to<>{}, stream);
  });
}

int select_flagged(const float* values, const bool* flags, float* kept, int* found, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceSelect::Flagged(temp, bytes, values, flags, kept, found, count, stream);
  });
}

int histogram_even(const float* values, int* counts, int bins, int count) {
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(temp, bytes, values, counts, bins + 1, 0.f, 1.f,
                                               count, stream);
  });
}

int group_by(const unsigned* keys, const float* values, int count, unsigned* run_keys, float* sums,
             int* runs, unsigned* sorted, float* moved) {
  if (const int error = sort_pairs(keys, sorted, values, moved, count, false)) return error;
  return reduce_by_key(sorted, moved, count, run_keys, sums, runs);
}
}
