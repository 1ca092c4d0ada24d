cmake_minimum_required(VERSION 3.25)
include(cmake/ChooseClang.cmake)
project(Cube VERSION 0.1.0 LANGUAGES CXX)

option(CUBE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(CUBE_BUILD_BENCH "Build cube-bench, which needs the CUDA toolkit" ${PROJECT_IS_TOP_LEVEL})
option(CUBE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})

include(cmake/BuildSettings.cmake)
include(cmake/CubeEnable.cmake)

find_package(CUDAToolkit QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "Cube: no CUDA toolkit was found. Kernels will run on the CPU device, and "
                 "cube-bench is left out.")
endif()

add_subdirectory(runtime)
add_subdirectory(plugin)
if(CUBE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(CUBE_BUILD_BENCH AND CUDAToolkit_FOUND)
  add_subdirectory(bench)
endif()
if(CUBE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
