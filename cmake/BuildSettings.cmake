if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang"
   OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19
   OR CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 23)
  message(FATAL_ERROR
    "Cube needs clang 19 to 22, and the compiler is ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Install clang-19, libclang-19-dev and llvm-19-dev, and "
    "configure a fresh build folder with -DCMAKE_CXX_COMPILER=clang++-19. Where those are not the "
    "packages' names, scripts/setup says what to install.")
endif()

string(REGEX MATCH "^[0-9]+" CUBE_CLANG_MAJOR ${CMAKE_CXX_COMPILER_VERSION})

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The build tree has the layout of an installed one.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wextra-semi -Wimplicit-fallthrough
                    -Werror=switch -Wno-missing-field-initializers)
if(CUBE_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()
# Without this, ccache would see a new precompiled header in every build.
add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
