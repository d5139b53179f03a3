# The C++ core as a static library, for one instruction set.

function(lineal_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    CXX_SCAN_FOR_MODULES OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include>)
  target_link_libraries(${target} PUBLIC Eigen3::Eigen Threads::Threads)
  # One alignment for every instruction set lets Eigen objects pass between code built for any two.
  target_compile_definitions(${target} PUBLIC EIGEN_MAX_ALIGN_BYTES=64 PRIVATE EIGEN_DONT_PARALLELIZE)
  # Contracting a * b + c behind the code's back would break double-double arithmetic.
  target_compile_options(${target} PUBLIC -ffp-contract=off PRIVATE
    -fno-math-errno -ffunction-sections -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
    # GCC 12 warns about its own AVX-512 header.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-uninitialized>
    $<$<BOOL:${LINEAL_WERROR}>:-Werror>)
  if(LINEAL_SANITIZE)
    target_compile_options(${target} PRIVATE
      -O1 -g1 -UNDEBUG -fsanitize=${LINEAL_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PUBLIC -fsanitize=${LINEAL_SANITIZE})
  endif()
endfunction()

function(lineal_add_core target isa)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cpp/src/*.cpp)
  add_library(${target} STATIC ${sources})
  # Eigen gains nothing from -O3 but takes far longer to compile. The kernels unroll by hand.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O2>
    $<$<CXX_COMPILER_ID:GNU>:-ftree-vectorize>)
  lineal_configure(${target})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
  # Most of the compile time goes into Eigen templates that the files of a folder have in common.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${LINEAL_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  if(NOT isa STREQUAL baseline)
    # Public, because Eigen compiled for two instruction sets must not meet in one program.
    target_compile_options(${target} PUBLIC -march=x86-64-${isa})
  endif()
endfunction()
