# libstrew, the shared library with the C and C++ interfaces. The Python wheel has no use for it.
if(SKBUILD)
  return()
endif()

include(GNUInstallDirs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(strew_shared SHARED ${sources})
target_include_directories(strew_shared
  PRIVATE ${PROJECT_SOURCE_DIR}/src
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
            $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(strew_shared PRIVATE STREW_VERSION="${PROJECT_VERSION}")
target_compile_definitions(strew_shared PRIVATE $<$<BOOL:${WIN32}>:NOMINMAX>) # TEMP
# The C structs have no default member initialisers; a field left out is meant to be zero.
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Wno-missing-field-initializers)
# Every layer, with whatever it links.
target_link_libraries(strew_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,strew_static>)
set_target_properties(strew_shared PROPERTIES
  OUTPUT_NAME strew EXPORT_NAME c VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
  DEFINE_SYMBOL STREW_EXPORTS)
if(NOT APPLE AND NOT WIN32)  # which export only what is marked
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  # nodelete: the pool's threads run the library's code, so dlclose must not unmap it.
  target_link_options(strew_shared PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
  set_target_properties(strew_shared PROPERTIES LINK_DEPENDS ${exports})
endif()

# strew::strew is strew::c with the standard that the C++ headers need.
add_library(strew_cpp INTERFACE)
target_link_libraries(strew_cpp INTERFACE strew_shared)
target_compile_features(strew_cpp INTERFACE cxx_std_20)
set_target_properties(strew_cpp PROPERTIES EXPORT_NAME strew)
add_library(strew::c ALIAS strew_shared)
add_library(strew::strew ALIAS strew_cpp)

# libstrew.a, of the same objects. A Rust crate cannot tell its users where a shared library lies.
get_property(objects GLOBAL PROPERTY STREW_LAYERS)
list(TRANSFORM objects REPLACE ".+" "$<TARGET_OBJECTS:\\0>")
add_library(strew_archive STATIC $<TARGET_OBJECTS:strew_shared> ${objects})
set_target_properties(strew_archive PROPERTIES OUTPUT_NAME strew LINKER_LANGUAGE CXX)

include(install.cmake)

if(STREW_BUILD_TESTS)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/c_api ${PROJECT_BINARY_DIR}/tests/c_api)
endif()
