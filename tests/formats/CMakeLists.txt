add_executable(cube_formats_tests formats_test.cpp)
target_link_libraries(cube_formats_tests PRIVATE Cube::runtime GTest::gmock_main)
target_compile_definitions(cube_formats_tests PRIVATE STORED="${CMAKE_CURRENT_SOURCE_DIR}/stored")
add_test(NAME formats COMMAND cube_formats_tests)
