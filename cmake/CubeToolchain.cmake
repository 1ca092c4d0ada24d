# Makes cubecc the C++ compiler, so that any source may hold kernels:
#
#   cmake --toolchain <prefix>/lib/cmake/Cube/CubeToolchain.cmake ...
get_filename_component(_cube_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(CMAKE_CXX_COMPILER "${_cube_prefix}/bin/cubecc")
set(Cube_DIR "${CMAKE_CURRENT_LIST_DIR}")
# The scanner does not run cubecc, and so would not find the headers that it adds.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
