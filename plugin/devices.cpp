// The adapter, its platforms, their devices and contexts. All but contexts last for the process.
#include <algorithm>
#include <array>

#include "handles.hpp"

struct ur_adapter_handle_t_ : plugin::Handle {};

namespace plugin {
namespace {

using vendor::kFacts;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

ur_adapter_handle_t adapter() {
  static ur_adapter_handle_t_ instance;
  return &instance;
}

const std::vector<ur_platform_handle_t>& platforms() {
  static const auto& all = *[] {
    auto* made = new std::vector<ur_platform_handle_t>;
    for (Card* card : cards()) {
      auto* device = new ur_device_handle_t_{{}, *card, {}};
      made->emplace_back(&device->platform)->device = device;
    }
    return made;
  }();
  return all;
}

std::string driver_version() {
  int version;
  driver().version(&version);
  return std::string(kFacts.api) + " " + vendor::version_text(version);
}

void describe_name(ur_device_handle_t device, ur_device_info_t what, Answer answer) {
  switch (what) {
    case UR_DEVICE_INFO_TYPE:
      return answer.as(UR_DEVICE_TYPE_GPU);
    case UR_DEVICE_INFO_NAME: {
      char name[256];
      driver().card_name(name, sizeof name, device->card.handle);
      return answer.text(name);
    }
    case UR_DEVICE_INFO_VENDOR:
      return answer.text(kFacts.company);
    case UR_DEVICE_INFO_VENDOR_ID:
      return answer.as(kFacts.pci_id);
    case UR_DEVICE_INFO_VERSION:
    case UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION:
      return answer.text(vendor::architecture(device->card));
    case UR_DEVICE_INFO_DRIVER_VERSION:
      return answer.text(driver_version());
    case UR_DEVICE_INFO_PROFILE:
      return answer.text("FULL_PROFILE");
    case UR_DEVICE_INFO_EXTENSIONS:
      return answer.text(
          "cl_khr_fp16 cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_int64_extended_atomics");
    case UR_DEVICE_INFO_IL_VERSION:
    case UR_DEVICE_INFO_BUILT_IN_KERNELS:
      return answer.text("");
    case UR_DEVICE_INFO_PLATFORM:
      return answer.as(&device->platform);
    case UR_DEVICE_INFO_PARENT_DEVICE:
      return answer.as(nullptr);
    case UR_DEVICE_INFO_SUPPORTED_PARTITIONS:
    case UR_DEVICE_INFO_PARTITION_TYPE:
      return answer.bytes("", 0);
    default:
      Answer::unknown();
  }
}

void describe_features(ur_device_handle_t device, ur_device_info_t what, Answer answer) {
  constexpr u32 kAccess = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS;
  switch (what) {
    case UR_DEVICE_INFO_AVAILABLE:
    case UR_DEVICE_INFO_COMPILER_AVAILABLE:  // the runtime builds no program without these
    case UR_DEVICE_INFO_LINKER_AVAILABLE:
    case UR_DEVICE_INFO_ENDIAN_LITTLE:
    case UR_DEVICE_INFO_ATOMIC_64:
    case UR_DEVICE_INFO_USE_NATIVE_ASSERT:
    case UR_DEVICE_INFO_BUILD_ON_SUBDEVICE:
      return answer.as(ur_bool_t{true});
    case UR_DEVICE_INFO_IMAGE_SUPPORT:
    case UR_DEVICE_INFO_HOST_UNIFIED_MEMORY:
    case UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS:
      return answer.as(ur_bool_t{false});
    case UR_DEVICE_INFO_USM_DEVICE_SUPPORT:
    case UR_DEVICE_INFO_USM_HOST_SUPPORT:
      return answer.as(kAccess);
    case UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT:
      return answer.as(device->card.attribute(kFacts.has_shared) ? kAccess : 0);
    case UR_DEVICE_INFO_QUEUE_PROPERTIES:
    case UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES:
      return answer.as<u32>(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE:
      return answer.as(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE);
    case UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT:
    case UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT:
    case UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES:
    case UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS:
    case UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS:
      return answer.as<u32>(0);
    default:
      describe_name(device, what, answer);
  }
}

void describe(ur_device_handle_t device, ur_device_info_t what, Answer answer) {
  const Card& card = device->card;
  const auto group_size = [&]() -> std::size_t { return card.attribute(kFacts.group_size); };
  if (what >= UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR &&
      what <= UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF)
    return answer.as<u32>(1);
  switch (what) {
    case UR_DEVICE_INFO_MAX_COMPUTE_UNITS:
    case UR_DEVICE_INFO_NUM_COMPUTE_UNITS:
      return answer.as<u32>(card.attribute(kFacts.compute_units));
    case UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS:
      return answer.as<u32>(3);
    case UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE:
      return answer.as(group_size());
    case UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES:
      return answer.as<std::size_t[3]>({group_size(), group_size(), 64});
    case UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL:
      return answer.as<u32>(card.attribute(kFacts.sub_group_width));
    case UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS:
      return answer.as<u32>(group_size() / card.attribute(kFacts.sub_group_width));
    case UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY:
      return answer.as<u32>(card.attribute(kFacts.kilohertz) / 1000);
    case UR_DEVICE_INFO_LOCAL_MEM_SIZE:
      return answer.as<u64>(card.attribute(kFacts.local_bytes));
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE:
      return answer.as<u64>(card.attribute(kFacts.cache_bytes));
    case UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE:
      return answer.as<u32>(128);
    case UR_DEVICE_INFO_ADDRESS_BITS:
      return answer.as<u32>(64);
    case UR_DEVICE_INFO_GLOBAL_MEM_SIZE:
    case UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE: {
      std::size_t bytes;
      driver().card_memory(&bytes, card.handle);
      return answer.as(bytes);
    }
    default:
      describe_features(device, what, answer);
  }
}

// HIP's images are each for one architecture, which a table at their start names. The runtime
// passes their bytes along. NVIDIA's driver looks into an image for itself.
bool is_for_card(const ur_device_binary_t& image, const Card& card) {
  if (kFacts.backend != UR_BACKEND_HIP || !image.pNext) return true;
  const auto [data, size] = *static_cast<const std::pair<const char*, std::size_t>*>(image.pNext);
  const std::string own = vendor::architecture(card);
  const std::string_view table(data, std::min<std::size_t>(size, 256));
  return table.find("-amdhsa--" + own.substr(0, own.find(':'))) != table.npos;
}

SERVE(urAdapterGet) = [](u32 room, auto* found, u32* count) {
  list<ur_adapter_handle_t_>(std::array{adapter()}, room, found, count);
};
SERVE(urAdapterRetain) = [](auto) {};
SERVE(urAdapterRelease) = [](auto) {};
// The plugin has nothing to log.
SERVE(urAdapterSetLoggerCallback) = [](auto...) {};

// It fails in turn, since the runtime takes its result for that of a copy or a fill.
SERVE(urAdapterGetLastError) = [](auto, const char** message, std::int32_t* code) {
  static thread_local Failure told;
  told = last_failure();
  *message = told.message.c_str();
  *code = told.status;
  throw told;
};

SERVE(urAdapterGetInfo) = [](auto, ur_adapter_info_t what, auto... answer) {
  what == UR_ADAPTER_INFO_BACKEND ? Answer{answer...}.as(kFacts.backend) : Answer::unknown();
};

SERVE(urPlatformGet) = [](auto, u32 room, auto* found, u32* count) {
  list<ur_platform_handle_t_>(platforms(), room, found, count);
};

SERVE(urPlatformGetInfo) = [](auto, ur_platform_info_t what, auto... where) {
  const Answer answer{where...};
  switch (what) {
    case UR_PLATFORM_INFO_NAME:
      return answer.text(std::string(kFacts.api) + " through sycl_algos");
    case UR_PLATFORM_INFO_VENDOR_NAME:
      return answer.text(kFacts.company);
    case UR_PLATFORM_INFO_VERSION:
      return answer.text(driver_version());
    case UR_PLATFORM_INFO_PROFILE:
      return answer.text("FULL_PROFILE");
    case UR_PLATFORM_INFO_EXTENSIONS:
      return answer.text("");
    case UR_PLATFORM_INFO_BACKEND:
      return answer.as(kFacts.backend);
    case UR_PLATFORM_INFO_ADAPTER:
      return answer.as(adapter());
    default:
      Answer::unknown();
  }
};

// Images are compiled already, so no option of the compiler's means anything.
SERVE(urPlatformGetBackendOption) = [](auto, auto, const char** option) { *option = ""; };

SERVE(urDeviceGet) = [](auto platform, ur_device_type_t type, u32 room, auto* found, u32* count) {
  const bool is_wanted =
      type == UR_DEVICE_TYPE_GPU || type == UR_DEVICE_TYPE_ALL || type == UR_DEVICE_TYPE_DEFAULT;
  list<ur_device_handle_t_>({&platform->device, is_wanted}, room, found, count);
};
SERVE(urDeviceRetain) = [](auto) {};
SERVE(urDeviceRelease) = [](auto) {};

SERVE(urDeviceGetInfo) = [](auto device, auto what, auto... answer) {
  describe(device, what, {answer...});
};

SERVE(urDeviceGetNativeHandle) = [](auto device, auto* native) { *native = device->card.number; };

SERVE(urDeviceCreateWithNativeHandle) = [](ur_native_handle_t number, auto, auto, auto* device) {
  if (number >= platforms().size()) throw Failure{UR_RESULT_ERROR_INVALID_DEVICE};
  *device = platforms()[number]->device;
};

SERVE(urDeviceSelectBinary) = [](auto device, const auto* images, u32 count, u32* chosen) {
  const auto* found = std::find_if(images, images + count, [&](const ur_device_binary_t& image) {
    return std::string_view(image.pDeviceTargetSpec) == kFacts.target &&
           is_for_card(image, device->card);
  });
  if (found == images + count) throw Failure{UR_RESULT_ERROR_INVALID_BINARY};
  *chosen = found - images;
};

SERVE(urContextCreate) = [](u32 count, const auto* devices, auto, auto* context) {
  if (count != 1) throw Failure{UR_RESULT_ERROR_UNSUPPORTED_FEATURE};
  *context = new ur_context_handle_t_{{}, devices[0]};
};
SERVE(urContextRetain) = [](auto context) { retain(context); };
SERVE(urContextRelease) = [](auto context) { release(context); };

SERVE(urContextGetInfo) = [](auto context, ur_context_info_t what, auto... where) {
  const Answer answer{where...};
  if (what == UR_CONTEXT_INFO_NUM_DEVICES) return answer.as<u32>(1);
  what == UR_CONTEXT_INFO_DEVICES ? answer.as(context->device) : Answer::unknown();
};

}  // namespace
}  // namespace plugin
