include(ProcessorCount)
ProcessorCount(cores)

# One image per kernel lets a call compile only what it runs, and keeps kernels that need fp64 from
# stopping the others on a device without it.
set(sycl_flags -fsycl -fno-sycl-rdc -fsycl-device-code-split=per_kernel)

# For `make sanitize`.
if(SA_SANITIZE)
  list(APPEND sycl_flags "SHELL:-Xarch_device -fsanitize=address")
endif()

include_directories("${CMAKE_CURRENT_SOURCE_DIR}")
add_compile_options(-Werror=switch)
if(SA_ONEAPI STREQUAL "2024.2")
  add_compile_definitions(SA_ONEAPI_2024)
endif()

# Device code is generated when a library is linked, so each folder is a library: they link in
# parallel, and an edit relinks one. They know nothing of Python, so they serve every version of it.
function(add_kernel_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "entry\\.cpp$")
  if(NOT sources)
    return()
  endif()
  cmake_path(GET folder FILENAME name)
  set(name sycl_algos_${name})
  add_library(${name} SHARED ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  # Reading SYCL's headers, once for each target, is most of a file's time. So a folder's files are
  # compiled as one, and the private names in them must differ.
  set_target_properties(${name} PROPERTIES LINK_DEPENDS_NO_SHARED ON UNITY_BUILD ON
                        UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE ${sycl_flags} ${SA_COMPILE_FLAGS} -fno-sycl-id-queries-fit-in-int
                         -fno-strict-aliasing -Wall -Wextra -Wno-pass-failed -Wno-psabi)
  target_link_options(${name} PRIVATE ${sycl_flags} ${SA_LINK_FLAGS} -fsycl-max-parallel-link-jobs=${cores}
                      -Wno-pass-failed)
  if(SA_CPU_DRIVER AND NOT SA_SANITIZE)
    add_custom_command(TARGET ${name} POST_BUILD WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM
                       COMMAND "${Python_EXECUTABLE}" -m build_support.cpu_code
                               "$<TARGET_FILE:${name}>" "${SA_CPU_DRIVER}")
    install(FILES "$<TARGET_FILE:${name}>.avx2" DESTINATION sycl_algos)
  endif()
  add_custom_command(TARGET ${name} POST_BUILD WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" VERBATIM
                     COMMAND "${Python_EXECUTABLE}" -m build_support.toolchain
                             --announce "sycl_algos: built ${folder}")
  install(TARGETS ${name} LIBRARY DESTINATION sycl_algos)
  set(kernel_libraries ${kernel_libraries} ${name} PARENT_SCOPE)
endfunction()

# These have so many kernels that they are better off apart.
set_source_files_properties(reducer/arithmetic.cpp reducer/extremes.cpp reducer/statistics.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_kernel_library(runtime)
add_kernel_library(array sycl_algos_runtime)
add_kernel_library(reducer sycl_algos_array)
file(GLOB primitives CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ops/*)
foreach(folder IN LISTS primitives)
  add_kernel_library(${folder} sycl_algos_array)
endforeach()
target_compile_definitions(sycl_algos_runtime PRIVATE SA_TARGETS="${SA_TARGETS}")

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
# The call and the entry points need neither SYCL, which is slow to compile, nor Python.
file(GLOB host_sources CONFIGURE_DEPENDS core/*.cpp call/*.cpp ops/*/*entry.cpp)
add_library(host OBJECT ${host_sources})
set_target_properties(host PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_compile_options(host PRIVATE -fno-strict-aliasing -Wall)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_native NOMINSIZE ${bindings} $<TARGET_OBJECTS:host>)
target_compile_options(_native PRIVATE -fno-strict-aliasing -Wall)
# It loads all kernel libraries together, so one primitive finds another's without linking it.
target_link_libraries(_native PRIVATE -Wl,--no-as-needed ${kernel_libraries})
# dpctl loads the SYCL runtime before the binding is imported; the linker need not find it.
target_link_options(_native PRIVATE -Wl,--allow-shlib-undefined)

install(TARGETS _native LIBRARY DESTINATION sycl_algos)
