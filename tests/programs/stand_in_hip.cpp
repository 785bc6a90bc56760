// Takes the place of AMD's libamdhip64, and is compiled against HIP's own header. It aborts on a
// call that HIP's reference does not allow. It runs no kernel, but prints what was launched where.
//   STAND_IN_CARDS    their architectures, as in gfx942,gfx90a
//   STAND_IN_FAILING  a function that then fails
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

struct ihipStream_t {
  int card;
};
struct ihipEvent_t {
  int card;
  int queries = -1;  // since it was recorded. The first finds it pending.
};
struct ihipModule_t {
  int card;
  std::string_view image;
};
struct ihipModuleSymbol_t {
  hipModule_t module;
};

namespace {

constexpr int kGroupSize = 1024, kLocalBytes = 64 << 10;
constexpr std::size_t kMemory = 1 << 30;

struct Block {
  std::size_t bytes;
  int card;
  bool is_host;
};

struct State {
  std::recursive_mutex mutex;
  std::vector<std::string> cards;
  std::set<const void*> alive;
  std::map<const char*, Block> blocks;
  std::set<int> used;
  bool is_capturing = false, has_exited = false;
};

State& state = *new State;
thread_local int current = 0;
thread_local hipError_t last_error = hipSuccess;
thread_local hipStreamCaptureMode capture_mode = hipStreamCaptureModeGlobal;

void require(bool holds, const char* function, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "stand-in: %s breaks the rule %s\n", function, rule);
  std::abort();
}

#define REQUIRE(rule) require(rule, __func__, #rule)
// Each function begins with one of these.
#define QUERY()                                                                            \
  const std::lock_guard lock(state.mutex);                                                 \
  REQUIRE(!state.cards.empty() && !state.has_exited);                                      \
  if (const char* name = std::getenv("STAND_IN_FAILING"); name && !strcmp(name, __func__)) \
  return last_error = hipErrorIllegalAddress
#define USE() \
  QUERY();    \
  state.used.insert(current)
#define UNSAFE_IN_A_CAPTURE() \
  USE();                      \
  REQUIRE(!state.is_capturing || capture_mode == hipStreamCaptureModeRelaxed)

bool is_card(int card) { return card >= 0 && card < std::ssize(state.cards); }
bool is_here(const auto* handle) { return state.alive.contains(handle) && handle->card == current; }
bool is_usable(hipStream_t stream) {
  return !stream || stream == hipStreamPerThread || is_here(stream);
}

template <class Object>
hipError_t make(Object** handle, Object object) {
  state.alive.insert(*handle = new Object(object));
  return hipSuccess;
}

// Any other address is the host's.
bool fits(const void* data, std::size_t bytes) {
  const char* first = static_cast<const char*>(data);
  auto found = state.blocks.upper_bound(first);
  if (found == state.blocks.begin()) return true;
  const char* end = (--found)->first + found->second.bytes;
  return first >= end || first + bytes <= end;
}

hipError_t allocate(void** data, std::size_t bytes, bool is_host) {
  if (bytes > kMemory / 2) return last_error = hipErrorOutOfMemory;
  *data = std::memset(std::aligned_alloc(256, bytes + 256), 0, bytes);
  state.blocks[static_cast<char*>(*data)] = {bytes, current, is_host};
  return hipSuccess;
}

hipError_t give_back(void* data, bool is_host) {
  const auto found = state.blocks.find(static_cast<char*>(data));
  REQUIRE(found != state.blocks.end() && found->second.is_host == is_host);
  state.blocks.erase(found);
  std::free(data);
  return hipSuccess;
}

template <class Word>
hipError_t fill(void* data, Word word, std::size_t count, hipStream_t stream) {
  REQUIRE(is_usable(stream) && fits(data, count * sizeof word));
  std::fill_n(static_cast<Word*>(data), count, word);
  return hipSuccess;
}

}  // namespace

extern "C" {

void stand_in_capture(bool is_capturing) { state.is_capturing = is_capturing; }
bool stand_in_has_started() { return !state.cards.empty(); }
bool stand_in_has_used(int card) { return state.used.contains(card); }
}

hipError_t hipInit(unsigned flags) {
  REQUIRE(flags == 0);
  if (!state.cards.empty()) return hipSuccess;
  std::istringstream names(std::getenv("STAND_IN_CARDS"));
  for (std::string name; std::getline(names, name, ',');) state.cards.push_back(name);
  std::atexit([] { state.has_exited = true; });
  return state.cards.empty() ? last_error = hipErrorNoDevice : hipSuccess;
}

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorIllegalAddress   ? "hipErrorIllegalAddress"
         : error == hipErrorNoBinaryForGpu ? "hipErrorNoBinaryForGpu"
                                           : "another error";
}

hipError_t hipGetLastError() { return std::exchange(last_error, hipSuccess); }

hipError_t hipDriverGetVersion(int* version) { return *version = HIP_VERSION, hipSuccess; }

hipError_t hipGetDeviceCount(int* count) {
  QUERY();
  return *count = state.cards.size(), hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t* device, int card) {
  QUERY();
  REQUIRE(is_card(card));
  return *device = card, hipSuccess;
}

hipError_t hipDeviceGetName(char* name, int room, hipDevice_t card) {
  QUERY();
  REQUIRE(is_card(card));
  return std::snprintf(name, room, "Stand-in %d", card), hipSuccess;
}

hipError_t hipDeviceTotalMem(std::size_t* bytes, hipDevice_t card) {
  QUERY();
  REQUIRE(is_card(card));
  return *bytes = kMemory, hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t which, int card) {
  static const std::map<int, int> known{{hipDeviceAttributeMultiprocessorCount, 104},
                                        {hipDeviceAttributeMaxThreadsPerBlock, kGroupSize},
                                        {hipDeviceAttributeMaxSharedMemoryPerBlock, kLocalBytes},
                                        {hipDeviceAttributeWarpSize, 64},
                                        {hipDeviceAttributeClockRate, 1'700'000},
                                        {hipDeviceAttributeL2CacheSize, 8 << 20},
                                        {hipDeviceAttributeManagedMemory, 1}};
  QUERY();
  REQUIRE(is_card(card) && known.contains(which));
  return *value = known.at(which), hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int card) {
  QUERY();
  REQUIRE(is_card(card));
  *properties = {};
  std::strcpy(properties->gcnArchName, (state.cards[card] + ":sramecc+:xnack-").c_str());
  return hipSuccess;
}

hipError_t hipGetDevice(int* card) {
  QUERY();
  return *card = current, hipSuccess;
}

hipError_t hipSetDevice(int card) {
  QUERY();
  REQUIRE(is_card(card));
  return current = card, hipSuccess;
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return std::swap(*mode, capture_mode), hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  USE();
  REQUIRE(flags == hipStreamNonBlocking);
  return make(stream, {current});
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  USE();
  REQUIRE(is_here(stream));
  return state.alive.erase(stream), hipSuccess;
}

hipError_t hipStreamQuery(hipStream_t stream) {
  UNSAFE_IN_A_CAPTURE();
  REQUIRE(is_usable(stream));
  return hipSuccess;
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  UNSAFE_IN_A_CAPTURE();
  REQUIRE(is_usable(stream));
  return hipSuccess;
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  USE();
  REQUIRE(is_usable(stream) && state.alive.contains(event) && event->queries >= 0 && flags == 0);
  return std::puts("waited"), hipSuccess;
}

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  USE();
  REQUIRE(flags == hipEventDisableTiming);
  return make(event, {current});
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  USE();
  REQUIRE(is_here(event) && is_usable(stream));
  return event->queries = 0, hipSuccess;
}

hipError_t hipEventQuery(hipEvent_t event) {
  UNSAFE_IN_A_CAPTURE();
  REQUIRE(state.alive.contains(event) && event->queries >= 0);
  return event->queries++ ? hipSuccess : last_error = hipErrorNotReady;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  UNSAFE_IN_A_CAPTURE();
  REQUIRE(state.alive.contains(event) && event->queries++ >= 0);
  return hipSuccess;
}

hipError_t hipMalloc(void** data, std::size_t bytes) {
  UNSAFE_IN_A_CAPTURE();
  return allocate(data, bytes, false);
}

hipError_t hipMallocManaged(void** data, std::size_t bytes, unsigned flags) {
  UNSAFE_IN_A_CAPTURE();
  REQUIRE(flags == hipMemAttachGlobal && bytes > 0);
  return allocate(data, bytes, false);
}

hipError_t hipHostMalloc(void** data, std::size_t bytes, unsigned flags) {
  UNSAFE_IN_A_CAPTURE();
  REQUIRE(flags == hipHostMallocPortable);
  return allocate(data, bytes, true);
}

hipError_t hipFree(void* data) {
  UNSAFE_IN_A_CAPTURE();
  return give_back(data, false);
}

hipError_t hipHostFree(void* data) {
  UNSAFE_IN_A_CAPTURE();
  return give_back(data, true);
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  USE();
  REQUIRE(kind == hipMemcpyDefault && is_usable(stream) && fits(to, bytes) && fits(from, bytes));
  return std::memcpy(to, from, bytes), hipSuccess;
}

hipError_t hipMemsetD8Async(void* data, unsigned char byte, std::size_t count, hipStream_t stream) {
  USE();
  return fill(data, byte, count, stream);
}

hipError_t hipMemsetD16Async(void* data, unsigned short half, std::size_t count,
                             hipStream_t stream) {
  USE();
  return fill(data, half, count, stream);
}

hipError_t hipMemsetD32Async(void* data, int word, std::size_t count, hipStream_t stream) {
  USE();
  return fill(data, word, count, stream);
}

// It takes an offload bundle: a count, and for each part its offset, its size and its target.
hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  UNSAFE_IN_A_CAPTURE();
  const char* bundle = static_cast<const char*>(image);
  REQUIRE(std::string_view(bundle, 24) == "__CLANG_OFFLOAD_BUNDLE__");
  std::uint64_t count, part[3];
  std::memcpy(&count, bundle + 24, sizeof count);
  for (const char* at = bundle + 32; count--; at += sizeof part + part[2]) {
    std::memcpy(part, at, sizeof part);
    if (std::string_view(at + sizeof part, part[2]).ends_with("--" + state.cards[current]))
      return make(module, {current, {bundle + part[0], part[1]}});
  }
  return last_error = hipErrorNoBinaryForGpu;
}

hipError_t hipModuleUnload(hipModule_t module) {
  USE();
  REQUIRE(is_here(module));
  return state.alive.erase(module), hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  USE();
  REQUIRE(is_here(module) && module->image.find(name + std::string(".kd")) != std::string::npos);
  return make(function, {module});
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t function) {
  QUERY();
  REQUIRE(state.alive.contains(function) && which == HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  return *value = kGroupSize, hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned groups_x, unsigned groups_y,
                                 unsigned groups_z, unsigned size_x, unsigned size_y,
                                 unsigned size_z, unsigned local_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
  USE();
  REQUIRE(state.alive.contains(function) && is_here(function->module) && is_usable(stream));
  REQUIRE(groups_x && groups_y && groups_z && std::uint64_t{groups_x} * size_x >> 32 == 0);
  REQUIRE(size_x && size_y && size_z && size_x * size_y * size_z <= kGroupSize);
  REQUIRE(local_bytes <= kLocalBytes && parameters && !extra);
  const char* kind = !stream ? "zero" : stream == hipStreamPerThread ? "per-thread" : "made";
  return std::printf("launched on card %d, stream %s\n", current, kind), hipSuccess;
}
