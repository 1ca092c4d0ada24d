include("${CMAKE_CURRENT_LIST_DIR}/CubeTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CubeEnable.cmake")
