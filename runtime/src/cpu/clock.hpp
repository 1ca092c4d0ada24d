// Vector clocks: what has certainly happened before some point of a launch.
//
// An agent is anything whose steps happen in order: a unit, the copies or products that it starts,
// or the phases of a barrier. Agents are numbered within their cluster.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

namespace cube::detail::cpu {

struct Agent {
  std::uint32_t cluster = 0;
  std::uint32_t number = 0;

  bool operator==(const Agent&) const = default;
};

/// One step of an agent. Times start at 1.
struct Stamp {
  Agent agent;
  std::uint32_t time = 0;

  bool operator==(const Stamp&) const = default;
};

/// How far one agent is known to have come.
struct Progress {
  std::uint32_t done = 0;
  /// The same for tensor maps and `wgmma`, which see ordinary writes only through a fence.
  std::uint32_t fenced = 0;

  void raise(Progress other) {
    *this = {std::max(done, other.done), std::max(fenced, other.fenced)};
  }
};

class Clock {
 public:
  [[nodiscard]] Progress of(Agent agent) const;
  void raise(Agent agent, Progress progress);
  void join(const Clock& other);
  /// Counts all that is done as fenced.
  void fence();

 private:
  using Agents = std::vector<Progress>;
  /// Clocks share a cluster's part until one of them changes it.
  struct Part {
    std::uint32_t cluster;
    std::shared_ptr<Agents> agents;
  };

  Part& part_for(std::uint32_t cluster);
  static Agents& own(Part& part, std::size_t agents);

  /// In order of their clusters.
  std::vector<Part> parts_;
};

/// The units that have passed a barrier together all hold the same clock.
using SharedClock = std::shared_ptr<const Clock>;

/// Collects what those who arrive somewhere know.
class Gathering {
 public:
  void add(const SharedClock& clock);
  void add(Agent agent, Progress progress);
  /// Null while nothing has been added.
  const SharedClock& result();

 private:
  Clock clock_;
  SharedClock last_added_;
  SharedClock result_;
  bool has_changed_ = false;
};

}  // namespace cube::detail::cpu
