# The whole library, for the Python module and the tests to link.
add_library(strew_static STATIC)
target_link_libraries(strew_static PUBLIC strew_flags Threads::Threads)

# Adds one layer of the library as the object library strew_NAME.
function(strew_add_layer name)
  add_library(strew_${name} OBJECT ${ARGN})
  target_link_libraries(strew_${name} PRIVATE strew_flags)
  target_include_directories(strew_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(WIN32)
    # The layers also make up the shared library, except in a wheel.
    target_compile_definitions(strew_${name} PRIVATE
      NOMINMAX $<$<NOT:$<BOOL:${SKBUILD}>>:STREW_EXPORTS>)
  endif()
  target_sources(strew_static PRIVATE $<TARGET_OBJECTS:strew_${name}>)
  set_property(GLOBAL APPEND PROPERTY STREW_LAYERS strew_${name})
endfunction()

foreach(layer base spec lowering backends runtime ops dialects verify)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  # These two have rules of their own.
  list(FILTER sources EXCLUDE REGEX "/backends/(cuda|cpu/kernels)/")
  strew_add_layer(${layer} ${sources})
endforeach()
set_property(SOURCE backends/registry.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  STREW_VERSION="${PROJECT_VERSION}")

# The kernels are built once per instruction set, each time into a namespace of its own.
# The baseline is SSE2 on x86-64 and NEON on Arm.
set(possible_isas baseline)
set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES)  # which need not be this machine's, and may be two
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()
if(processor MATCHES "^(x86_64|AMD64)$")
  list(APPEND possible_isas avx2 avx512)
endif()
set(STREW_ISAS "${possible_isas}" CACHE STRING
  "The instruction sets to build the CPU kernels for; baseline is always built")
set(isas baseline ${STREW_ISAS})
list(REMOVE_DUPLICATES isas)

set(avx2_flags -mavx2 -mf16c)
if(WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # There GCC aligns the stack to only 16 bytes, yet spills wider vectors with aligned moves.
  list(APPEND avx2_flags -Wa,-muse-unaligned-vector-move)
endif()
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
foreach(isa IN LISTS isas)
  if(NOT isa IN_LIST possible_isas)
    message(FATAL_ERROR
      "STREW_ISAS names '${isa}', but ${processor} has only: ${possible_isas}")
  endif()
  string(TOUPPER STREW_HAS_${isa} is_built)
  set_property(SOURCE backends/cpu/machine.cpp APPEND PROPERTY COMPILE_DEFINITIONS ${is_built})
  strew_add_layer(${isa} backends/cpu/kernels/kernels.cpp backends/cpu/kernels/exact.cpp
    backends/cpu/kernels/masks.cpp backends/cpu/kernels/quantize.cpp
    backends/cpu/kernels/segments/kernels.cpp
    backends/cpu/kernels/messages/kernels.cpp)
  target_compile_definitions(strew_${isa} PRIVATE STREW_ISA=${isa})
  # Optimised in every build type, so that no shared inline function is emitted with AVX in it.
  target_compile_options(strew_${isa} PRIVATE -O2 ${${isa}_flags})
endforeach()
