#include "serve.hpp"

#include <algorithm>

namespace plugin {
namespace {

thread_local Failure failure{UR_RESULT_SUCCESS};

// Whatever its arguments are.
ur_result_t unsupported() { return UR_RESULT_ERROR_UNSUPPORTED_FEATURE; }

ur_result_t give_table(ur_api_version_t version, void** table, int first, int stop) {
  if (version != UR_API_VERSION_CURRENT) return UR_RESULT_ERROR_UNSUPPORTED_VERSION;
  if (first == 0) loaders_tables = table;
  std::replace(slots + first, slots + stop, static_cast<void*>(nullptr),
               reinterpret_cast<void*>(&unsupported));
  std::copy(slots + first, slots + stop, table);
  return UR_RESULT_SUCCESS;
}

}  // namespace

void* slots[kSlots];
void** loaders_tables;

ur_result_t note_failure() noexcept {
  try {
    throw;
  } catch (Failure& thrown) {
    failure = std::move(thrown);
  } catch (const std::bad_alloc&) {
    failure = {UR_RESULT_ERROR_OUT_OF_HOST_MEMORY};
  } catch (const std::exception& error) {
    failure = {UR_RESULT_ERROR_ADAPTER_SPECIFIC, error.what()};
  }
  return failure.result;
}

const Failure& last_failure() { return failure; }

// See kernels_sycl/runtime/plugins.hpp.
extern "C" [[gnu::visibility("default")]] const char* sycl_algos_take_failure() {
  const bool is_the_driver_s = failure.result == UR_RESULT_ERROR_ADAPTER_SPECIFIC;
  failure.result = UR_RESULT_SUCCESS;
  return is_the_driver_s ? failure.message.c_str() : "";
}

// Each table runs from its first function to the next table's.
#define SA_TABLE(name, first, next)                                                 \
  extern "C" [[gnu::visibility("default")]] ur_result_t urGet##name##ProcAddrTable( \
      ur_api_version_t version, void** table) {                                     \
    return give_table(version, table, k_ur##first, k_ur##next);                     \
  }

SA_TABLE(Adapter, AdapterGet, PlatformGet)
SA_TABLE(Platform, PlatformGet, ContextCreate)
SA_TABLE(Context, ContextCreate, EventGetInfo)
SA_TABLE(Event, EventGetInfo, ProgramCreateWithIL)
SA_TABLE(Program, ProgramCreateWithIL, ProgramBuildExp)
SA_TABLE(ProgramExp, ProgramBuildExp, KernelCreate)
SA_TABLE(Kernel, KernelCreate, QueueGetInfo)
SA_TABLE(Queue, QueueGetInfo, SamplerCreate)
SA_TABLE(Sampler, SamplerCreate, MemImageCreate)
SA_TABLE(Mem, MemImageCreate, PhysicalMemCreate)
SA_TABLE(PhysicalMem, PhysicalMemCreate, EnqueueKernelLaunch)
SA_TABLE(Enqueue, EnqueueKernelLaunch, EnqueueUSMDeviceAllocExp)
SA_TABLE(EnqueueExp, EnqueueUSMDeviceAllocExp, USMHostAlloc)
SA_TABLE(USM, USMHostAlloc, USMPoolCreateExp)
SA_TABLE(USMExp, USMPoolCreateExp, BindlessImagesUnsampledImageHandleDestroyExp)
SA_TABLE(BindlessImagesExp, BindlessImagesUnsampledImageHandleDestroyExp, CommandBufferCreateExp)
SA_TABLE(CommandBufferExp, CommandBufferCreateExp, MemoryExportAllocExportableMemoryExp)
SA_TABLE(MemoryExportExp, MemoryExportAllocExportableMemoryExp, UsmP2PEnablePeerAccessExp)
SA_TABLE(UsmP2PExp, UsmP2PEnablePeerAccessExp, VirtualMemGranularityGetInfo)
SA_TABLE(VirtualMem, VirtualMemGranularityGetInfo, DeviceGet)
SA_TABLE(Device, DeviceGet, LoaderConfigCreate)

}  // namespace plugin
