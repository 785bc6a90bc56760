include(ProcessorCount)
ProcessorCount(cores)

# One image per kernel lets a call compile only what it runs, and keeps kernels that need fp64 from
# stopping the others on a device without it.
set(sycl_flags -fsycl ${SA_TARGET_FLAGS} -fno-sycl-rdc -fsycl-device-code-split=per_kernel)

# For `make sanitize`.
if(SA_SANITIZE)
  list(APPEND sycl_flags "SHELL:-Xarch_device -fsanitize=address")
endif()

# Device code is generated when a library is linked, so each folder is a library: they link in
# parallel, and an edit relinks one. They know nothing of Python, so they serve every version of it.
function(add_kernel_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(name sycl_algos_${folder})
  add_library(${name} SHARED ${sources})
  list(TRANSFORM ARGN PREPEND sycl_algos_)
  target_link_libraries(${name} PUBLIC ${ARGN})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS_NO_SHARED ON)
  target_include_directories(${name} PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_options(${name} PRIVATE ${sycl_flags} -fno-sycl-id-queries-fit-in-int
                         -fno-strict-aliasing -Wall -Wextra -Wno-pass-failed -Wno-psabi)
  target_link_options(${name} PRIVATE ${sycl_flags} -fsycl-max-parallel-link-jobs=${cores}
                      -Wno-pass-failed)
  install(TARGETS ${name} LIBRARY DESTINATION sycl_algos)
endfunction()

add_kernel_library(runtime)
add_kernel_library(array runtime)
add_kernel_library(sort array)
add_kernel_library(top_k sort)
add_kernel_library(reduce array)
add_kernel_library(bounds array)
set_source_files_properties(runtime/device.cpp PROPERTIES
                            COMPILE_DEFINITIONS SA_TARGETS="${SA_TARGETS}")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native NOMINSIZE ${binding_sources})
target_link_libraries(_native PRIVATE sycl_algos_top_k sycl_algos_reduce sycl_algos_bounds)
if(SA_ONEAPI STREQUAL "2024.2")
  target_compile_definitions(_native PRIVATE SA_DPCTL_0_17)
endif()
# dpctl loads the SYCL runtime before the binding is imported; the linker need not find it.
target_link_options(_native PRIVATE -Wl,--allow-shlib-undefined)

install(TARGETS _native LIBRARY DESTINATION sycl_algos)
