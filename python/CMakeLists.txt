option(STREW_BUILD_PYTHON "Build the Python module" OFF)
if(NOT STREW_BUILD_PYTHON)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

# pip puts the build requirements at a new path each time, which would defeat a compiler cache. What
# is compiled from them is therefore copied here.
set(requirements ${CMAKE_CURRENT_BINARY_DIR}/requirements)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import nanobind; print(*nanobind.__path__)"
  OUTPUT_VARIABLE nanobind_package OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(COPY ${nanobind_package} ${Python_NumPy_INCLUDE_DIRS}/numpy DESTINATION ${requirements})
set(nanobind_DIR ${requirements}/nanobind/cmake)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS
  bindings/*.cpp bindings/call/*.cpp bindings/tensorflow/*.cpp bindings/torch/*.cpp)
# Optimised for speed, not size: this code is most of what a tiny call costs.
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(_core PRIVATE strew_static)
target_include_directories(_core SYSTEM PRIVATE ${requirements})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
# Calls into a hidden library need no indirection, and cannot bind to another copy of it.
if(APPLE)
  target_link_options(_core PRIVATE LINKER:-exported_symbol,_PyInit__core)
elseif(WIN32)
  # Python does not look on PATH for the DLLs of MinGW's runtime.
  target_link_options(_core PRIVATE -static)
  # Python's headers define this only for Microsoft's compiler.
  target_compile_definitions(nanobind-static PUBLIC MS_WIN64=)
else()
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
endif()

# JAX's custom call takes one C header from a jaxlib, and links nothing. The module then serves that
# jaxlib and later ones, so pip and `make` use the oldest that is supported.
option(STREW_JAX "Build the custom call that runs inside jax.jit" ON)
set(STREW_JAXLIB_DIR "" CACHE PATH "The jaxlib package to take the header from; by default Python's")
if(STREW_JAX)
  set(jaxlib ${STREW_JAXLIB_DIR})
  if(NOT jaxlib)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(*jaxlib.__path__)"
      OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  endif()
  if(NOT EXISTS "${jaxlib}/include/xla/ffi/api/c_api.h")
    message(FATAL_ERROR "XLA's FFI header was not found. Install jaxlib for ${Python_EXECUTABLE}, "
      "set STREW_JAXLIB_DIR to an unpacked one, or pass -DSTREW_JAX=OFF.")
  endif()
  file(COPY ${jaxlib}/include/xla/ffi/api/c_api.h DESTINATION ${requirements}/xla/ffi/api)
  target_sources(_core PRIVATE
    bindings/xla/description.cpp bindings/xla/handler.cpp bindings/xla/host.cpp
    bindings/xla/plans.cpp)
  set_property(SOURCE bindings/module.cpp APPEND PROPERTY COMPILE_DEFINITIONS STREW_JAX)
endif()

install(TARGETS _core LIBRARY DESTINATION strew COMPONENT python EXCLUDE_FROM_ALL)
