# cube_enable(<target>)
#
# Compiles the target's C++ sources with the plugin, and links it to Cube's libraries.
function(cube_enable target)
  _cube_use_plugin(${target})
  _cube_link_libraries(${target})
endfunction()

function(_cube_use_plugin target)
  get_target_property(needed Cube::plugin CUBE_CLANG_MAJOR)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT CMAKE_CXX_COMPILER_VERSION MATCHES "^${needed}\\.")
    message(FATAL_ERROR
      "cube_enable(${target}) needs clang ${needed}, which this Cube was built for, and the compiler "
      "is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. Configure a fresh build folder with "
      "-DCMAKE_CXX_COMPILER=clang++-${needed}. To keep your compiler, put the kernels in files of "
      "their own, and add them with cube_target_sources(${target} <file>...).")
  endif()
  get_target_property(type ${target} TYPE)
  set(scope PRIVATE)
  if(type STREQUAL "INTERFACE_LIBRARY")
    set(scope INTERFACE)
  endif()
  target_compile_options(${target} ${scope}
    "$<$<COMPILE_LANGUAGE:CXX>:-fplugin=$<TARGET_FILE:Cube::plugin>>")
  if(TARGET cube_plugin_ready)
    add_dependencies(${target} cube_plugin_ready)
  endif()
endfunction()

# cube_target_sources(<target> <file>... [OPTIONS <option>...])
#
# Compiles the files with cubecc and adds them to a target that any compiler builds. They get the
# target's include folders, definitions and standard, and the options, which default to -O2.
function(cube_target_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 cube "" "" OPTIONS)
  if(NOT cube_OPTIONS)
    set(cube_OPTIONS -O2)
  endif()
  get_target_property(type ${target} TYPE)
  if(type MATCHES "OBJECT|INTERFACE")
    message(FATAL_ERROR "cube_target_sources(${target}) needs a target that is linked or archived. "
                        "Make it a STATIC library.")
  endif()
  set(standard "$<TARGET_PROPERTY:${target},CXX_STANDARD>")
  list(PREPEND cube_OPTIONS "$<$<IN_LIST:${standard},23$<SEMICOLON>26>:-std=c++${standard}>"
                            "$<$<CONFIG:Release,RelWithDebInfo,MinSizeRel>:-DNDEBUG>")
  set(folders "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  foreach(source IN LISTS cube_UNPARSED_ARGUMENTS)
    get_filename_component(path "${source}" ABSOLUTE)
    get_filename_component(name "${source}" NAME)
    string(MD5 hash "${target} ${path}")
    set(object "${CMAKE_CURRENT_BINARY_DIR}/${name}.${hash}$<CONFIG>.o")
    add_custom_command(OUTPUT "${object}" DEPENDS "${path}" Cube::cubecc DEPFILE "${object}.d"
      COMMAND Cube::cubecc -fPIC ${cube_OPTIONS} -MD -MF "${object}.d" -c "${path}" -o "${object}"
              "$<$<BOOL:${folders}>:-I$<JOIN:${folders},;-I>>"
              "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
      COMMENT "Building ${source} with cubecc" COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE "${object}")
  endforeach()
  _cube_link_libraries(${target})
endfunction()

# Cube::attention brings the others. The properties go with either signature of target_link_libraries.
function(_cube_link_libraries target)
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES Cube::attention)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES Cube::attention)
endfunction()
