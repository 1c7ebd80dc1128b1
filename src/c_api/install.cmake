# The library, its headers, a CMake package and a pkg-config file. Both of those find the rest by
# relative paths, so `cmake --install --prefix` works and the installed tree may be moved.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/strew)
install(TARGETS strew_shared strew_cpp EXPORT strew COMPONENT library)
install(TARGETS strew_archive COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/strew TYPE INCLUDE COMPONENT library)
install(EXPORT strew NAMESPACE strew:: FILE strewConfig.cmake DESTINATION ${package_dir}
  COMPONENT library)
write_basic_package_version_file(strewConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/strewConfigVersion.cmake DESTINATION ${package_dir}
  COMPONENT library)

set(prefix ${CMAKE_INSTALL_PREFIX})
cmake_path(RELATIVE_PATH prefix BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
  OUTPUT_VARIABLE pc_to_prefix)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${prefix}
  OUTPUT_VARIABLE pc_libdir)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${prefix}
  OUTPUT_VARIABLE pc_includedir)
# What a program that links libstrew.a needs besides.
set(pc_private ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
get_target_property(linked strew_static INTERFACE_LINK_LIBRARIES)
# Every linker adds c, and gcc_s unless the whole program is static.
list(FILTER pc_private EXCLUDE REGEX "^-|/|^(c|gcc_s)$")
list(REMOVE_DUPLICATES pc_private)
list(TRANSFORM pc_private PREPEND -l)
if(CUDA_cudart_static_LIBRARY IN_LIST linked)
  cmake_path(GET CUDA_cudart_static_LIBRARY PARENT_PATH cuda_libdir)
  list(PREPEND pc_private -L${cuda_libdir} -lcudart_static -ldl -lrt)
endif()
list(JOIN pc_private " " pc_private)
configure_file(strew.pc.in strew.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/strew.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
  COMPONENT library)
