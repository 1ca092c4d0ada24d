add_executable(cube_harness_test harness_test.cpp harness/compare.cpp)
cube_enable(cube_harness_test)
add_test(NAME random.harness COMMAND cube_harness_test)
string(JOIN ".*" verdicts "0: same" "1: mismatch: with nothing comptime, unit 1" "2: crash"
       "3: error: with nothing comptime, refused" "4: left out" "5: native crash"
       "6: mismatch: with [ a-z]*[xyne] comptime" "7: same" "status 1")
set_tests_properties(random.harness PROPERTIES PASS_REGULAR_EXPRESSION "${verdicts}"
                                               ENVIRONMENT CUBE_DEVICE=cpu)

# Builds some seeds of a source and runs them on the CPU device, then runs the same on a GPU.
function(cube_add_slice source seeds)
  set(fuzz ${PROJECT_SOURCE_DIR}/scripts/fuzz --source ${source} --jobs 1)
  set(name random.${source})
  add_test(NAME ${name}.cpu COMMAND ${fuzz} --seeds ${seeds} --build ${PROJECT_BINARY_DIR} --keep kept)
  set_tests_properties(${name}.cpu PROPERTIES ENVIRONMENT CUBE_DEVICE=cpu FIXTURES_SETUP ${name})
  add_test(NAME ${name}.cuda COMMAND ${fuzz} --run kept)
  set_tests_properties(${name}.cuda PROPERTIES ENVIRONMENT CUBE_DEVICE=cuda FIXTURES_REQUIRED ${name}
                                               SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
endfunction()

cube_add_slice(functions 0..99)
cube_add_slice(csmith 0..14)
