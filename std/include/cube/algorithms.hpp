// Scans, selections, histograms, sorts and searches, of any type. See docs/algorithms.md.
#pragma once

// IWYU pragma: begin_exports
#include "cube/std.hpp"
#include "cube/std/algorithms/collectives.hpp"
#include "cube/std/algorithms/histogram.hpp"
#include "cube/std/algorithms/indexing.hpp"
#include "cube/std/algorithms/scan.hpp"
#include "cube/std/algorithms/select.hpp"
#include "cube/std/algorithms/sort.hpp"
#include "cube/std/algorithms/top_k.hpp"
// IWYU pragma: end_exports
