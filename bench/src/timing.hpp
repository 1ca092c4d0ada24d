// The regimes in which work is timed. Each gives every contender's median, in
// microseconds per call, over rounds in which they take turns in a shuffled order.
#pragma once

#include "bench.hpp"

namespace bench {

/// A few milliseconds of work after a rest, so that the card runs at its full clock.
std::vector<double> time_bursts(const cube::Client& client, const std::vector<Work>& contenders,
                                unsigned rounds);

/// One burst, for ranking many contenders roughly.
double time_briefly(const cube::Client& client, const Work& work);

/// Long turns on a hot card, whose clock its power limit then sets.
std::vector<double> time_sustained(const cube::Client& client, const std::vector<Work>& contenders);

/// On the host, where a call is done when it returns. Before each turn the threads of the last
/// contender have time to fall asleep.
std::vector<double> time_on_host(const std::vector<Work>& contenders, unsigned rounds);

}  // namespace bench
