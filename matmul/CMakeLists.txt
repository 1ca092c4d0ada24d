find_package(fmt REQUIRED)

add_library(cube_matmul STATIC)
cube_add_sources(cube_matmul src)
add_library(Cube::matmul ALIAS cube_matmul)
_cube_use_plugin(cube_matmul)
target_include_directories(cube_matmul
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(cube_matmul PUBLIC cube_std PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
add_dependencies(cubecc cube_matmul)

cube_link_headers()
