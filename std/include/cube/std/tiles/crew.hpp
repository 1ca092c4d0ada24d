// Who does what in a cube: some units load, and groups of the others multiply.
#pragma once

#include <bit>
#include <cstdint>

#include "cube/gpu/cluster.hpp"
#include "cube/gpu/registers.hpp"
#include "cube/gpu/wgmma.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/std/library.hpp"

namespace cube::tiles {

/// How tiles are moved and multiplied.
enum class Engine : std::uint8_t {
  /// Tensor maps and `wgmma`.
  Wgmma,
  /// `copy_async` and `mma`.
  Mma,
  /// Loads, stores and arithmetic on floats, laid out for the vectors of a CPU.
  Plain,
};

constexpr Engine best_engine(const DeviceProperties& device) {
  if (device.has(Feature::Wgmma)) return Engine::Wgmma;
  return device.has(Feature::TensorCores) ? Engine::Mma : Engine::Plain;
}

/// The rows of a tile in a group's registers.
inline constexpr std::uint32_t group_rows = 64;
inline constexpr std::uint32_t plane_units = 32;
inline constexpr std::uint32_t max_groups = 4;

constexpr std::uint32_t units_in_group(Engine engine) {
  return engine == Engine::Plain ? group_rows : wgmma::group_units;
}

/// The barrier for the whole cluster, or for the cube if there is none.
inline void sync_all() {
  if (cluster_dim() == 1) {
    sync_cube();
  } else {
    sync_cluster();
  }
}

/// The units that hold a tile together. They take the named barrier `index + 1`.
struct Group {
  [[nodiscard]] std::uint32_t units() const { return units_in_group(engine); }
  [[nodiscard]] std::uint32_t unit() const { return unit_pos() % units(); }
  [[nodiscard]] bool leads() const { return unit() == 0; }
  /// Where its rows start, if the groups share a block in order.
  [[nodiscard]] std::uint32_t first_row() const { return index * group_rows; }

  void sync() const {
    library::drop_checks();
    NamedBarrier{index + 1, units()}.sync();
  }

  /// Waits for all but the latest `pending` products, which is comptime. Their sums may then be
  /// read, and their operands changed.
  void wait(std::uint32_t pending = 0) const {
    if (engine == Engine::Wgmma) wgmma::wait(pending);
  }

  [[cube::comptime]] Engine engine;
  std::uint32_t index;
};

/// A cube's units: `groups` groups, and after them the loaders. It is comptime in a kernel, and
/// takes the named barriers up to 9.
struct Crew {
  /// The size of the cube. Registers are handed over by the group, so loaders may need a whole one.
  [[nodiscard]] constexpr std::uint32_t units() const {
    const std::uint32_t own = library::round_up(loaders, plane_units);
    return groups * group_units + (engine == Engine::Wgmma ? group_units : own);
  }
  [[nodiscard]] constexpr std::uint32_t group_planes() const {
    return groups * group_units / plane_units;
  }

  /// The whole cube, or cluster, calls it once its pipelines are made. The loaders then call
  /// `load()`, and each group `work(group)`.
  template <class Load, class Work>
  void run(const Load& load, const Work& work) const {
    library::require_comptime(groups != 0 && groups <= max_groups,
                              "a crew has 1 to 4 groups, not {}", groups);
    library::require_comptime(cube_dim() == units(), "this crew needs cubes of {} units, not {}",
                              units(), cube_dim());
    sync_all();
    // A broadcast and an election tell the GPU that these branches do not diverge.
    const std::uint32_t plane = plane_broadcast(plane_pos());
    if (plane >= group_planes()) {
      if (hands_over()) shrink_registers(loader_registers);
      const bool has_loaders = (plane - group_planes()) * plane_units < loaders;
      if (has_loaders && (loaders != 1 || plane_elect())) load();
    } else {
      if (hands_over()) grow_registers(group_registers());
      const Group group{engine, plane / (group_units / plane_units) % std::bit_ceil(groups)};
      if (alternates() && group.index == groups - 1) turn_of(0).arrive();
      work(group);
      if (alternates() && group.index == 0) turn_of(0).sync();
    }
    // No cube may end while another can still reach its barriers.
    if (cluster_dim() != 1) sync_cluster();
  }

  /// Calls `start`, which starts some products, after the group before has started its own. So one
  /// group's arithmetic runs beside another's products. All must call it equally often.
  template <class Start>
  void in_turn(const Group& group, const Start& start) const {
    if (alternates()) turn_of(group.index).sync();
    start();
    if (alternates()) turn_of((group.index + 1) % groups).arrive();
  }

  /// A loader's place among the loaders.
  [[nodiscard]] std::uint32_t loader() const {
    return loaders == 1 ? 0 : (unit_pos() - groups * group_units) % loaders;
  }

  /// The loaders call it together. Each gets what `function()` gives in the first.
  template <class Function>
  [[nodiscard]] auto in_first_loader(const Function& function) const {
    decltype(function()) number{};
    if (loader() == 0) number = function();
    if (loaders <= plane_units) return loaders == 1 ? number : plane_broadcast(number);
    SharedMemory<decltype(number)> slot(1);
    const NamedBarrier barrier{2 * max_groups + 1, loaders};
    if (loader() == 0) slot[0] = number;
    barrier.sync();
    number = slot[0];
    barrier.sync();
    return number;
  }

  Engine engine;
  std::uint32_t groups = 2;
  /// 1, 32 or 128. One is enough only for whole tiles that tensor maps load.
  std::uint32_t loaders = engine == Engine::Wgmma ? 1 : engine == Engine::Mma ? 128 : 32;
  /// What a loader keeps when `Wgmma` hands the rest to several groups. 0 hands over nothing.
  std::uint32_t loader_registers = 40;
  /// Whether `in_turn` orders the groups.
  bool takes_turns = false;
  std::uint32_t group_units = units_in_group(engine);

 private:
  [[nodiscard]] constexpr bool hands_over() const {
    return engine == Engine::Wgmma && groups > 1 && loader_registers != 0;
  }
  [[nodiscard]] constexpr bool alternates() const {
    return takes_turns && engine == Engine::Wgmma && groups > 1;
  }
  [[nodiscard]] constexpr std::uint32_t group_registers() const {
    const std::uint32_t at_start = 65'536 / units() / 8 * 8;
    return (at_start * (groups + 1) - loader_registers) / groups / 8 * 8;
  }
  [[nodiscard]] NamedBarrier turn_of(std::uint32_t group) const {
    return {max_groups + 1 + group, 2 * group_units};
  }
};

}  // namespace cube::tiles
