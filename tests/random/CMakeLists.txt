add_executable(cube_harness_test harness_test.cpp harness/compare.cpp harness/seeds.cpp)
cube_enable(cube_harness_test)
add_test(NAME random.harness COMMAND cube_harness_test)
string(JOIN ".*" verdicts "0: same" "1: mismatch: with nothing comptime, unit 1" "2: crash"
       "3: error: with nothing comptime, refused" "4: left out" "5: native crash"
       "6: mismatch: with [ a-z]*[xyne] comptime" "7: same" "status 1")
set_tests_properties(random.harness PROPERTIES PASS_REGULAR_EXPRESSION "${verdicts}"
                                               ENVIRONMENT CUBE_DEVICE=cpu)

add_executable(cube_indices_test indices_test.cpp harness/seeds.cpp)
cube_add_sources(cube_indices_test harness/indices)
cube_enable(cube_indices_test)
add_test(NAME random.indices.harness COMMAND cube_indices_test)
string(JOIN ".*" verdicts "0: same: 24 launches, [1-9][0-9]? stray" "1: mismatch" "there is no error"
       "2: mismatch" "the model has no stray" "3: mismatch" "first stray" "4: mismatch" "first stray"
       "5: mismatch" "differs from the model" "6: mismatch" "unit [0-9] gives" "7: left out" "status 1")
set_tests_properties(random.indices.harness PROPERTIES PASS_REGULAR_EXPRESSION "${verdicts}"
                                                       ENVIRONMENT CUBE_DEVICE=cpu)

# Builds some seeds of a source and runs them on the CPU device, then runs the same on the others.
function(cube_add_slice source seeds)
  set(fuzz ${PROJECT_SOURCE_DIR}/scripts/fuzz --source ${source} --jobs 1)
  set(name random.${source})
  add_test(NAME ${name}.cpu COMMAND ${fuzz} --seeds ${seeds} --build ${PROJECT_BINARY_DIR} --keep kept)
  set_tests_properties(${name}.cpu PROPERTIES ENVIRONMENT CUBE_DEVICE=cpu FIXTURES_SETUP ${name})
  # With the width given, since most of these programs would otherwise run a unit at a time.
  add_test(NAME ${name}.host COMMAND ${fuzz} --run kept)
  set_tests_properties(${name}.host PROPERTIES FIXTURES_REQUIRED ${name} ENVIRONMENT
                       "CUBE_DEVICE=host;CUBE_HOST_LANES=8;CUBE_CACHE_DIR=${PROJECT_BINARY_DIR}/tests/cache")
  add_test(NAME ${name}.cuda COMMAND ${fuzz} --run kept)
  set_tests_properties(${name}.cuda PROPERTIES ENVIRONMENT CUBE_DEVICE=cuda FIXTURES_REQUIRED ${name}
                                               SKIP_RETURN_CODE 77 RESOURCE_LOCK gpu)
endfunction()

cube_add_slice(functions 0..99)
cube_add_slice(csmith 0..14)
cube_add_slice(indices 0..99)

# The same programs, through the passes that a GPU's kernels take.
add_test(NAME random.indices.optimized
         COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz --source indices --jobs 1 --run kept)
set_tests_properties(random.indices.optimized PROPERTIES FIXTURES_REQUIRED random.indices
                     ENVIRONMENT "CUBE_DEVICE=cpu;CUBE_CPU_OPTIMIZE=1")
