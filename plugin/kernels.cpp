// Programs, their kernels, and launches.
#include <algorithm>
#include <array>
#include <climits>
#include <functional>
#include <numeric>

#include "handles.hpp"

struct ur_program_handle_t_ : plugin::Counted {
  ur_program_handle_t_(ur_context_handle_t context, std::string_view image)
      : context(plugin::retain(context)), image(image) {}

  ~ur_program_handle_t_() {
    try {
      if (module && !plugin::is_driver_gone()) {
        const plugin::Aside aside(card());
        plugin::driver().unload_module(module);
      }
    } catch (const plugin::Failure&) {
      // The card has failed, which whoever ran its kernels has been told.
    }
    plugin::release(context);
  }

  plugin::Card& card() const { return context->device->card; }

  const ur_context_handle_t context;
  const std::string image;  // HIP reads it for as long as the module lives
  plugin::Module module = nullptr;
  bool may_start_early = false;
  std::string log;
};

// The runtime holds a lock of its own from the first argument to the launch.
struct ur_kernel_handle_t_ : plugin::Counted {
  ur_kernel_handle_t_(ur_program_handle_t program, plugin::Function function, const char* name)
      : program(plugin::retain(program)), function(function), name(name) {}
  ~ur_kernel_handle_t_() { plugin::release(program); }

  struct Argument {
    std::string bytes;
    std::size_t local_bytes = 0;  // if it is a local accessor
  };

  Argument& argument(std::uint32_t nth) {
    if (nth >= arguments.size()) arguments.resize(nth + 1);
    return arguments[nth];
  }

  const ur_program_handle_t program;
  const plugin::Function function;
  const std::string name;
  std::vector<Argument> arguments;
  std::vector<void*> addresses;
  // So many need no asking, beside 16 KiB of static ones.
  std::size_t allowed_local_bytes = 32 << 10;
};

namespace plugin {
namespace {

using u32 = std::uint32_t;

void build(ur_program_handle_t program) {
  if (program->module) return;
  try {
    const Aside aside(program->card());
    driver().load_module(&program->module, program->image.c_str());
    program->may_start_early = vendor::may_start_early(program->module);
  } catch (Failure& failure) {
    program->module = nullptr;
    program->log = failure.message;
    if (failure.status != kOutOfMemory) failure.result = UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
    throw;
  }
}

std::size_t largest_group(ur_kernel_handle_t kernel) {
  constexpr int kMostThreads = 0;
  const Current current(kernel->program->card());
  int size;
  driver().function_attribute(&size, kMostThreads, kernel->function);
  return size;
}

void set_bytes(ur_kernel_handle_t kernel, u32 nth, const void* data, std::size_t size) {
  kernel->argument(nth).bytes.assign(static_cast<const char*>(data), size);
  kernel->argument(nth).local_bytes = 0;
}

// A local accessor's argument is its offset in the group's dynamic memory. Returns the size of
// that.
std::size_t gather_arguments(ur_kernel_handle_t kernel) {
  constexpr std::size_t kAlignment = 128;
  std::size_t local_bytes = 0;
  kernel->addresses.clear();
  for (auto& argument : kernel->arguments) {
    if (argument.local_bytes) {
      local_bytes = (local_bytes + kAlignment - 1) / kAlignment * kAlignment;
      argument.bytes.assign(reinterpret_cast<const char*>(&local_bytes), sizeof local_bytes);
      local_bytes += argument.local_bytes;
    }
    kernel->addresses.push_back(argument.bytes.data());
  }
  // The compiler may add one for the launch's offset.
  static u32 no_offset[3];
  kernel->addresses.push_back(no_offset);
  return local_bytes;
}

SERVE(urProgramCreateWithBinary) = [](auto context, u32 count, auto, std::size_t* sizes,
                                      const std::uint8_t** images, auto, auto* program) {
  if (count != 1) throw Failure{UR_RESULT_ERROR_UNSUPPORTED_FEATURE};
  *program =
      new ur_program_handle_t_(context, {reinterpret_cast<const char*>(images[0]), sizes[0]});
};
SERVE(urProgramBuild) = [](auto, auto program, auto) { build(program); };
SERVE(urProgramBuildExp) = [](auto program, auto...) { build(program); };
SERVE(urProgramRetain) = [](auto program) { retain(program); };
SERVE(urProgramRelease) = [](auto program) { release(program); };

SERVE(urProgramGetInfo) = [](auto program, ur_program_info_t what, auto... where) {
  const Answer answer{where...};
  switch (what) {
    case UR_PROGRAM_INFO_CONTEXT:
      return answer.as(program->context);
    case UR_PROGRAM_INFO_NUM_DEVICES:
      return answer.as<u32>(1);
    case UR_PROGRAM_INFO_DEVICES:
      return answer.as(program->context->device);
    case UR_PROGRAM_INFO_BINARY_SIZES:
      return answer.as(program->image.size());
    case UR_PROGRAM_INFO_BINARIES:  // which is given a list of places to copy them to
      if (answer.value) std::ranges::copy(program->image, *static_cast<char**>(answer.value));
      if (answer.size) *answer.size = sizeof(char*);
      return;
    default:
      Answer::unknown();
  }
};

SERVE(urProgramGetBuildInfo) = [](auto program, auto, auto what, auto... answer) {
  what == UR_PROGRAM_BUILD_INFO_LOG ? Answer{answer...}.text(program->log) : Answer::unknown();
};

SERVE(urKernelCreate) = [](auto program, const char* name, auto* kernel) {
  const Aside aside(program->card());
  Function function;
  driver().find_function(&function, program->module, name);
  *kernel = new ur_kernel_handle_t_(program, function, name);
};
SERVE(urKernelRetain) = [](auto kernel) { retain(kernel); };
SERVE(urKernelRelease) = [](auto kernel) { release(kernel); };

SERVE(urKernelGetInfo) = [](auto kernel, ur_kernel_info_t what, auto... where) {
  const Answer answer{where...};
  if (what == UR_KERNEL_INFO_FUNCTION_NAME) return answer.text(kernel->name);
  if (what == UR_KERNEL_INFO_PROGRAM) return answer.as(kernel->program);
  what == UR_KERNEL_INFO_CONTEXT ? answer.as(kernel->program->context) : Answer::unknown();
};

SERVE(urKernelGetGroupInfo) = [](auto kernel, auto, auto what, auto... where) {
  const Answer answer{where...};
  if (what == UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE) return answer.as(largest_group(kernel));
  // The images say nothing of a required size, for which zeros stand.
  what == UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE ? answer.as(std::array<std::size_t, 3>{})
                                                       : Answer::unknown();
};

SERVE(urKernelGetSubGroupInfo) = [](auto kernel, auto, auto what, auto... answer) {
  if (what != UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE) Answer::unknown();
  Answer{answer...}.as<u32>(kernel->program->card().attribute(vendor::kFacts.sub_group_width));
};

SERVE(urKernelSetArgValue) = [](auto kernel, u32 nth, std::size_t size, auto, const void* value) {
  set_bytes(kernel, nth, value, size);
};

SERVE(urKernelSetArgPointer) = [](auto kernel, u32 nth, auto, const void* pointer) {
  set_bytes(kernel, nth, &pointer, sizeof pointer);
};

SERVE(urKernelSetArgLocal) = [](auto kernel, u32 nth, std::size_t size, auto) {
  kernel->argument(nth).local_bytes = std::max<std::size_t>(size, 1);
};

// A kernel may follow any pointer anyway.
SERVE(urKernelSetExecInfo) = [](auto, ur_kernel_exec_info_t what, auto...) {
  if (what != UR_KERNEL_EXEC_INFO_USM_INDIRECT_ACCESS) Answer::unknown();
};

SERVE(urEnqueueKernelLaunch) = [](auto queue, auto kernel, u32 dimensions,
                                  const std::size_t* offsets, const std::size_t* items,
                                  const std::size_t* sizes, u32 property_count, const auto*,
                                  u32 count, const auto* events, auto* event) {
  if (property_count || (offsets && std::any_of(offsets, offsets + dimensions, std::identity())))
    throw Failure{UR_RESULT_ERROR_UNSUPPORTED_FEATURE};
  Grid grid;
  auto& [groups, size, local_bytes, stream] = grid;
  for (u32 axis = 0; axis < dimensions; ++axis) {
    const std::size_t each = sizes ? sizes[axis] : axis ? 1 : std::gcd<std::size_t>(items[0], 256);
    if (each == 0 || items[axis] % each || (each | items[axis] / each) >> 31)
      throw Failure{UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE};
    size[axis] = each, groups[axis] = items[axis] / each;
  }
  const Command command(queue, count, events);
  stream = command.stream;
  local_bytes = std::min<std::size_t>(gather_arguments(kernel), INT_MAX);
  if (local_bytes > kernel->allowed_local_bytes) {
    vendor::allow_local_bytes(kernel->function, local_bytes);
    kernel->allowed_local_bytes = local_bytes;
  }
  if (!groups[0] || !groups[1] || !groups[2]) return command.end(event);
  if (kernel->program->may_start_early) {
    vendor::launch_early(kernel->function, grid, kernel->addresses.data());
  } else {
    driver().launch(kernel->function, groups[0], groups[1], groups[2], size[0], size[1], size[2],
                    local_bytes, stream, kernel->addresses.data(), nullptr);
  }
  command.end(event);
};

}  // namespace
}  // namespace plugin
