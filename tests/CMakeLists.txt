find_package(GTest REQUIRED)

# The tests are built without optimisation, which halves their build. Their kernels are unaffected.
add_compile_options(-O0 -UNDEBUG)

add_library(cube_test_support STATIC support/main.cpp)
cube_enable(cube_test_support)
target_include_directories(cube_test_support PUBLIC .)
target_link_libraries(cube_test_support PUBLIC GTest::gmock)
target_precompile_headers(cube_test_support PRIVATE <gmock/gmock.h> <vector> <string> <cmath>)

# cube_add_tests(<folder> [<library>...])
#
# Builds the files of a folder into cube_<folder>_tests, and runs that on each device.
function(cube_add_tests folder)
  set(target cube_${folder}_tests)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*.cpp)
  add_executable(${target} ${sources})
  cube_enable(${target})
  target_link_libraries(${target} PRIVATE cube_test_support ${ARGN})
  target_compile_options(${target} PRIVATE -fPIC)
  target_precompile_headers(${target} REUSE_FROM cube_test_support)

  set(environment CUBE_DEVICE=cpu CUBE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache)
  if(CUDAToolkit_FOUND)
    list(APPEND environment CUBE_PRECOMPILE=sm_90a)
  endif()
  add_test(NAME ${folder}.cpu COMMAND ${target})
  set_tests_properties(${folder}.cpu PROPERTIES ENVIRONMENT "${environment}")
  add_test(NAME ${folder}.host COMMAND ${target})
  set_tests_properties(${folder}.host PROPERTIES
                       ENVIRONMENT "CUBE_DEVICE=host;CUBE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
  add_test(NAME ${folder}.cuda COMMAND ${target} --gpu)
  set_tests_properties(${folder}.cuda PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
endfunction()

add_subdirectory(compiler)
add_subdirectory(docs)
add_subdirectory(formats)
add_subdirectory(linking)
add_subdirectory(random)
cube_add_tests(language)
# NVRTC takes minutes over its kernels, so they are compiled in a long test.
get_test_property(language.cpu ENVIRONMENT precompiling)
add_test(NAME language.nvrtc COMMAND cube_language_tests)
set_tests_properties(language.nvrtc PROPERTIES ENVIRONMENT "${precompiling}" LABELS long)
set_tests_properties(language.cpu PROPERTIES ENVIRONMENT CUBE_DEVICE=cpu)
cube_add_tests(builtins)
cube_add_tests(optimize)
target_include_directories(cube_optimize_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
# These run again through the passes that a GPU's kernels take.
foreach(suite optimize language builtins)
  add_test(NAME ${suite}.optimized COMMAND cube_${suite}_tests)
  set_tests_properties(${suite}.optimized PROPERTIES ENVIRONMENT "CUBE_DEVICE=cpu;CUBE_CPU_OPTIMIZE=1")
endforeach()
add_subdirectory(checker)

# Each of these files has flags of its own, and the program flushes subnormal numbers.
cube_add_tests(fast_math)
target_link_options(cube_fast_math_tests PRIVATE -ffast-math)
function(cube_compile_with file)
  set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()
cube_compile_with(fast_math/flag_test.cpp -ffast-math)
cube_compile_with(fast_math/functions_flag_test.cpp -fapprox-func)
cube_compile_with(fast_math/library_test.cpp -ffast-math -O1)

# A kernel that is compiled apart from the views that it is launched with.
add_library(cube_test_kernels STATIC std/library/scale_lines.cpp)
cube_enable(cube_test_kernels)
cube_add_tests(std cube_test_kernels)
add_test(NAME std.twins COMMAND cubecc --emit-twins ${CMAKE_CURRENT_SOURCE_DIR}/std/library/twins.cpp)
string(JOIN ".*" twins " ViewMutExpand::__expand_slice_mut_method"
       " ViewMutExpand::__expand_read_checked_method"
       " ErasedViewMutExpand::__expand_write_line_method")
set_tests_properties(std.twins PROPERTIES PASS_REGULAR_EXPRESSION "${twins}")
cube_add_tests(matmul)
cube_add_tests(tiles)
cube_add_tests(attention)
cube_add_tests(products)
cube_add_tests(algorithms)
# Clang 19 warns of what libstdc++ 12's own stable_sort calls.
target_compile_options(cube_algorithms_tests PRIVATE -Wno-deprecated-declarations)
# Their many kernels take NVRTC minutes. scripts/test-nvrtc compiles a few for each GPU.
set_tests_properties(algorithms.cpu attention.cpu products.cpu PROPERTIES ENVIRONMENT CUBE_DEVICE=cpu)
set_tests_properties(algorithms.host attention.host products.host PROPERTIES LABELS long)
add_subdirectory(runtime)
add_subdirectory(machines)
