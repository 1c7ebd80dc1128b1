# These need no GoogleTest, and are built only when asked for by name.

set(common harness.cpp on_gpu.cpp equality_test.cpp plans_test.cpp runs_test.cpp segments_test.cpp
  streams_test.cpp ../cpp/support/random_case.cpp)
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
  ${common} launches_test.cpp shim/runtime.cpp ${planner})
target_link_libraries(strew_emulated_host PRIVATE strew_shim)
target_compile_options(strew_emulated_host PRIVATE -O0)

file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/backends/cuda/*.cu)
list(TRANSFORM kernel_files REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" every_kernel ${kernel_files})
file(CONFIGURE OUTPUT kernels.cpp CONTENT "${every_kernel}")

get_property(layers GLOBAL PROPERTY STREW_LAYERS)
list(REMOVE_ITEM layers strew_cuda)
list(TRANSFORM layers REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>")

function(add_emulated_tests name)
  add_executable(${name} EXCLUDE_FROM_ALL shim/threads.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp
    $<TARGET_OBJECTS:strew_emulated_host> ${layers})
  target_link_libraries(${name} PRIVATE strew_shim)
  target_compile_options(${name} PRIVATE -Og ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
endfunction()

# A GPU faults on an unaligned access, so the emulator must too.
add_emulated_tests(strew_emulated_tests -fsanitize=alignment -fsanitize-undefined-trap-on-error)
add_emulated_tests(strew_emulated_races -fsanitize=thread)
target_compile_definitions(strew_emulated_races PRIVATE STREW_EMULATOR_TSAN)
set_source_files_properties(shim/threads.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=thread")
