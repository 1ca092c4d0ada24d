// libcube.so is made of the static libraries alone, but CMake asks for a source.
