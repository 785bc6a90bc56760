// What the plugin needs of CUDA's or HIP's driver, which is loaded when devices are first listed.
// Most functions of the two differ only in name.
#pragma once

#include <ur_api.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace plugin {

using Status = int;
inline constexpr Status kSuccess = 0, kOutOfMemory = 2, kNotReady = 600;

using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;
using Function = struct OpaqueFunction*;

// Each line is a member, its parameters, and its names in CUDA and in HIP.
// clang-format off
#define SA_DRIVER_FUNCTIONS(X)                                                                     \
  X(start, (unsigned), cuInit, hipInit)                                                            \
  X(version, (int*), cuDriverGetVersion, hipDriverGetVersion)                                      \
  X(count_cards, (int*), cuDeviceGetCount, hipGetDeviceCount)                                      \
  X(find_card, (int*, int), cuDeviceGet, hipDeviceGet)                                             \
  X(card_name, (char*, int, int), cuDeviceGetName, hipDeviceGetName)                               \
  X(card_memory, (std::size_t*, int), cuDeviceTotalMem_v2, hipDeviceTotalMem)                      \
  X(card_attribute, (int*, int, int), cuDeviceGetAttribute, hipDeviceGetAttribute)                 \
  X(swap_capture_mode, (int*), cuThreadExchangeStreamCaptureMode,                                  \
    hipThreadExchangeStreamCaptureMode)                                                            \
  X(create_stream, (Stream*, unsigned), cuStreamCreate, hipStreamCreateWithFlags)                  \
  X(destroy_stream, (Stream), cuStreamDestroy_v2, hipStreamDestroy)                                \
  X(query_stream, (Stream), cuStreamQuery, hipStreamQuery)                                         \
  X(wait_for_stream, (Stream), cuStreamSynchronize, hipStreamSynchronize)                          \
  X(order_after, (Stream, Event, unsigned), cuStreamWaitEvent, hipStreamWaitEvent)                 \
  X(create_event, (Event*, unsigned), cuEventCreate, hipEventCreateWithFlags)                      \
  X(record_event, (Event, Stream), cuEventRecord, hipEventRecord)                                  \
  X(query_event, (Event), cuEventQuery, hipEventQuery)                                             \
  X(wait_for_event, (Event), cuEventSynchronize, hipEventSynchronize)                              \
  X(allocate, (void**, std::size_t), cuMemAlloc_v2, hipMalloc)                                     \
  X(allocate_shared, (void**, std::size_t, unsigned), cuMemAllocManaged, hipMallocManaged)         \
  X(allocate_host, (void**, std::size_t, unsigned), cuMemHostAlloc, hipHostMalloc)                 \
  X(free, (void*), cuMemFree_v2, hipFree)                                                          \
  X(free_host, (void*), cuMemFreeHost, hipHostFree)                                                \
  X(fill_8, (void*, std::uint8_t, std::size_t, Stream), cuMemsetD8Async, hipMemsetD8Async)         \
  X(fill_16, (void*, std::uint16_t, std::size_t, Stream), cuMemsetD16Async, hipMemsetD16Async)     \
  X(fill_32, (void*, std::uint32_t, std::size_t, Stream), cuMemsetD32Async, hipMemsetD32Async)     \
  X(load_module, (Module*, const void*), cuModuleLoadData, hipModuleLoadData)                      \
  X(unload_module, (Module), cuModuleUnload, hipModuleUnload)                                      \
  X(find_function, (Function*, Module, const char*), cuModuleGetFunction, hipModuleGetFunction)    \
  X(function_attribute, (int*, int, Function), cuFuncGetAttribute, hipFuncGetAttribute)            \
  X(launch, (Function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,       \
             Stream, void**, void**), cuLaunchKernel, hipModuleLaunchKernel)
// clang-format on

// The runtime is told `result`, and may then ask for the message.
struct Failure {
  ur_result_t result;
  std::string message = {};
  Status status = kSuccess;
};

void* find_symbol(const char* name);  // null if the driver lacks it
[[noreturn]] void fail(const char* function, Status status);

template <class Signature>
class Entry;

// A function of the driver. Calling it throws Failure for an error.
template <class... Parameters>
class Entry<Status(Parameters...)> {
 public:
  explicit Entry(const char* name)
      : name_(name), address_(reinterpret_cast<Status (*)(Parameters...)>(find_symbol(name))) {
    if (!address_) throw Failure{UR_RESULT_ERROR_UNINITIALIZED, name};
  }

  void operator()(Parameters... arguments) const {
    if (const Status status = address_(arguments...)) fail(name_, status);
  }

  Status attempt(Parameters... arguments) const { return address_(arguments...); }

 private:
  const char* name_;
  Status (*address_)(Parameters...);
};

struct Driver {
#ifdef SA_HIP
#define SA_MEMBER(member, parameters, cuda, hip) const Entry<Status parameters> member{#hip};
#else
#define SA_MEMBER(member, parameters, cuda, hip) const Entry<Status parameters> member{#cuda};
#endif
  SA_DRIVER_FUNCTIONS(SA_MEMBER)
#undef SA_MEMBER
};

// Throws Failure if there is no driver that has all of its functions.
const Driver& driver();

// At exit and in a forked child. Nothing is pending then, and nothing need be given back.
bool is_driver_gone();

struct Card {
  int number;  // as the vendor's runtime counts them
  int handle;
  std::atomic<bool> is_used = false;
  std::atomic<void*> context = nullptr;  // CUDA's, once the card has been used

  std::mutex mutex;
  std::vector<Event> idle_events;

  int attribute(int which) const;
};

// Starts the driver. Without one there are none.
const std::vector<Card*>& cards();

// While one lives, its card is the thread's current one.
class Current {
 public:
  explicit Current(Card& card);
  Current(const Current&) = delete;
  ~Current();

 private:
  std::intptr_t before_;
  bool has_changed_;
};

// The same, for calls that the driver would otherwise refuse while any stream is being captured,
// and that would end the capture.
class Aside : Current {
 public:
  explicit Aside(Card& card) : Current(card) { driver().swap_capture_mode(&mode_); }
  ~Aside() { driver().swap_capture_mode.attempt(&mode_); }

 private:
  int mode_ = 2;  // relaxed
};

// Whether the work that `status` was asked about is done.
bool is_done(const char* function, Status status);

struct Grid {
  unsigned groups[3] = {1, 1, 1};
  unsigned size[3] = {1, 1, 1};
  unsigned local_bytes;
  Stream stream;
};

// cuda.cpp or hip.cpp.
namespace vendor {

struct Facts {
  ur_backend_t backend;
  const char* api;
  const char* company;
  std::uint32_t pci_id;
  const char* target;  // of the images that it runs
  // The numbers of a card's attributes.
  int compute_units, group_size, local_bytes, sub_group_width, kilohertz, cache_bytes, has_shared;
};
extern const Facts kFacts;

void* open_library();
std::string error_name(Status status);
// So that the driver's other users do not take our error for theirs.
void forget_error();
std::string version_text(int version);
// As in "9.0" or "gfx90a:sramecc+:xnack-".
std::string architecture(const Card& card);

// What makes a card current: its context in CUDA, and its number in HIP.
std::intptr_t token_of(Card& card);
std::intptr_t current_token();
Status make_current(std::intptr_t token);

void copy(void* to, const void* from, std::size_t bytes, Stream stream);
void allow_local_bytes(Function function, int bytes);

// Whether the module's kernels wait by themselves for the kernel before them on a stream.
bool may_start_early(Module module);
// For those. It hides about a microsecond of each launch.
void launch_early(Function function, const Grid& grid, void** arguments);

}  // namespace vendor
}  // namespace plugin
