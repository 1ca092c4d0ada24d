find_package(fmt REQUIRED)

add_library(cube_attention STATIC)
cube_add_sources(cube_attention src)
add_library(Cube::attention ALIAS cube_attention)
_cube_use_plugin(cube_attention)
target_include_directories(cube_attention
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(cube_attention PUBLIC cube_matmul PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)
add_dependencies(cubecc cube_attention)

cube_link_headers()
