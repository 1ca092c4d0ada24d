# cube_link_headers([<folder>...])
#
# Links each entry of cube/, in this folder's include/ and in the others, into the build tree's
# include/cube/, where cubecc looks.
function(cube_link_headers)
  set(destination ${PROJECT_BINARY_DIR}/include/cube)
  # Through a link, the entries would be written into the source tree.
  if(IS_SYMLINK ${destination})
    file(REMOVE ${destination})
  endif()
  file(MAKE_DIRECTORY ${destination})
  list(TRANSFORM ARGN APPEND /cube/*)
  file(GLOB entries CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/include/cube/* ${ARGN})
  foreach(entry IN LISTS entries)
    cmake_path(GET entry FILENAME name)
    file(CREATE_LINK ${entry} ${destination}/${name} SYMBOLIC)
  endforeach()
endfunction()
