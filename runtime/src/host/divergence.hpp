// What the units of a gang have in common. A gang is the neighbouring units that run in step, each
// in a lane of the vector registers.
#pragma once

#include <optional>
#include <vector>

#include "ir/ir.hpp"

namespace cube::detail::host {

class Divergence {
 public:
  /// `width` is a power of two. With 1, nothing varies.
  Divergence(const ir::Kernel& kernel, unsigned width);

  struct Facts {
    /// The id after its last nested instruction, and after the region that it stands in.
    ir::Id end = 0, region_end = ~ir::Id{0};
    ir::Id last_use = 0;
    /// It may differ between the lanes that compute it. Otherwise it is one scalar.
    bool varies = false;
    /// Lanes leave a loop at different times with it, so each keeps its own for what comes after.
    bool is_latched = false;
    /// Of an assignment: lanes that sit it out may yet read the variable.
    bool is_partial = false;
    /// Of a block or a loop: lanes may wait at its end for others.
    bool gathers_lanes = false;
    /// Lanes may leave it for a label further out, or end.
    bool loses_lanes = false;
    /// A guess at how much an integer grows from lane to lane. The code tests it.
    std::optional<std::int64_t> step;
  };

  [[nodiscard]] const Facts& operator[](ir::Id id) const { return facts_[id]; }
  [[nodiscard]] unsigned width() const { return width_; }
  [[nodiscard]] bool escapes(ir::Id id) const {
    return facts_[id].last_use >= facts_[id].region_end;
  }
  /// Whether an instruction's operand differs between lanes.
  [[nodiscard]] bool varies_for(ir::Id user, std::size_t operand) const;
  [[nodiscard]] std::optional<std::int64_t> step_for(ir::Id user, std::size_t operand) const;
  /// Whether every gang lies within one row of its cube.
  [[nodiscard]] bool lies_in_rows() const;

  /// Of a branch whose condition varies: the arm that runs first, and whether no lane comes out of
  /// it. The other arm then goes on as if it stood after the branch.
  struct Arms {
    const ir::Region *first, *second;
    bool first_is_final;
  };
  [[nodiscard]] Arms arms_of(const ir::Instruction& branch) const;

 private:
  class Walk;

  ir::Id measure(const ir::Region& region);

  const ir::Kernel& kernel_;
  unsigned width_;
  std::vector<Facts> facts_;
};

}  // namespace cube::detail::host
