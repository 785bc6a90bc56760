# Each has the name that the runtime's loader asks for. sycl_algos/_system/drivers.py loads it first.
function(add_plugin backend)
  set(name ur_adapter_${backend})
  add_library(${name} SHARED ${backend}.cpp devices.cpp driver.cpp kernels.cpp memory.cpp
                             queues.cpp serve.cpp)
  string(TOUPPER ${backend} upper)
  target_compile_definitions(${name} PRIVATE SA_${upper})
  cmake_path(GET SA_COMPILER PARENT_PATH bin)
  target_compile_options(${name} PRIVATE -Wall -Wextra "SHELL:-idirafter '${bin}/../include'")
  target_link_options(${name} PRIVATE -Wl,-soname,lib${name}.so.0)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES SUFFIX .so.0 NO_SONAME ON CXX_VISIBILITY_PRESET hidden
                        UNITY_BUILD ON)
  install(TARGETS ${name} LIBRARY DESTINATION sycl_algos)
endfunction()

if(SA_TARGETS MATCHES "nvidia")
  add_plugin(cuda)
endif()
if(SA_TARGETS MATCHES "amd")
  add_plugin(hip)
endif()
