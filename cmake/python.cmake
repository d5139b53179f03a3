# One extension module per instruction set, and the probe that chooses among them.

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(isas ${LINEAL_ISAS})
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR CMAKE_OSX_ARCHITECTURES MATCHES arm64)
  set(isas baseline)
elseif(isas STREQUAL all OR (isas STREQUAL host AND CMAKE_CROSSCOMPILING))
  set(isas baseline v3 v4)
elseif(isas STREQUAL host)
  try_run(host_level probe_compiled ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/cpp/bindings/probe.cpp
          COMPILE_DEFINITIONS -DLINEAL_PROBE_PROGRAM)
  set(isas baseline)
  if(host_level MATCHES "^[34]$")
    list(APPEND isas v${host_level})
  endif()
endif()

Python_add_library(_probe MODULE WITH_SOABI cpp/bindings/probe.cpp)
install(TARGETS _probe DESTINATION lineal/_core)

# The bindings only convert and call, so they are compiled once, for the baseline.
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
list(FILTER binding_sources EXCLUDE REGEX "probe\\.cpp$")
add_library(bindings OBJECT ${binding_sources})
target_compile_options(bindings PRIVATE $<$<CONFIG:Release>:-O1>)
lineal_configure(bindings)
target_link_libraries(bindings PUBLIC pybind11::module)
set_target_properties(bindings PROPERTIES UNITY_BUILD ${LINEAL_UNITY} UNITY_BUILD_BATCH_SIZE 0)

foreach(isa IN LISTS isas)
  lineal_add_core(core_${isa} ${isa})
  Python_add_library(native_${isa} MODULE WITH_SOABI)
  # The core comes first, so that its copy of an inline function is the one that is kept.
  target_sources(native_${isa} PRIVATE $<TARGET_OBJECTS:core_${isa}>)
  target_link_libraries(native_${isa} PRIVATE bindings)
  target_link_options(native_${isa} PRIVATE
    $<IF:$<PLATFORM_ID:Darwin>,LINKER:-dead_strip,LINKER:--gc-sections>)
  set_target_properties(native_${isa} PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${isa})
  install(TARGETS native_${isa} DESTINATION lineal/_core/${isa})
endforeach()
