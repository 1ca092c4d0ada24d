set(CUBE_RANDOM_FUNCTIONS 50 CACHE STRING "How many random functions to compare against native")
set(batch 50)

find_package(fmt REQUIRED)
add_executable(cube_generate_functions generator/generate.cpp)
target_link_libraries(cube_generate_functions PRIVATE fmt::fmt-header-only)

cube_add_tests(random)
math(EXPR last "${CUBE_RANDOM_FUNCTIONS} - 1")
foreach(first RANGE 0 ${last} ${batch})
  add_custom_command(OUTPUT functions_${first}.cpp DEPENDS cube_generate_functions
                     COMMAND cube_generate_functions ${first} ${batch} functions_${first}.cpp)
  target_sources(cube_random_tests PRIVATE functions_${first}.cpp)
endforeach()
# They narrow, compare signs and leave variables unused on purpose.
target_compile_options(cube_random_tests PRIVATE -w)
