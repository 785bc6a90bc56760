// oneDPL, as a peer. Each function returns when its work is done.
#include <oneapi/dpl/execution>
// oneDPL wants its execution header first.
#include <cstdint>
#include <oneapi/dpl/algorithm>

// oneDPL sorts in place, so the caller restores the keys between calls, untimed.
extern "C" void sort_keys(sycl::queue* queue, std::uint32_t* keys, std::int64_t count) {
  oneapi::dpl::sort(oneapi::dpl::execution::make_device_policy(*queue), keys, keys + count);
}

extern "C" std::int64_t reduce_by_key(sycl::queue* queue, const std::uint32_t* keys,
                                      const float* values, std::int64_t count,
                                      std::uint32_t* run_keys, float* sums) {
  const auto policy = oneapi::dpl::execution::make_device_policy(*queue);
  return oneapi::dpl::reduce_by_segment(policy, keys, keys + count, values, run_keys, sums).first -
         run_keys;
}
