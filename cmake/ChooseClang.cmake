# Cube is built by the clang that will load its plugin. Unless the user has named a compiler, this
# takes the first clang that is installed together with its development headers: the conda
# environment's, then Debian's numbered ones, then the system's only one.
if(SKBUILD AND NOT "$ENV{CXX}" MATCHES clang)
  # pip's build names the compiler that built Python.
  unset(ENV{CXX})
endif()
if(NOT DEFINED CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX} AND NOT DEFINED CMAKE_TOOLCHAIN_FILE)
  foreach(prefix $ENV{CONDA_PREFIX} /usr/lib/llvm-19 /usr/lib/llvm-20 /usr/lib/llvm-21
                 /usr/lib/llvm-22 /usr/local /usr)
    string(REGEX REPLACE "^/usr/lib/llvm(-..)/bin/(.*)" "/usr/bin/\\2\\1" clang ${prefix}/bin/clang++)
    if(EXISTS ${clang} AND EXISTS ${prefix}/include/clang/AST)
      set(CMAKE_CXX_COMPILER ${clang} CACHE FILEPATH "The C++ compiler")
      break()
    endif()
  endforeach()
endif()
