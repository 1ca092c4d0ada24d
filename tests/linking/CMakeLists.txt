add_library(cube_test_sample STATIC library/sample.cpp)
cube_enable(cube_test_sample)

set(identity 0)
foreach(name first second)
  math(EXPR identity "${identity} + 1")
  add_library(cube_test_${name} SHARED library/identify.cpp)
  cube_enable(cube_test_${name})
  target_compile_definitions(cube_test_${name} PRIVATE IDENTITY=${identity} ENTRY=identity_of_${name})
endforeach()

cube_add_tests(linking cube_test_sample cube_test_first cube_test_second)
