cmake_minimum_required(VERSION 3.24)
project(strew VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Exact, fast scatter and gather")

if(MSVC)
  message(FATAL_ERROR "strew needs GCC or Clang, for their vector types. On Windows, put MinGW-w64's "
    "g++ on PATH and pass -G Ninja.")
endif()

option(STREW_BUILD_TESTS "Build the C++ tests" OFF)
option(STREW_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The kernels are vectorised by hand; -O3 only lengthens the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

find_package(Threads REQUIRED)

# What all of the project's own code is compiled with. A fused multiply-add would change bits, and
# g++ 12 forms one in spite of -ffp-contract=off when it vectorises a complex product.
add_library(strew_flags INTERFACE)
target_compile_options(strew_flags INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Werror=switch;-ffp-contract=off;-fno-tree-vectorize>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${STREW_WERROR}>>:-Werror>")
target_include_directories(strew_flags INTERFACE include)

enable_testing()
add_subdirectory(src)

# Each of these declares its own options.
foreach(part src/backends/cuda src/c_api python benchmarks)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()

if(STREW_BUILD_TESTS)
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
endif()
