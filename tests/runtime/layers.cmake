# Fails if a file of the runtime includes one from a layer that it should not know.
# Usage: cmake -DSOURCES=<runtime/src> -P layers.cmake
cmake_minimum_required(VERSION 3.25)

# From the bottom. Every other folder is on top of these, and knows no other such folder.
set(layers ir optimize expand builtins client)

file(GLOB_RECURSE files RELATIVE ${SOURCES} ${SOURCES}/*.?pp)
if(NOT "client/client.cpp" IN_LIST files)
  message(FATAL_ERROR "${SOURCES} is not the runtime's sources")
endif()
list(REMOVE_ITEM files devices.cpp)
foreach(file IN LISTS files)
  string(REGEX REPLACE "/.*" "" folder ${file})
  list(FIND layers ${folder} height)
  # A length of -1 takes them all.
  list(SUBLIST layers 0 ${height} known)
  file(STRINGS ${SOURCES}/${file} includes REGEX "^#include \".*/")
  foreach(include IN LISTS includes)
    string(REGEX REPLACE "^#include \"([^/]*)/.*" "\\1" used ${include})
    if(NOT used IN_LIST known AND NOT used STREQUAL folder AND NOT used STREQUAL "cube")
      message(SEND_ERROR "${file} has ${include}, which is not beneath it")
    endif()
  endforeach()
endforeach()
