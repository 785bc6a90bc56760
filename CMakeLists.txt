cmake_minimum_required(VERSION 3.25)

if(NOT Python_EXECUTABLE)
  message(FATAL_ERROR "Build with pip or make, or pass -DPython_EXECUTABLE=<python>.")
endif()
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m build_support.toolchain
          --cmake "${CMAKE_BINARY_DIR}/toolchain.cmake"
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  COMMAND_ERROR_IS_FATAL ANY)
include("${CMAKE_BINARY_DIR}/toolchain.cmake")
set(CMAKE_CXX_COMPILER "${SA_COMPILER}")

project(sycl_algos LANGUAGES CXX)
if(NOT CMAKE_CXX_COMPILER STREQUAL SA_COMPILER)
  message(FATAL_ERROR "${CMAKE_BINARY_DIR} was made with another compiler. Delete it.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_INSTALL_RPATH "$ORIGIN")
# icpx defaults to fast math, and to Intel's own host libraries.
add_compile_options(-fp-model=precise -no-intel-lib)
add_link_options(-no-intel-lib)

add_subdirectory(kernels_sycl)
add_subdirectory(plugin)

configure_file(build_support/build_info.py.in _build_info.py @ONLY)
install(FILES "${CMAKE_BINARY_DIR}/_build_info.py" DESTINATION sycl_algos)

# So that dpnp may be used before the package is imported.
file(WRITE "${CMAKE_BINARY_DIR}/sycl_algos.pth"
     "import _sycl_algos_drivers; _sycl_algos_drivers.watch('${SA_ONEAPI}')\n")
install(FILES "${CMAKE_BINARY_DIR}/sycl_algos.pth" DESTINATION .)
install(FILES sycl_algos/_system/drivers.py DESTINATION . RENAME _sycl_algos_drivers.py)
