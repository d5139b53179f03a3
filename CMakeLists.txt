cmake_minimum_required(VERSION 3.24...4.0)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(lineal VERSION ${version} LANGUAGES CXX)

if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  set(building_wheel ON)
endif()
option(LINEAL_PYTHON "Build the Python extension modules" ${building_wheel})
option(LINEAL_UNITY "Compile each folder as one unit, which shortens a full build" ON)
option(LINEAL_WERROR "Treat compiler warnings as errors" OFF)
set(LINEAL_ISAS host CACHE STRING
    "Python modules to build: host (baseline and this CPU's best), all, or a list of baseline, v3, v4")
set(LINEAL_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# The suffix finds the copy in the cmeel-eigen wheel, when the system has none.
find_package(Eigen3 REQUIRED NO_MODULE GLOBAL PATH_SUFFIXES cmeel.prefix/share/eigen3/cmake)
find_package(Threads REQUIRED)

include(cmake/core.cmake)
if(LINEAL_PYTHON)
  include(cmake/python.cmake)
else()
  include(cmake/library.cmake)
endif()
