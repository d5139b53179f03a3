include(CMakeFindDependencyMacro)
find_dependency(Eigen3 NO_MODULE PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/lineal-targets.cmake)
