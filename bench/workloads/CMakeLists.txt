# The workloads of the cpp suite. Each compiler builds them all, and those in float/ once more with
# fast math. No flag for that may reach the linker, which would then flush subnormals on the host.
set(CUBE_BENCH_ARCHITECTURE sm_90 CACHE STRING "The oldest GPU that runs nvcc's side of the cpp suite")

file(GLOB all_sources CONFIGURE_DEPENDS */*.cpp)
file(GLOB float_sources CONFIGURE_DEPENDS float/*.cpp)
set(folders ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/bench/src)

find_package(OpenMP QUIET)
if(OpenMP_CXX_FOUND)
  add_library(cube_bench_openmp MODULE ${all_sources} ../openmp/peers.cpp ../src/workload.cpp)
  target_include_directories(cube_bench_openmp PRIVATE ${folders})
  target_compile_options(cube_bench_openmp PRIVATE -O3 -march=native -fno-math-errno -fvisibility=hidden)
  target_link_libraries(cube_bench_openmp PRIVATE OpenMP::OpenMP_CXX)
  set_target_properties(cube_bench_openmp PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_dependencies(cube-bench cube_bench_openmp)
endif()

# nvcc needs a host compiler that it knows.
execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -arch=${CUBE_BENCH_ARCHITECTURE}
                        -E -x cu ${CMAKE_CURRENT_SOURCE_DIR}/with_nvcc.cuh -I${PROJECT_SOURCE_DIR}/bench/src
                RESULT_VARIABLE nvcc_status OUTPUT_QUIET ERROR_QUIET)
if(NOT nvcc_status EQUAL 0)
  message(STATUS "Cube: nvcc is missing or does not work, so cube-bench has no cpp workloads and no algorithms suite.")
  return()
endif()

function(build_with_cube name sources)
  add_library(${name} OBJECT ${sources})
  cube_enable(${name})
  target_include_directories(${name} PRIVATE ${folders})
  target_compile_options(${name} PRIVATE ${ARGN})
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
  target_link_libraries(cube-bench PRIVATE ${name})
endfunction()

function(build_with_nvcc name sources)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${name})
  list(TRANSFORM sources REPLACE "(.+)" "#include \"\\1\"\n")
  string(JOIN "" includes ${sources})
  file(CONFIGURE OUTPUT ${stem}.cu CONTENT "${includes}" @ONLY)
  list(TRANSFORM folders PREPEND -I)
  # Eigen sets off warning 20012, by marking defaulted functions for the device.
  add_custom_command(OUTPUT ${stem}.o DEPENDS ${stem}.cu DEPFILE ${stem}.d
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE} -O3 -std=c++20 -DNDEBUG
            -arch=${CUBE_BENCH_ARCHITECTURE} --expt-relaxed-constexpr -Xcompiler -fPIC ${ARGN}
            -diag-suppress=20012 ${folders} -MD -MF ${stem}.d -c ${stem}.cu -o ${stem}.o
    COMMENT "Building ${name} with nvcc" VERBATIM)
  add_custom_target(${name} DEPENDS ${stem}.o)
  add_dependencies(cube-bench ${name})
  target_link_libraries(cube-bench PRIVATE ${stem}.o)
endfunction()

# The linker keeps the first copy of an inline function of the host's, so the precise ones go first.
build_with_cube(cube_workloads "${all_sources}")
build_with_cube(cube_workloads_fast "${float_sources}" -DBENCH_FAST_MATH -ffast-math)
build_with_nvcc(nvcc_workloads "${all_sources}")
build_with_nvcc(nvcc_workloads_fast "${float_sources}" -DBENCH_FAST_MATH --use_fast_math)

# The algorithms suite needs nvcc too, for CUB.
build_with_cube(cube_algorithms_suite ${PROJECT_SOURCE_DIR}/bench/cub/suite.cpp)
target_link_libraries(cube_algorithms_suite PRIVATE CUDA::toolkit fmt::fmt-header-only)
build_with_nvcc(nvcc_cub ${PROJECT_SOURCE_DIR}/bench/cub/calls.cu)
