# These need no GoogleTest, and are built only when asked for by name.

set(common harness.cpp on_gpu.cpp equality_test.cpp plans_test.cpp runs_test.cpp segments_test.cpp
  streams_test.cpp devices_test.cpp ../cpp/support/random_case.cpp
  ${PROJECT_SOURCE_DIR}/src/c_api/tensor.cpp)
set(includes ../cpp ${PROJECT_SOURCE_DIR}/src)

if(CMAKE_CUDA_COMPILER_LOADED)
  add_executable(strew_gpu_tests EXCLUDE_FROM_ALL ${common} huge_test.cpp)
  target_link_libraries(strew_gpu_tests PRIVATE strew_static)
  target_include_directories(strew_gpu_tests PRIVATE ${includes})
  target_include_directories(strew_gpu_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_options(strew_gpu_tests PRIVATE -O1)
endif()

# The library with the real source of its CUDA layer, compiled for the host against shim/.
add_library(strew_shim INTERFACE)
target_link_libraries(strew_shim INTERFACE strew_flags Threads::Threads)
target_include_directories(strew_shim INTERFACE shim ${includes})
target_compile_definitions(strew_shim INTERFACE STREW_EMULATED)
target_compile_options(strew_shim INTERFACE -Wno-unknown-pragmas -fno-strict-aliasing)

file(GLOB_RECURSE planner CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cuda/*.cpp)
list(FILTER planner EXCLUDE REGEX "/absent\\.cpp$")
add_library(strew_emulated_host OBJECT EXCLUDE_FROM_ALL
  shim/devices.cpp shim/memory.cpp shim/streams.cpp ${planner})
add_library(strew_emulated_cases OBJECT EXCLUDE_FROM_ALL ${common} emulator_test.cpp
  launches_test.cpp)
foreach(target strew_emulated_host strew_emulated_cases)
  target_link_libraries(${target} PRIVATE strew_shim)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cuda/*.cu)
list(TRANSFORM kernel_files REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" every_kernel ${kernel_files})
file(CONFIGURE OUTPUT kernels.cpp CONTENT "${every_kernel}")

get_property(layers GLOBAL PROPERTY STREW_LAYERS)
list(REMOVE_ITEM layers strew_cuda)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")

# The order of the two marks and the kernels matters: see `shared_memory` in shim/emulator.hpp.
function(add_emulated_tests name)
  add_library(${name}_kernels OBJECT EXCLUDE_FROM_ALL shim/threads.cpp shim/shared_begin.cpp
    ${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp shim/probes.cpp shim/shared_end.cpp)
  target_link_libraries(${name}_kernels PRIVATE strew_shim)
  target_compile_options(${name}_kernels PRIVATE -Og ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${layers})
  target_link_libraries(${name} PRIVATE
    strew_shim ${name}_kernels strew_emulated_host strew_emulated_cases)
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

# A GPU faults on an unaligned access, so the emulator must too.
add_emulated_tests(strew_emulated_tests -fsanitize=alignment -fsanitize-undefined-trap-on-error)
add_emulated_tests(strew_emulated_races -fsanitize=thread)
target_compile_definitions(strew_emulated_races_kernels PRIVATE STREW_EMULATOR_TSAN)
# A fortified jump refuses to change stacks.
set_source_files_properties(shim/threads.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-fno-sanitize=thread;-U_FORTIFY_SOURCE")

# The Python module's own objects, linked to the emulated back end, for tests/emulated.
if(STREW_BUILD_PYTHON)
  add_library(strew_emulated_module MODULE EXCLUDE_FROM_ALL
    shim/python_module.cpp $<TARGET_OBJECTS:_core> ${layers})
  target_link_libraries(strew_emulated_module PRIVATE
    strew_shim strew_emulated_tests_kernels strew_emulated_host nanobind-static)
  target_compile_options(strew_emulated_module PRIVATE -O0)
endif()
