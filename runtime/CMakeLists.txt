find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(CUBE_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(cube_runtime STATIC)
cube_add_sources(cube_runtime src)
add_library(Cube::runtime ALIAS cube_runtime)
target_compile_features(cube_runtime PUBLIC cxx_std_20)
target_include_directories(cube_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                        PRIVATE src ${CUBE_XXHASH_INCLUDE_DIR})

# It does a device's arithmetic, whatever flags the project around it is built with.
target_compile_options(cube_runtime PRIVATE -fno-fast-math)

# The host device loads LLVM at run time, and looks first beside the clang that builds it.
file(REAL_PATH ${CMAKE_CXX_COMPILER} compiler)
cmake_path(GET compiler PARENT_PATH compiler_folder)
cmake_path(SET llvm_library NORMALIZE ${compiler_folder}/../lib/libLLVM.so.${CUBE_CLANG_MAJOR}.1)
set(CUBE_LLVM_LIBRARY ${llvm_library} CACHE STRING "Where the host device looks first for LLVM")
target_compile_definitions(cube_runtime PRIVATE CUBE_LLVM_LIBRARY="${CUBE_LLVM_LIBRARY}")

# The dependencies are used as headers alone, so that programs link nothing but this archive.
target_compile_definitions(cube_runtime PRIVATE XXH_INLINE_ALL)
target_link_libraries(cube_runtime PRIVATE
  $<BUILD_INTERFACE:fmt::fmt-header-only> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
  ${CMAKE_DL_LIBS} pthread)
# A file that is compiled alone must include all that it uses, which this would hide.
if(NOT DEFINED CMAKE_UNITY_BUILD OR CMAKE_UNITY_BUILD)
  target_precompile_headers(cube_runtime PRIVATE <fmt/format.h> <algorithm> <array> <bit> <deque> <map>
                            <memory> <mutex> <optional> <span> <string> <unordered_map> <vector>)
endif()

# For scripts/sanitize. It reaches whatever links the runtime, and not the plugin, which clang loads.
set(CUBE_SANITIZE "" CACHE STRING "Sanitizers for the runtime, such as address,undefined")
if(CUBE_SANITIZE)
  target_compile_options(cube_runtime PUBLIC -fsanitize=${CUBE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(cube_runtime PUBLIC -fsanitize=${CUBE_SANITIZE})
endif()

# Programs include a header without its group, as <cube/array.hpp>.
set(short_names ${CMAKE_CURRENT_BINARY_DIR}/include)
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include include/cube/*/*.hpp)
list(FILTER headers EXCLUDE REGEX /detail/)
foreach(header IN LISTS headers)
  cmake_path(GET header FILENAME name)
  file(CONFIGURE OUTPUT ${short_names}/cube/${name}
       CONTENT "#pragma once\n#include \"${header}\"  // IWYU pragma: export\n")
endforeach()
target_include_directories(cube_runtime INTERFACE $<BUILD_INTERFACE:${short_names}>)

cube_link_headers(${short_names})
