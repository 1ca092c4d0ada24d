# cube_enable(<target>)
#
# Compiles the target's C++ sources with the plugin, and links it to the runtime.
function(cube_enable target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-fplugin=$<TARGET_FILE:Cube::plugin>>")
  # The property goes with either signature of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Cube::runtime)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Cube::runtime)
  if(TARGET cube_plugin_ready)
    add_dependencies(${target} cube_plugin_ready)
  endif()
endfunction()
