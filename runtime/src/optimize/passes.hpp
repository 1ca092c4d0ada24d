// The steps of `optimized`, in their order.
#pragma once

#include "ir/builder.hpp"
#include "optimize/optimize.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// Notes in each global memory what the launch has found, as far as the kernel can rely on that.
void describe_arrays(ir::Kernel& kernel, ArrayTraits arrays);

/// Takes the high half of the product of two `u32` in one instruction, which NVRTC often does not.
void take_high_products(ir::Builder& builder);

/// Moves the branch on `a && b` into the arm that computes `b`, where it then has both to go by.
///
/// Expansion joins the two in a variable, which hides from NVRTC too what `b` has loaded.
void nest_conditions(ir::Builder& builder);

/// Gives one id to equal values and loads, and takes a chosen item from where it has been loaded.
///
/// Expansion merges only what is built in one arm, and reads `std::min(a[i], a[j])` a third time.
void merge_duplicates(ir::Kernel& kernel);

/// Moves what a loop starts with, and never changes, in front of it.
///
/// NVRTC would do so too, but the passes below need to see that a bound such as `rows[r + 1]`
/// stays.
void hoist_invariants(ir::Builder& builder);

/// Drops the checks that are sure to hold, by ranges and by relations such as `j <= i < 6`.
///
/// NVRTC could once it has unrolled the loops, but it does not unroll what checks have made large.
void prove_checks(ir::Builder& builder);

/// Tests a loop's range once, and then runs either the loop as it was or a copy with fewer checks.
void test_loops_first(ir::Builder& builder, const Survey& survey);

/// Puts neighbouring accesses under one test, so that they are issued together and can be merged.
void merge_checks(ir::Builder& builder, const Survey& survey);

/// Compares an `int` index in 32 bits where the length fits in those.
void narrow_checks(ir::Builder& builder, const Survey& survey);

/// Has a loop leave where a check would fail, and a copy of it go on from the start of that
/// iteration.
///
/// Beyond that exit nothing needs a guard. It suits loops that NVRTC would not unroll anyway.
void restart_on_failure(ir::Builder& builder, const Survey& survey);

/// Has a small loop note its failures in variables, and report them once it has ended.
///
/// A report is a branch and a store, which would keep the loads of unrolled iterations apart.
void defer_reports(ir::Builder& builder, const Survey& survey);

}  // namespace cube::detail::optimize
