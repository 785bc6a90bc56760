// The yardsticks: reading some bytes once, and reading some while writing others.
#include <cstdint>
#include <sycl/sycl.hpp>

namespace {

using Words = std::uint32_t __attribute__((ext_vector_type(4)));
constexpr std::size_t kInFlight = 4;

}  // namespace

// Reads `read_bytes` and writes `written_bytes`, in whole 16-byte words. `to` is never empty.
extern "C" void plain_pass(sycl::queue* queue, const Words* from, std::size_t read_bytes, Words* to,
                           std::size_t written_bytes) {
  const std::size_t reads = read_bytes / sizeof(Words), writes = written_bytes / sizeof(Words);
  const bool cpu = queue->get_device().is_cpu();
  const std::size_t size = cpu ? 1 : 256, block = cpu ? 16384 : size * kInFlight;
  const std::size_t groups = (reads + block - 1) / block + 1;
  const std::size_t write_block = (writes / groups + size) / size * size;
  queue
      ->parallel_for(sycl::nd_range<1>(groups * size, size),
                     [=](sycl::nd_item<1> item) {
                       const std::size_t group = item.get_group(0), rank = item.get_local_id(0);
                       const std::size_t end = sycl::min((group + 1) * block, reads);
                       Words sum = 0;
                       for (std::size_t i = group * block + rank; i < end; i += kInFlight * size) {
                         Words words[kInFlight];
#pragma unroll
                         for (std::size_t j = 0; j < kInFlight; ++j) {
                           words[j] = from[sycl::min(i + j * size, end - 1)];
                         }
                         sum ^= words[0] ^ words[1] ^ words[2] ^ words[3];
                       }
                       const std::size_t stop = sycl::min((group + 1) * write_block, writes);
                       for (std::size_t i = group * write_block + rank; i < stop; i += size)
                         to[i] = sum;
                       // Next to never true, but it keeps the compiler from dropping the reads.
                       if (sum.x == 0x9e3779b9 && sum.y + sum.z + sum.w == 0x7f4a7c15) to[0] = sum;
                     })
      .wait();
}
