// What the CUDA peers share. Each of their functions returns CUDA's error code. Results and
// temporary storage are allocated outside the timed calls, which favours the peer.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>

// On stream 0 a function returns when its work is done. On another it only queues the work, so
// that a graph can hold it.
static cudaStream_t stream = nullptr;
extern "C" void use_stream(cudaStream_t given) { stream = given; }

static int finished(cudaError_t error) { return error || stream ? error : cudaDeviceSynchronize(); }

// `algorithm(storage, bytes)` only sets `bytes` if it is given no storage, as CUB's do.
template <class Algorithm>
int run(Algorithm algorithm, bool wait = true) {
  static void* storage = nullptr;
  static std::size_t storage_bytes = 0;
  std::size_t bytes = 0;
  if (const cudaError_t error = algorithm(nullptr, bytes)) return error;
  if (bytes > storage_bytes || !storage) {
    cudaFree(storage);
    if (const cudaError_t error = cudaMalloc(&storage, storage_bytes = bytes + 1)) return error;
  }
  const cudaError_t error = algorithm(storage, bytes);
  return wait ? finished(error) : error;
}
