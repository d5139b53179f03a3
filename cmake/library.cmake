# lineal::lineal, for C++ projects that use find_package or add_subdirectory.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(LINEAL_ISA baseline CACHE STRING "The C++ library's instruction set: baseline, v3 or v4")
lineal_add_core(lineal ${LINEAL_ISA})
add_library(lineal::lineal ALIAS lineal)

if(PROJECT_IS_TOP_LEVEL)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lineal)
  install(TARGETS lineal EXPORT lineal INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY cpp/include/ TYPE INCLUDE)
  install(EXPORT lineal NAMESPACE lineal:: FILE lineal-targets.cmake DESTINATION ${package_dir})
  write_basic_package_version_file(lineal-config-version.cmake COMPATIBILITY SameMinorVersion)
  install(FILES cmake/lineal-config.cmake ${PROJECT_BINARY_DIR}/lineal-config-version.cmake
          DESTINATION ${package_dir})
endif()
