// CUB's Top-K of one row and of many, as a peer. A shape that it does not take is an error.
#define CUB_DISABLE_TOPK_UNSUPPORTED_ARCH_ASSERT
#include <cuda_bf16.h>

#include <cub/device/device_batched_topk.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>
#include <cuda/stream>

#include "peer.cuh"

namespace {

namespace terms = cuda::execution;

template <class T>
auto rows_of(T* data, int length) {
  return cuda::make_strided_iterator(cuda::make_counting_iterator(data), length);
}

// CUB chooses its kernel by bounds that it knows when it is compiled.
template <class Key, int kLongest, int kLargestK, class Ordering>
int batched(const Key* keys, int rows, int length, int k, Key* values, int* indices,
            Ordering ordering) {
  const cuda::std::execution::env required{
      cuda::stream_ref{stream},
      terms::require(terms::determinism::not_guaranteed, terms::tie_break::unspecified, ordering)};
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceBatchedTopK::MaxPairs(
        temp, bytes, rows_of(keys, length), rows_of(values, k),
        cuda::make_constant_iterator(cuda::make_counting_iterator(0)), rows_of(indices, k),
        cuda::args::immediate{length, cuda::args::bounds<1, kLongest>()},
        cuda::args::immediate{k, cuda::args::bounds<1, kLargestK>()}, rows, required);
  });
}

template <class Key, class... Arguments>
int long_rows(const Key* keys, int rows, int length, int k, Arguments... rest) {
  constexpr int kMost = 1 << 21;
  if (length > kMost || k > 2048) return cudaErrorNotSupported;
  return length <= 16384 ? batched<Key, 16384, 2048>(keys, rows, length, k, rest...)
                         : batched<Key, kMost, 2048>(keys, rows, length, k, rest...);
}

template <class... Arguments>
int any_rows(const float* keys, int rows, int length, int k, Arguments... rest) {
  if (length <= 256) return batched<float, 256, 256>(keys, rows, length, k, rest...);
  if (length <= 1024) return batched<float, 1024, 1024>(keys, rows, length, k, rest...);
  return long_rows(keys, rows, length, k, rest...);
}

}  // namespace

extern "C" {

int top_k_float32(const float* keys, int rows, int length, int k, int ranked, float* values,
                  int* indices) {
  constexpr int kMost = 1 << 21;
  constexpr auto kUnsorted = terms::output_ordering::unsorted;
  if (ranked)
    return any_rows(keys, rows, length, k, values, indices, terms::output_ordering::sorted);
  if (k > 2048 && length <= kMost)
    return batched<float, kMost, kMost>(keys, rows, length, k, values, indices, kUnsorted);
  return any_rows(keys, rows, length, k, values, indices, kUnsorted);
}

int top_k_bfloat16(const __nv_bfloat16* keys, int rows, int length, int k, int ranked,
                   __nv_bfloat16* values, int* indices) {
  if (ranked) return cudaErrorNotSupported;
  return long_rows(keys, rows, length, k, values, indices, terms::output_ordering::unsorted);
}

int one_row_float32(const float* keys, int rows, int length, int k, int ranked, float* values,
                    int* indices) {
  if (rows > 1 || ranked) return cudaErrorNotSupported;
  const cuda::std::execution::env required{
      cuda::stream_ref{stream},
      terms::require(terms::determinism::not_guaranteed, terms::output_ordering::unsorted)};
  return run([&](void* temp, std::size_t& bytes) {
    return cub::DeviceTopK::MaxPairs(temp, bytes, keys, values, cuda::make_counting_iterator(0),
                                     indices, length, k, required);
  });
}
}
