# The whole library, for the Python module and the tests to link.
add_library(strew_static STATIC)
target_link_libraries(strew_static PUBLIC strew_flags Threads::Threads)

# Adds one layer of the library as the object library strew_NAME.
function(strew_add_layer name)
  add_library(strew_${name} OBJECT ${ARGN})
  target_link_libraries(strew_${name} PRIVATE strew_flags)
  target_include_directories(strew_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_sources(strew_static PRIVATE $<TARGET_OBJECTS:strew_${name}>)
  set_property(GLOBAL APPEND PROPERTY STREW_LAYERS strew_${name})
endfunction()

foreach(layer core forms dialects reference cpu call segments)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources)
    strew_add_layer(${layer} ${sources})
  endif()
endforeach()
target_compile_definitions(strew_call PRIVATE STREW_VERSION="${PROJECT_VERSION}")
