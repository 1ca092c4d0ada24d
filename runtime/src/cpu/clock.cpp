#include "cpu/clock.hpp"

#include <algorithm>
#include <utility>

namespace cube::detail::cpu {

Progress Clock::of(Agent agent) const {
  const auto part = std::ranges::lower_bound(parts_, agent.cluster, {}, &Part::cluster);
  const bool is_known =
      part != parts_.end() && part->cluster == agent.cluster && agent.number < part->agents->size();
  return is_known ? (*part->agents)[agent.number] : Progress{};
}

Clock::Part& Clock::part_for(std::uint32_t cluster) {
  const auto part = std::ranges::lower_bound(parts_, cluster, {}, &Part::cluster);
  return part != parts_.end() && part->cluster == cluster ? *part : *parts_.insert(part, {cluster});
}

Clock::Agents& Clock::own(Part& part, std::size_t agents) {
  if (part.agents.use_count() != 1) {
    part.agents = std::make_shared<Agents>(part.agents == nullptr ? Agents() : *part.agents);
  }
  if (part.agents->size() < agents) part.agents->resize(agents);
  return *part.agents;
}

void Clock::raise(Agent agent, Progress progress) {
  own(part_for(agent.cluster), agent.number + 1)[agent.number].raise(progress);
}

void Clock::join(const Clock& other) {
  for (const Part& theirs : other.parts_) {
    Part& mine = part_for(theirs.cluster);
    if (mine.agents == nullptr) mine.agents = theirs.agents;
    if (mine.agents == theirs.agents) continue;
    const Agents& more = *theirs.agents;
    Agents& agents = own(mine, more.size());
    for (std::size_t i = 0; i < more.size(); ++i) agents[i].raise(more[i]);
  }
}

void Clock::fence() {
  for (Part& part : parts_) {
    for (Progress& progress : own(part, 0)) progress.fenced = progress.done;
  }
}

void Gathering::add(const SharedClock& clock) {
  if (clock == nullptr || clock == last_added_ || clock == result_) return;
  clock_.join(*clock);
  last_added_ = clock;
  has_changed_ = true;
}

void Gathering::add(Agent agent, Progress progress) {
  clock_.raise(agent, progress);
  has_changed_ = true;
}

const SharedClock& Gathering::result() {
  if (std::exchange(has_changed_, false)) result_ = std::make_shared<const Clock>(clock_);
  return result_;
}

}  // namespace cube::detail::cpu
