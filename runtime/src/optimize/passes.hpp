// The steps of `optimized`, in their order. Each `bool` says whether the code has changed.
#pragma once

#include "optimize/draft.hpp"
#include "optimize/optimize.hpp"

namespace cube::detail::optimize {

/// Notes in each global memory what the launch has found, as far as the kernel can rely on that.
void describe_arrays(ir::Kernel& kernel, ArrayTraits arrays);

/// Takes the high half of the product of two `u32` in one instruction, which NVRTC often does not.
bool take_high_products(Draft& draft);

/// Moves the branch on `a && b` into the arm that computes `b`, where it then has both to go by.
///
/// Expansion joins the two in a variable, which hides from NVRTC too what `b` has loaded.
bool nest_conditions(Draft& draft);

/// Gives one id to equal values and loads, and takes a chosen item from where it has been loaded.
///
/// Expansion merges only what is built in one arm, and reads `std::min(a[i], a[j])` a third time.
bool merge_duplicates(Draft& draft);

/// Moves what a loop starts with, and never changes, in front of it.
///
/// NVRTC would do so too, but the passes below need to see that a bound such as `rows[r + 1]`
/// stays.
bool hoist_invariants(Draft& draft);

/// Drops the checks that are sure to hold, by ranges and by relations such as `j <= i < 6`.
///
/// NVRTC could once it has unrolled the loops, but it does not unroll what checks have made large.
bool prove_checks(Draft& draft);

/// Tests a loop's range once, and then runs either the loop as it was or a copy with fewer checks.
bool test_loops_first(Draft& draft);

/// Puts neighbouring accesses under one test, so that they are issued together and can be merged.
bool merge_checks(Draft& draft);

/// Compares an `int` index in 32 bits where the length fits in those.
bool narrow_checks(Draft& draft);

/// Has a loop leave where a check would fail, and a copy of it go on from the start of that
/// iteration.
///
/// Beyond that exit nothing needs a guard. It suits loops that NVRTC would not unroll anyway.
bool restart_on_failure(Draft& draft);

/// Has a small loop note its failures in variables, and report them once it has ended.
///
/// A report is a branch and a store, which would keep the loads of unrolled iterations apart.
bool defer_reports(Draft& draft);

}  // namespace cube::detail::optimize
