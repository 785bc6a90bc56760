// Preloaded, it takes the place of the Unified Runtime under the real SYCL runtime, and shows one
// GPU. It runs no kernel, but it refuses code for another architecture as a driver does, and prints
// what was launched.
//   STAND_IN   hip, cuda or level_zero
//   STAND_IN_VERSION   the device's, as in gfx942:sramecc+:xnack- or 8.6
//   STAND_IN_REFUSES   if set, NVIDIA's driver loads no code
#include <ur_api.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

namespace {

const std::string kBackend = std::getenv("STAND_IN");
const std::string kVersion = std::getenv("STAND_IN_VERSION");
constexpr std::uint64_t kLargestBlock = 1 << 20;
constexpr ur_result_t kDone = UR_RESULT_SUCCESS;

// A program, and each of its kernels, is the name of its architecture.
std::string architecture_of(std::string_view image) {
  if (const auto at = image.substr(0, 256).find("--gfx"); at != image.npos) {
    const std::string_view name = image.substr(at + 2, 7);
    return std::string(name.substr(0, name.find_first_not_of("gfx0123456789abcde")));
  }
  return image.starts_with("\x50\xed\x55\xba") ? "sm_" + std::to_string(image[44]) : "SPIR-V";
}

bool runs(const std::string& architecture) {
  if (kBackend == "hip") return kVersion.substr(0, kVersion.find(':')) == architecture;
  return !std::getenv("STAND_IN_REFUSES");
}

template <class Handle>
ur_result_t make(Handle* handle, std::string what = "") {
  if (handle) *handle = reinterpret_cast<Handle>(new std::string(what));
  return kDone;
}

const std::string& text_of(void* handle) { return *static_cast<std::string*>(handle); }

template <class Handle>
ur_result_t the_one(Handle* handle, std::uint32_t* count) {
  static std::string one;
  if (handle) *handle = reinterpret_cast<Handle>(&one);
  if (count) *count = 1;
  return kDone;
}

struct Answer {
  std::size_t room;
  void* value;
  std::size_t* size;

  ur_result_t bytes(const void* data, std::size_t count) const {
    if (size) *size = count;
    if (value) std::memcpy(std::memset(value, 0, room), data, std::min(count, room));
    return kDone;
  }
  ur_result_t operator()(const std::string& text) const {
    return bytes(text.c_str(), text.size() + 1);
  }
  ur_result_t operator()(std::uint64_t number) const { return bytes(&number, sizeof number); }
};

std::uint64_t backend() {
  return kBackend == "hip"    ? UR_BACKEND_HIP
         : kBackend == "cuda" ? UR_BACKEND_CUDA
                              : UR_BACKEND_LEVEL_ZERO;
}

std::uint64_t width() { return kBackend == "hip" ? 64 : kBackend == "cuda" ? 32 : 8; }

template <class Handle>
std::uint64_t address_of_the_one() {
  Handle handle;
  the_one(&handle, nullptr);
  return reinterpret_cast<std::uint64_t>(handle);
}

ur_result_t allocate(std::size_t bytes, void** memory) {
  const bool refused = kBackend == "level_zero" && bytes > kLargestBlock;
  *memory = refused ? nullptr : std::calloc(bytes, 1);
  return refused ? UR_RESULT_ERROR_INVALID_USM_SIZE : kDone;
}

}  // namespace

#define ANSWER std::size_t room, void *value, std::size_t *size
#define AFTER_OTHERS std::uint32_t, const ur_event_handle_t*, ur_event_handle_t* event
// Whatever its arguments are, it succeeds.
#define IGNORED(name)                         \
  extern "C" int ignored_##name() asm(#name); \
  int ignored_##name() { return 0; }

IGNORED(urLoaderConfigCreate);
IGNORED(urLoaderConfigEnableLayer);
IGNORED(urLoaderConfigRelease);
IGNORED(urLoaderConfigSetCodeLocationCallback);
IGNORED(urLoaderInit);
IGNORED(urLoaderTearDown);
IGNORED(urAdapterRelease);
IGNORED(urAdapterSetLoggerCallback);
IGNORED(urDeviceRetain);
IGNORED(urDeviceRelease);
IGNORED(urContextRetain);
IGNORED(urContextRelease);
IGNORED(urQueueRelease);
IGNORED(urQueueFinish);
IGNORED(urQueueFlush);
IGNORED(urProgramRetain);
IGNORED(urProgramRelease);
IGNORED(urKernelRetain);
IGNORED(urKernelRelease);
IGNORED(urKernelSetExecInfo);
IGNORED(urKernelSetArgValue);
IGNORED(urKernelSetArgPointer);
IGNORED(urKernelSetArgLocal);
IGNORED(urEventWait);
IGNORED(urEventRetain);
IGNORED(urEventRelease);
IGNORED(urUSMFree);

ur_result_t urAdapterGet(std::uint32_t, ur_adapter_handle_t* found, std::uint32_t* count) {
  return the_one(found, count);
}

ur_result_t urAdapterGetInfo(ur_adapter_handle_t, ur_adapter_info_t, ANSWER) {
  return Answer{room, value, size}(backend());
}

ur_result_t urPlatformGet(ur_adapter_handle_t, std::uint32_t, ur_platform_handle_t* found,
                          std::uint32_t* count) {
  return the_one(found, count);
}

ur_result_t urPlatformGetInfo(ur_platform_handle_t, ur_platform_info_t what, ANSWER) {
  const Answer answer{room, value, size};
  return what == UR_PLATFORM_INFO_BACKEND ? answer(backend()) : answer("stand-in");
}

ur_result_t urPlatformGetBackendOption(ur_platform_handle_t, const char*, const char** option) {
  *option = "";
  return kDone;
}

ur_result_t urDeviceGet(ur_platform_handle_t, ur_device_type_t, std::uint32_t,
                        ur_device_handle_t* found, std::uint32_t* count) {
  return the_one(found, count);
}

ur_result_t urDeviceGetInfo(ur_device_handle_t, ur_device_info_t what, ANSWER) {
  const Answer answer{room, value, size};
  const bool is_intel = kBackend == "level_zero";
  switch (what) {
    case UR_DEVICE_INFO_TYPE:
      return answer(UR_DEVICE_TYPE_GPU);
    case UR_DEVICE_INFO_NAME:
      return answer("Stand-in");
    case UR_DEVICE_INFO_IL_VERSION:
      return answer("SPIR-V_1.2");
    case UR_DEVICE_INFO_VERSION:
      return answer(kVersion);
    case UR_DEVICE_INFO_EXTENSIONS:
      return answer("cl_khr_fp64 cl_khr_il_program cl_khr_int64_base_atomics");
    case UR_DEVICE_INFO_PLATFORM:
      return answer(address_of_the_one<ur_platform_handle_t>());
    case UR_DEVICE_INFO_MAX_COMPUTE_UNITS:
      return answer(is_intel ? 512 : 32);
    case UR_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE:
      return is_intel ? answer(16) : UR_RESULT_ERROR_UNSUPPORTED_ENUMERATION;
    case UR_DEVICE_INFO_LOCAL_MEM_SIZE:
      return answer(64 << 10);
    case UR_DEVICE_INFO_GLOBAL_MEM_SIZE:
      return answer(1 << 30);
    case UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE:
      return answer(kLargestBlock);
    case UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE:
      return answer(1024);
    case UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES: {
      const std::size_t sizes[] = {1024, 1024, 1024};
      return answer.bytes(sizes, sizeof sizes);
    }
    case UR_DEVICE_INFO_AVAILABLE:
    case UR_DEVICE_INFO_COMPILER_AVAILABLE:
    case UR_DEVICE_INFO_LINKER_AVAILABLE:
    case UR_DEVICE_INFO_ATOMIC_64:
    case UR_DEVICE_INFO_USM_HOST_SUPPORT:
    case UR_DEVICE_INFO_USM_DEVICE_SUPPORT:
      return answer(1);
    default:
      return answer(0);
  }
}

// Each plugin takes the first image of its vendor. HIP's prefers its own architecture, if it is
// shown the images' bytes.
ur_result_t urDeviceSelectBinary(ur_device_handle_t, const ur_device_binary_t* images,
                                 std::uint32_t count, std::uint32_t* chosen) {
  const std::string vendor = kBackend == "hip"    ? "amdgcn"
                             : kBackend == "cuda" ? "nvptx64"
                                                  : "spir64";
  *chosen = count;
  for (std::uint32_t nth = 0; nth < count; ++nth) {
    if (images[nth].pDeviceTargetSpec != vendor) continue;
    const auto* bytes = static_cast<const std::pair<const char*, std::size_t>*>(images[nth].pNext);
    const bool is_own =
        kBackend == "hip" && bytes && runs(architecture_of({bytes->first, bytes->second}));
    if (*chosen == count || is_own) *chosen = nth;
  }
  return *chosen < count ? kDone : UR_RESULT_ERROR_INVALID_BINARY;
}

ur_result_t urContextCreate(std::uint32_t, const ur_device_handle_t*,
                            const ur_context_properties_t*, ur_context_handle_t* context) {
  return make(context);
}

ur_result_t urQueueCreate(ur_context_handle_t, ur_device_handle_t, const ur_queue_properties_t*,
                          ur_queue_handle_t* queue) {
  return make(queue);
}

ur_result_t urProgramCreateWithBinary(ur_context_handle_t, std::uint32_t, ur_device_handle_t*,
                                      std::size_t* sizes, const std::uint8_t** images,
                                      const ur_program_properties_t*,
                                      ur_program_handle_t* program) {
  return make(program, architecture_of({reinterpret_cast<const char*>(images[0]), sizes[0]}));
}

ur_result_t urProgramCreateWithIL(ur_context_handle_t, const void*, std::size_t,
                                  const ur_program_properties_t*, ur_program_handle_t* program) {
  return make(program, "SPIR-V");
}

ur_result_t urProgramBuildExp(ur_program_handle_t program, std::uint32_t, ur_device_handle_t*,
                              const char*) {
  if (runs(text_of(program))) return kDone;
  std::printf("refused %s\n", text_of(program).c_str());
  return UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
}

ur_result_t urProgramGetInfo(ur_program_handle_t, ur_program_info_t, ANSWER) {
  return Answer{room, value, size}(0);
}

ur_result_t urProgramGetBuildInfo(ur_program_handle_t, ur_device_handle_t, ur_program_build_info_t,
                                  ANSWER) {
  return Answer{room, value, size}(0);
}

ur_result_t urAdapterGetLastError(ur_adapter_handle_t, const char** message, std::int32_t* code) {
  *message = "";
  return ur_result_t(*code = 0);
}

ur_result_t urKernelCreate(ur_program_handle_t program, const char*, ur_kernel_handle_t* kernel) {
  return make(kernel, text_of(program));
}

ur_result_t urKernelGetGroupInfo(ur_kernel_handle_t, ur_device_handle_t,
                                 ur_kernel_group_info_t what, ANSWER) {
  return Answer{room, value, size}(what == UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE ? 512 : 0);
}

ur_result_t urKernelGetSubGroupInfo(ur_kernel_handle_t, ur_device_handle_t,
                                    ur_kernel_sub_group_info_t, ANSWER) {
  return Answer{room, value, size}(width());
}

ur_result_t urUSMDeviceAlloc(ur_context_handle_t, ur_device_handle_t, const ur_usm_desc_t*,
                             ur_usm_pool_handle_t, std::size_t bytes, void** memory) {
  return allocate(bytes, memory);
}

ur_result_t urEnqueueKernelLaunch(ur_queue_handle_t, ur_kernel_handle_t kernel, std::uint32_t,
                                  const std::size_t*, const std::size_t*, const std::size_t*,
                                  std::uint32_t, const ur_kernel_launch_property_t*, AFTER_OTHERS) {
  std::printf("launched %s\n", text_of(kernel).c_str());
  return make(event);
}

ur_result_t urEnqueueUSMMemcpy(ur_queue_handle_t, bool, void* to, const void* from,
                               std::size_t bytes, AFTER_OTHERS) {
  std::memcpy(to, from, bytes);
  return make(event);
}

ur_result_t urEnqueueUSMFill(ur_queue_handle_t, void*, std::size_t, const void*, std::size_t,
                             AFTER_OTHERS) {
  return make(event);
}

ur_result_t urEventGetInfo(ur_event_handle_t, ur_event_info_t, ANSWER) {
  return Answer{room, value, size}(UR_EVENT_STATUS_COMPLETE);
}

ur_result_t urUSMGetMemAllocInfo(ur_context_handle_t, const void*, ur_usm_alloc_info_t what,
                                 ANSWER) {
  const Answer answer{room, value, size};
  return what == UR_USM_ALLOC_INFO_TYPE ? answer(UR_USM_TYPE_DEVICE)
                                        : answer(address_of_the_one<ur_device_handle_t>());
}

ur_result_t urUSMHostAlloc(ur_context_handle_t, const ur_usm_desc_t*, ur_usm_pool_handle_t,
                           std::size_t bytes, void** memory) {
  return allocate(bytes, memory);
}
