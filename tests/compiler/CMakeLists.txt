add_executable(cube_compiler_tests builds_test.cpp diagnostics_test.cpp hosts_test.cpp
                                   matmul_test.cpp packages_test.cpp)
target_link_libraries(cube_compiler_tests PRIVATE GTest::gmock_main)
target_include_directories(cube_compiler_tests PRIVATE ..)
target_compile_definitions(cube_compiler_tests PRIVATE
  CUBE_SOURCE="${PROJECT_SOURCE_DIR}" CUBE_PREFIX="${PROJECT_BINARY_DIR}"
  CUBE_CLANG="${CMAKE_CXX_COMPILER}" CUBE_CMAKE="${CMAKE_COMMAND}")
add_dependencies(cube_compiler_tests cubecc)
add_test(NAME compiler COMMAND cube_compiler_tests --gtest_filter=-Packages.*)
add_test(NAME packages COMMAND cube_compiler_tests --gtest_filter=Packages.*)
set_tests_properties(packages PROPERTIES LABELS long)
