find_package(fmt REQUIRED)

# The kernels are templates. What is compiled here is their planning, which needs no plugin.
add_library(cube_std STATIC)
cube_add_sources(cube_std src)
add_library(Cube::std ALIAS cube_std)
target_include_directories(cube_std PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(cube_std PUBLIC cube_runtime PRIVATE $<BUILD_INTERFACE:fmt::fmt-header-only>)

cube_link_headers()
