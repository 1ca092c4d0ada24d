# cube_link_headers()
#
# Links each entry of this folder's include/cube/ into the build tree's, where cubecc looks.
function(cube_link_headers)
  set(destination ${PROJECT_BINARY_DIR}/include/cube)
  # Through a link, the entries would be written into the source tree.
  if(IS_SYMLINK ${destination})
    file(REMOVE ${destination})
  endif()
  file(MAKE_DIRECTORY ${destination})
  file(GLOB entries CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/include/cube/*)
  foreach(entry IN LISTS entries)
    cmake_path(GET entry FILENAME name)
    file(CREATE_LINK ${entry} ${destination}/${name} SYMBOLIC)
  endforeach()
endfunction()
