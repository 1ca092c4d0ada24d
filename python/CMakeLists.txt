# The Python package. Cube's installed tree lies within it, as cube/_root/. pip builds this.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(fmt REQUIRED)

# The one runtime that the extension and every module share.
add_library(cube_shared SHARED shared_runtime.cpp)
set_target_properties(cube_shared PROPERTIES OUTPUT_NAME cube)
target_link_libraries(cube_shared PRIVATE cube_attention)
set_property(TARGET cube_shared PROPERTY LINK_LIBRARY_OVERRIDE
             WHOLE_ARCHIVE,cube_attention,cube_matmul,cube_std,cube_runtime)
target_include_directories(cube_shared INTERFACE include ${PROJECT_BINARY_DIR}/include)
target_link_options(cube_shared PRIVATE LINKER:-Bsymbolic-functions)
install(TARGETS cube_shared LIBRARY DESTINATION lib)
install(DIRECTORY include/cube DESTINATION include)

add_library(cube_python_core MODULE)
cube_add_sources(cube_python_core src)
set_target_properties(cube_python_core PROPERTIES PREFIX "" OUTPUT_NAME _core.abi3
                      CXX_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN/_root/lib)
target_compile_definitions(cube_python_core PRIVATE Py_LIMITED_API=0x030A0000 PY_SSIZE_T_CLEAN
                                                    CUBE_VERSION="${PROJECT_VERSION}")
target_include_directories(cube_python_core PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
target_link_libraries(cube_python_core PRIVATE cube_shared Python::Module fmt::fmt-header-only)
# A RUNPATH would hide the interpreter's own RPATH, by which conda finds its newer libstdc++.
target_link_options(cube_python_core PRIVATE LINKER:--disable-new-dtags)
install(TARGETS cube_python_core LIBRARY DESTINATION ..)

# Each of these is a module like a user's, and is loaded when first called.
file(GLOB operations CONFIGURE_DEPENDS operations/*.cpp)
foreach(source IN LISTS operations)
  cmake_path(GET source STEM name)
  set(target cube_python_${name})
  add_library(${target} MODULE ${source})
  _cube_use_plugin(${target})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                        CXX_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE $<$<NOT:$<CONFIG:Unoptimised>>:-O1>
                                           -fplugin-arg-cube-python)
  target_link_libraries(${target} PRIVATE cube_shared)
  install(TARGETS ${target} LIBRARY DESTINATION lib/operations)
endforeach()
