# The headers must be those of the compiler itself, since that is what loads the plugin.
file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH compiler_folder)
find_path(CUBE_CLANG_INCLUDE_DIR clang/Frontend/FrontendPluginRegistry.h
          HINTS ${compiler_folder}/../include /usr/lib/llvm-${CUBE_CLANG_MAJOR}/include NO_DEFAULT_PATH)
if(NOT CUBE_CLANG_INCLUDE_DIR OR NOT EXISTS ${CUBE_CLANG_INCLUDE_DIR}/llvm/Config/llvm-config.h)
  message(FATAL_ERROR "The development headers of clang ${CUBE_CLANG_MAJOR} were not found. Install "
                      "libclang-${CUBE_CLANG_MAJOR}-dev and llvm-${CUBE_CLANG_MAJOR}-dev.")
endif()

add_library(cube_plugin_code STATIC)
cube_add_sources(cube_plugin_code src)
set_target_properties(cube_plugin_code PROPERTIES ARCHIVE_OUTPUT_DIRECTORY .)
target_include_directories(cube_plugin_code PRIVATE src)
target_include_directories(cube_plugin_code SYSTEM PRIVATE ${CUBE_CLANG_INCLUDE_DIR})
target_precompile_headers(cube_plugin_code PRIVATE src/clang.hpp)
target_compile_definitions(cube_plugin_code PRIVATE NDEBUG)
# It runs inside clang, which has no sanitizer runtime and may have no RTTI.
target_compile_options(cube_plugin_code PRIVATE -O1 -fno-rtti -fno-exceptions -fno-sanitize=all)

# References to clang are made weak, so that in another version the plugin still loads, and gets as
# far as saying so.
set(weakened ${CMAKE_CURRENT_BINARY_DIR}/weakened.a)
add_custom_command(OUTPUT ${weakened} DEPENDS cube_plugin_code VERBATIM
  COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z*4llvm* --weaken-symbol=_Z*5clang*
          $<TARGET_FILE:cube_plugin_code> ${weakened})

add_library(cube_plugin MODULE version_check.cpp ${weakened})
add_library(Cube::plugin ALIAS cube_plugin)
set_target_properties(cube_plugin PROPERTIES CUBE_CLANG_MAJOR ${CUBE_CLANG_MAJOR})
target_include_directories(cube_plugin SYSTEM PRIVATE ${CUBE_CLANG_INCLUDE_DIR})
target_compile_options(cube_plugin PRIVATE -fno-sanitize=all)
target_link_options(cube_plugin PRIVATE -fno-sanitize=all)
target_link_libraries(cube_plugin PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,${weakened}>)

# Ninja compiles a target's sources without waiting for its libraries, but it does wait for this.
add_custom_target(cube_plugin_ready DEPENDS cube_plugin)

add_executable(cubecc cubecc.cpp)
add_executable(Cube::cubecc ALIAS cubecc)
target_compile_definitions(cubecc PRIVATE CUBE_VERSION="${PROJECT_VERSION}"
                                          CUBE_CLANG="${CMAKE_CXX_COMPILER}"
                                          CUBE_CLANG_MAJOR="${CUBE_CLANG_MAJOR}")
add_dependencies(cubecc cube_plugin cube_runtime)
configure_file(self_check.cpp ${PROJECT_BINARY_DIR}/share/cube/self_check.cpp COPYONLY)
