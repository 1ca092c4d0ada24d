// Products on the host, whose caches and vector registers the tiles do not know.
#pragma once

#include "run.hpp"

namespace cube::products::detail {

/// For one matrix of plain or packed weights, or a pair, with no scales, offsets or gather.
template <class T>
void run_on_host(const Client& client, const Problem& problem, const Tensor<T>& x,
                 const std::vector<Operand<T>>& weights, const Request& request);

}  // namespace cube::products::detail
