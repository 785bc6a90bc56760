// FlashInfer's Top-K and sampling, as peers. Its samplers take float32 probabilities.
#include <cuda_bf16.h>

#include <flashinfer/air_top_p.cuh>
#include <flashinfer/sampling.cuh>
#include <flashinfer/topk.cuh>

#include "peer.cuh"

namespace {

namespace fi = flashinfer::sampling;
using Bfloat = __nv_bfloat16;

template <class Key>
cudaError_t select(Key* keys, int rows, int length, int k, bool ranked, Key* values, int* indices) {
  constexpr std::size_t kStateBytes = 1 << 20;
  static fi::RadixRowState* states = nullptr;
  if (!states) {
    FLASHINFER_CUDA_CALL(cudaMalloc(&states, kStateBytes));
    FLASHINFER_CUDA_CALL(cudaMemset(states, 0, kStateBytes));
  }
  // It shares a row among work-groups that wait for each other, so all must run at once.
  if ((ranked && k > 2048) || length > 1 << 22) return cudaErrorNotSupported;
  return fi::TopKDispatch<Key, int>(keys, indices, values, rows, k, length, states, ranked, false,
                                    fi::TopKTieBreak::None, stream);
}

__global__ void widen(const Bfloat* from, float* to, int count) {
  const int first = (blockIdx.x * blockDim.x + threadIdx.x) * 4;
  if (first + 4 <= count) {
    const uint2 bits = *reinterpret_cast<const uint2*>(from + first);
    *reinterpret_cast<uint4*>(to + first) = {bits.x << 16, bits.x & ~0xffffu, bits.y << 16,
                                             bits.y & ~0xffffu};
  } else {
    for (int i = first; i < count; ++i) to[i] = from[i];
  }
}

__global__ void to_tokens(int* drawn, const int* winners, int rows, int k) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) drawn[row] = winners[row * k + drawn[row]];
}

enum Route { kFromProbabilities, kFromLogits, kTopKFirst };

}  // namespace

extern "C" {

int top_k_float32(float* keys, int rows, int length, int k, int ranked, float* values,
                  int* indices) {
  return finished(select(keys, rows, length, k, ranked, values, indices));
}

int top_k_bfloat16(Bfloat* keys, int rows, int length, int k, int ranked, Bfloat* values,
                   int* indices) {
  return finished(select(keys, rows, length, k, ranked, values, indices));
}

// The three arrays may be null. `top_k` is then 0 for none, and `top_p` is in thousandths.
int sample(int route, void* logits, int is_bfloat, int rows, int length, int top_k, int top_p,
           float* temperatures, int* top_ks, float* top_ps, int* tokens) {
  const float p = top_p / 1000.0f;
  return run([&](void* temp, std::size_t& bytes) -> cudaError_t {
    const std::size_t size = (std::size_t(rows) * length + 63) / 64 * 64;
    bytes = 4 * size * sizeof(float);
    if (!temp) return cudaSuccess;
    float* wide = static_cast<float*>(temp);
    float* chances = wide + size;
    int* winners = reinterpret_cast<int*>(wide + 2 * size);
    bool* valid = reinterpret_cast<bool*>(wide + 3 * size);
    void* input = logits;
    int width = length;
    if (route == kTopKFirst) {
      input = is_bfloat ? chances : wide;
      width = top_k;
      FLASHINFER_CUDA_CALL(is_bfloat ? select(static_cast<Bfloat*>(logits), rows, length, top_k,
                                              false, static_cast<Bfloat*>(input), winners)
                                     : select(static_cast<float*>(logits), rows, length, top_k,
                                              false, wide, winners));
    }
    if (is_bfloat)
      widen<<<rows * width / 1024 + 1, 256>>>(static_cast<Bfloat*>(input), wide, rows * width);
    float* floats = is_bfloat ? wide : static_cast<float*>(input);
    if (route == kFromLogits)
      return fi::SamplingFromLogits<float, int>(floats, tokens, nullptr, rows, width, true, nullptr,
                                                1, nullptr, 0);

    FLASHINFER_CUDA_CALL(
        fi::OnlineSoftmax<float>(floats, chances, rows, width, temperatures, 1, nullptr, 0, false));
    if (route == kFromProbabilities && (top_k || top_ks)) {
      return fi::TopKTopPSamplingFromProb<float, int>(chances, top_ks, top_ps, tokens, valid,
                                                      nullptr, rows, top_k, p, width, true, nullptr,
                                                      1, nullptr, 0);
    }
    FLASHINFER_CUDA_CALL(
        (p < 1 ? fi::TopPSamplingFromProb<float, int>(chances, tokens, valid, nullptr, top_ps, rows,
                                                      p, width, true, nullptr, 1, nullptr, 0)
               : fi::SamplingFromProb<float, int>(chances, tokens, valid, nullptr, rows, width,
                                                  true, nullptr, 1, nullptr, 0)));
    if (route == kTopKFirst) to_tokens<<<rows / 256 + 1, 256>>>(tokens, winners, rows, top_k);
    return cudaSuccess;
  });
}

// These two never wait.
int queue_top_p(float* logits, int rows, int length, int top_p, float* chances, bool* valid,
                int* tokens) {
  FLASHINFER_CUDA_CALL(fi::OnlineSoftmax<float>(logits, chances, rows, length, nullptr, 1, nullptr,
                                                0, false, stream));
  return fi::TopPSamplingFromProb<float, int>(chances, tokens, valid, nullptr, nullptr, rows,
                                              top_p / 1000.0f, length, true, nullptr, 1, nullptr, 0,
                                              stream);
}

// `chances` has room for two copies of the logits. `states` starts as zeros.
int queue_verify(float* logits, int* draft, float* drafted, int rows, int k, int length, int top_k,
                 int top_p, float* chances, fi::RadixRowState* states, void* workspace, int* counts,
                 int* tokens) {
  const int all = rows * (k + 1);
  float* other = chances + std::size_t(all) * length;
  FLASHINFER_CUDA_CALL(fi::OnlineSoftmax<float>(logits, chances, all, length, nullptr, 1, nullptr,
                                                0, false, stream));
  if (top_k) {
    FLASHINFER_CUDA_CALL((fi::RadixTopKRenormProbMultiCTA<float, int>(
        chances, other, nullptr, all, top_k, length, states, false, stream)));
    std::swap(chances, other);
  }
  if (top_p < 1000) {
    FLASHINFER_CUDA_CALL((fi::air_top_p::AirTopPRenormProb<false, float>(
        chances, other, nullptr, all, top_p / 1000.0f, length, workspace, stream)));
    std::swap(chances, other);
  }
  return fi::ChainSpeculativeSampling<float, int>(drafted, draft, chances, tokens, counts,
                                                  counts + rows, rows, k, length, true, nullptr, 1,
                                                  nullptr, 0, stream);
}
}
