find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(cube-bench)
cube_add_sources(cube-bench src suites)
cube_enable(cube-bench)
target_include_directories(cube-bench PRIVATE . src ${PROJECT_SOURCE_DIR}/examples)
target_compile_definitions(cube-bench PRIVATE CUBE_NVCC="${CUDAToolkit_NVCC_EXECUTABLE}"
                           CUBE_CLANG="${CMAKE_CXX_COMPILER}"
                           CUBE_BENCH_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")
# Before the libraries, which nvcc's objects need.
add_subdirectory(workloads)
target_link_libraries(cube-bench PRIVATE CUDA::cudart_static CUDA::cublas CUDA::cublasLt
                                         fmt::fmt-header-only nlohmann_json::nlohmann_json)
add_dependencies(cube-bench cubecc)

# The runtime suite loads NVRTC itself, and gives it the options that the runtime does.
set_source_files_properties(suites/runtime.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/runtime/src
  COMPILE_DEFINITIONS CUBE_NVRTC_LIBRARY="libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}")

# Clang 19 warns of what libstdc++ 12's own stable_sort calls.
target_compile_options(cube-bench PRIVATE -Wno-deprecated-declarations)

add_executable(cube-fit fit/fit.cpp)
cube_enable(cube-fit)
target_include_directories(cube-fit PRIVATE ${PROJECT_SOURCE_DIR}/matmul/src)
target_link_libraries(cube-fit PRIVATE fmt::fmt-header-only)
