# The kernels know nothing of Python, so one build of them serves every Python version.
file(GLOB kernel_sources CONFIGURE_DEPENDS
     array/*.cpp bounds/*.cpp reduce/*.cpp sort/*.cpp top_k/*.cpp)
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(sycl_algos_kernels SHARED ${kernel_sources} ${runtime_sources})
target_include_directories(sycl_algos_kernels PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
set_source_files_properties(runtime/device.cpp PROPERTIES
                            COMPILE_DEFINITIONS SA_TARGETS="${SA_TARGETS}")

# no-sycl-rdc finishes each file's device code when that file is compiled: in parallel, and only
# after an edit. One image per kernel lets a call compile only what it runs, and keeps kernels that
# need fp64 from stopping the others on a device without it.
set(sycl_flags -fsycl ${SA_TARGET_FLAGS} -fno-sycl-rdc -fsycl-device-code-split=per_kernel)
target_compile_options(sycl_algos_kernels PRIVATE
                       ${sycl_flags} -fno-sycl-id-queries-fit-in-int
                       -fno-strict-aliasing -Wall -Wextra -Wno-pass-failed -Wno-psabi)
target_link_options(sycl_algos_kernels PRIVATE ${sycl_flags})

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native NOMINSIZE ${binding_sources})
target_link_libraries(_native PRIVATE sycl_algos_kernels)
# dpctl loads the SYCL runtime before the binding is imported; the linker need not find it.
target_link_options(_native PRIVATE -Wl,--allow-shlib-undefined)

install(TARGETS sycl_algos_kernels _native LIBRARY DESTINATION sycl_algos)
