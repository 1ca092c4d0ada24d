# Cube is built by the clang that will load its plugin. Unless the user has named a compiler, this
# takes the first clang that is installed together with its development headers.
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT DEFINED CMAKE_TOOLCHAIN_FILE)
  foreach(version 19 20 21 22)
    if(EXISTS /usr/bin/clang++-${version} AND EXISTS /usr/lib/llvm-${version}/include/clang/AST)
      set(CMAKE_CXX_COMPILER /usr/bin/clang++-${version} CACHE FILEPATH "The C++ compiler")
      break()
    endif()
  endforeach()
endif()
