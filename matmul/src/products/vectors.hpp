// Products of a row or two, which do nothing but read the weights once.
#pragma once

#include "run.hpp"

namespace cube::products::detail {

/// For one matrix of weights, or a pair, with no scales, offsets or gather.
template <class T>
bool suits_vectors(const Problem& problem, const std::vector<Operand<T>>& weights,
                   const Options& options);

template <class T>
void run_as_vectors(const Client& client, const Problem& problem, const Tensor<T>& x,
                    const std::vector<Operand<T>>& weights, const Request& request);

}  // namespace cube::products::detail
