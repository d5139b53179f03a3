cmake_minimum_required(VERSION 3.24...4.0)
project(fit_line LANGUAGES CXX)

find_package(lineal CONFIG)
if(NOT lineal_FOUND)
  add_subdirectory(../.. lineal)
endif()

add_executable(fit_line fit_line.cpp)
target_link_libraries(fit_line PRIVATE lineal::lineal)
