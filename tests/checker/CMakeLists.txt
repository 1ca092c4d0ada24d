# These open the CPU device themselves, and reach into the runtime to take waits out of a kernel.
add_executable(cube_checker_tests faults_test.cpp hopper_test.cpp iterations_test.cpp
                                  orders_test.cpp unset_test.cpp)
cube_enable(cube_checker_tests)
target_link_libraries(cube_checker_tests PRIVATE cube_test_support)
target_include_directories(cube_checker_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
target_compile_definitions(cube_checker_tests PRIVATE CUBE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(cube_checker_tests PRIVATE -fPIC)
add_test(NAME checker COMMAND cube_checker_tests)
