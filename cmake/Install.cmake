# The installed tree and its packages. Every path in them is relative, so they can be moved.
include(CMakePackageConfigHelpers)

set(link_flags)
foreach(library attention matmul std runtime)
  set_target_properties(cube_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS cube_${library} EXPORT CubeTargets ARCHIVE DESTINATION lib INCLUDES DESTINATION include)
  install(DIRECTORY ${library}/include/cube DESTINATION include)
  string(APPEND link_flags "-lcube_${library} ")
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/runtime/include/cube DESTINATION include)

set_target_properties(cube_plugin PROPERTIES EXPORT_NAME plugin EXPORT_PROPERTIES CUBE_CLANG_MAJOR)
install(TARGETS cube_plugin cubecc EXPORT CubeTargets RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(FILES plugin/self_check.cpp DESTINATION share/cube)
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/cube)
install(DIRECTORY docs examples DESTINATION share/doc/cube)

# A program that was written against one release works with every later one.
write_basic_package_version_file(CubeConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT CubeTargets NAMESPACE Cube:: DESTINATION lib/cmake/Cube)
install(FILES cmake/CubeConfig.cmake cmake/CubeEnable.cmake cmake/CubeToolchain.cmake
              ${PROJECT_BINARY_DIR}/CubeConfigVersion.cmake DESTINATION lib/cmake/Cube)
configure_file(cmake/cube.pc.in cube.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/cube.pc DESTINATION lib/pkgconfig)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME cube)
set(CPACK_PACKAGE_FILE_NAME cube-${PROJECT_VERSION}-clang${CUBE_CLANG_MAJOR}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The Cube project")
set(CPACK_PACKAGE_DESCRIPTION "A clang plugin, a compiler driver, a runtime and libraries of kernels.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "clang-${CUBE_CLANG_MAJOR}, libc6 (>= 2.34), libstdc++6 (>= 12)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "cuda-nvrtc-13-0 | libnvrtc12")

# An archive has no field for these, so they go in a file.
file(WRITE ${PROJECT_BINARY_DIR}/REQUIREMENTS
  "To compile kernels: ${CPACK_DEBIAN_PACKAGE_DEPENDS}\n"
  "To run them on a GPU: an NVIDIA driver, and NVRTC 12 or 13\n"
  "bin/cubecc --self-check says what is missing.\n")
install(FILES ${PROJECT_BINARY_DIR}/REQUIREMENTS DESTINATION share/doc/cube)
include(CPack)
