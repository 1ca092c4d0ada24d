#pragma once

#include "cube/twin/expand_element.hpp"

namespace cube {

/// Lets the kernel start while the one before it on the stream ends, which hides the gap between
/// two launches. It still waits for that one before it first touches global memory, so its results
/// are the same. Before sm_90 it does nothing.
void overlap_launches();
void __expand_overlap_launches(Scope& scope);

/// Overlaps launches too, but each unit waits here and nowhere else. Before that it may read only
/// memory that nothing still queued writes, such as a model's weights, and may write none.
void await_previous_launch();
void __expand_await_previous_launch(Scope& scope);

/// Lets the next kernel start, if it overlaps launches, once all units of this one have come here
/// or ended. That one still waits for this one's end. Before sm_90 it does nothing.
void admit_next_launch();
void __expand_admit_next_launch(Scope& scope);

}  // namespace cube
