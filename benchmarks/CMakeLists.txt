option(STREW_BUILD_BENCHMARKS "Build the kernel benchmarks, which need Google Benchmark" OFF)
if(NOT STREW_BUILD_BENCHMARKS)
  return()
endif()

find_package(benchmark QUIET)
if(NOT benchmark_FOUND)
  include(FetchContent)
  set(BENCHMARK_ENABLE_TESTING OFF)
  set(BENCHMARK_ENABLE_INSTALL OFF)
  FetchContent_Declare(benchmark
    URL https://github.com/google/benchmark/archive/refs/tags/v1.9.1.tar.gz)
  FetchContent_MakeAvailable(benchmark)
endif()

add_executable(strew_kernel_benchmarks kernels.cpp)
target_link_libraries(strew_kernel_benchmarks PRIVATE strew_static benchmark::benchmark)
