# Each example checks its own result, so it is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  cube_enable(example_${name})
  add_test(NAME example.${name} COMMAND example_${name})
endforeach()
add_subdirectory(interop)
