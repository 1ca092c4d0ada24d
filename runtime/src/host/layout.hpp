// How a kernel is laid onto a processor.
#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "host/divergence.hpp"
#include "host/processor.hpp"

namespace cube::detail::host {

/// Which instructions involve other units, counting all that they contain and call.
class Cooperation {
 public:
  explicit Cooperation(const ir::Kernel& kernel);

  /// It waits at a barrier.
  [[nodiscard]] bool meets(ir::Id id) const { return (marks_[id] & Meets) != 0; }
  /// It looks at what another unit may be about to change. A loop that does so may be waiting.
  [[nodiscard]] bool polls(ir::Id id) const { return (marks_[id] & Polls) != 0; }
  /// It may have to let other units run before it can go on.
  [[nodiscard]] bool waits(ir::Id id) const { return (marks_[id] & (Meets | Spins)) != 0; }

  [[nodiscard]] bool kernel_waits() const { return (whole_ & (Meets | Spins)) != 0; }
  [[nodiscard]] bool kernel_spins() const { return (whole_ & Spins) != 0; }
  [[nodiscard]] bool uses_planes() const { return (whole_ & Planes) != 0; }

 private:
  enum Mark : std::uint8_t { Meets = 1, Polls = 2, Spins = 4, Planes = 8 };

  [[nodiscard]] unsigned own_marks(ir::Id id) const;
  bool find_steering(const ir::Region& region);
  unsigned mark(const ir::Region& region);

  const ir::Kernel& kernel_;
  std::vector<std::uint8_t> marks_;
  /// The values that an exit, or what a function returns, depends on.
  std::vector<bool> steers_;
  unsigned whole_ = 0;
};

struct Layout {
  /// Chooses the width of the gangs, unless `width` gives it. Planes decide it either way.
  Layout(const ir::Kernel& source, const Processor& target, std::optional<unsigned> width);

  [[nodiscard]] unsigned width() const { return divergence.width(); }
  [[nodiscard]] unsigned gangs() const { return (kernel.units() + width() - 1) / width(); }
  [[nodiscard]] bool takes_turns() const { return gangs() > 1 && cooperation.kernel_waits(); }

  const ir::Kernel& kernel;
  const Processor& processor;
  Cooperation cooperation;
  /// The local memories in which the lanes' numbers alternate, with the size of those. One index
  /// then finds a whole vector. In the others, each lane has its own range of addresses.
  std::unordered_map<ir::Id, unsigned> woven;
  Divergence divergence;
  /// The arrays that the kernel only writes, if it hands nothing over to other cubes. A store to
  /// one may pass the caches by.
  std::unordered_set<ir::Id> outputs;
};

/// What an access loads or stores.
ir::Type item_of(const ir::Kernel& kernel, const ir::Instruction& access);

}  // namespace cube::detail::host
