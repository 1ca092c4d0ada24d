# The runtime's tests reach into its sources, start a program, and load two shared libraries.
cube_add_tests(runtime ${CMAKE_DL_LIBS})
target_include_directories(cube_runtime_tests PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
if(CUDAToolkit_FOUND)
  target_link_libraries(cube_runtime_tests PRIVATE CUDA::cudart_static)
else()
  set_source_files_properties(cuda_test.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

add_executable(cube_test_program programs/program.cpp)
foreach(edition 1 2)
  add_library(cube_test_edition${edition} MODULE programs/library.cpp)
  target_compile_definitions(cube_test_edition${edition} PRIVATE EDITION=${edition})
endforeach()
foreach(target cube_test_program cube_test_edition1 cube_test_edition2)
  cube_enable(${target})
  add_dependencies(cube_runtime_tests ${target})
endforeach()

add_test(NAME runtime.layers COMMAND ${CMAKE_COMMAND} -DSOURCES=${PROJECT_SOURCE_DIR}/runtime/src
                                     -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)
