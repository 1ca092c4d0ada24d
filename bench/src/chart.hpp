#pragma once

#include <span>
#include <string>

#include "bench.hpp"

namespace bench {

/// An SVG picture with a bar for each row's speed against its peer.
std::string chart_of(std::span<const Row> rows);

}  // namespace bench
