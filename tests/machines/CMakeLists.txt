# Other people's machines, as a stand-in driver and stand-in NVRTCs describe them.
set(folder ${PROJECT_BINARY_DIR}/tests/stand_in)

add_executable(cube_machines_tests driver_test.cpp library_kernels_test.cpp nvrtc_test.cpp
                                   variants_test.cpp)
cube_enable(cube_machines_tests)
target_include_directories(cube_machines_tests PRIVATE ..)
target_link_libraries(cube_machines_tests PRIVATE GTest::gmock_main ${CMAKE_DL_LIBS})
target_compile_options(cube_machines_tests PRIVATE -fPIC)
target_precompile_headers(cube_machines_tests REUSE_FROM cube_test_support)

# add_stand_in(<name> <version> <source>) builds lib<name>.so.<version>, where no loader looks.
function(add_stand_in name version source)
  set(target cube_stand_in_${name}_${version})
  add_library(${target} SHARED stand_in/${source})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                                             LIBRARY_OUTPUT_DIRECTORY ${folder} SKIP_BUILD_RPATH ON)
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(cube_machines_tests ${target})
endfunction()

function(add_stand_in_nvrtc major minor)
  add_stand_in(nvrtc ${major} nvrtc.cpp)
  target_compile_definitions(cube_stand_in_nvrtc_${major} PRIVATE MAJOR=${major} MINOR=${minor})
  add_stand_in(nvrtc-builtins ${major}.${minor} builtins.cpp)
endfunction()

add_stand_in(cuda 1 driver.cpp)
# 12.3 is the last without mma on fp8. No installed built-ins can pass for those of 13.99.
add_stand_in_nvrtc(11 99)
add_stand_in_nvrtc(12 3)
add_stand_in_nvrtc(13 99)

# scripts/test-nvrtc runs the rest, with real NVRTCs.
add_test(NAME machines COMMAND cube_machines_tests --gtest_filter=-*LibraryKernels*)
