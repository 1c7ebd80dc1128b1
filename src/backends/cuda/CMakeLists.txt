set(STREW_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO to do so if nvcc is found")
set_property(CACHE STREW_CUDA PROPERTY STRINGS AUTO ON OFF)

# Kernels take more than 4 KiB of arguments, which older toolkits do not allow.
set(oldest_cuda 12.1)
set(wanted ${STREW_CUDA})
if(STREW_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(wanted OFF)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit ${oldest_cuda} QUIET)
    set(wanted ${CUDAToolkit_FOUND})
  endif()
endif()

macro(add_cuda_tests)
  if(PROJECT_IS_TOP_LEVEL AND EXISTS ${PROJECT_SOURCE_DIR}/tests/cuda AND NOT SKBUILD)
    add_subdirectory(${PROJECT_SOURCE_DIR}/tests/cuda ${PROJECT_BINARY_DIR}/tests/cuda)
  endif()
endmacro()

if(NOT wanted)
  message(STATUS "strew: building without CUDA (STREW_CUDA=${STREW_CUDA})")
  strew_add_layer(cuda absent.cpp)
  add_cuda_tests()
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(wants_default_architectures ON)
endif()
enable_language(CUDA)
if(wants_default_architectures)
  # The last of each list also leaves PTX, which the driver compiles for newer GPUs.
  set(architectures 75-real 80-real 90-real 100-real 120)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.8)
    set(architectures 75-real 80-real 90)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "CUDA architectures" FORCE)
endif()
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # which does not know that nvcc has C++20
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
find_package(CUDAToolkit ${oldest_cuda} REQUIRED)
message(STATUS "strew: building with CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.cu)
list(FILTER sources EXCLUDE REGEX "/absent\\.cpp$")
strew_add_layer(cuda ${sources})
set_target_properties(strew_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden)
target_include_directories(strew_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
# The first three keep the bits of the CPU.
set(flags --fmad=false --ftz=false --prec-div=true -Xfatbin=-compress-all
  -diag-suppress=39)  # complex division divides by zero on purpose
# For the test that reads the PTX. A compiler cache would skip writing it.
if(STREW_KEEP_PTX)
  list(APPEND flags --keep --keep-dir=${STREW_KEEP_PTX})
  set_target_properties(strew_cuda PROPERTIES CUDA_COMPILER_LAUNCHER "")
endif()
if(STREW_WERROR)
  list(APPEND flags -Werror=all-warnings)
endif()
target_compile_options(strew_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:${flags}>")

# The static runtime looks for the driver only when it is first called, so the library loads and
# serves the CPU on a machine that has none.
target_link_libraries(strew_static PUBLIC
  ${CUDA_cudart_static_LIBRARY} ${CMAKE_DL_LIBS} $<$<PLATFORM_ID:Linux>:rt>)

add_cuda_tests()
