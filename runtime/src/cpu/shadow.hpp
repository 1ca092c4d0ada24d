// The accesses to a memory that later ones could race with.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

#include "cpu/clock.hpp"
#include "ir/ir.hpp"

namespace cube::detail::cpu {

struct Unit;

struct Access {
  enum class Kind : std::uint8_t {
    Write,
    /// A write of what another unit has just written there too. No order of the two matters.
    Rewrite,
    Read,
    AtomicRead,
    AtomicWrite,
  };

  Stamp stamp;
  ir::Id instruction;
  /// Within its cluster.
  std::uint16_t unit;
  Kind kind;
  /// Which bytes of its granule. The shadow fills this in.
  std::uint16_t bytes = 0;
};

class Shadow {
 public:
  /// An access to these bytes that clashes with one of `kind`, and that `unit` has not seen happen.
  /// With `through_fence`, it must have seen writes through a fence.
  const Access* find_race(std::uint64_t address, std::uint64_t size, Access::Kind kind,
                          const Unit& unit, bool through_fence = false);
  void record(std::uint64_t address, std::uint64_t size, Access access);
  /// Drops the accesses to exactly these bytes of a kind other than `Write`.
  void forget(std::uint64_t address, std::uint64_t size, Access::Kind kind);
  void clear();

 private:
  static constexpr std::uint64_t granule_bytes = 16;
  static constexpr std::uint64_t page_granules = 64;

  struct Granule {
    /// First the last write of each byte, then what has come since.
    std::vector<Access> accesses;
    std::uint16_t writes = 0;
    /// The bytes that those later accesses touch, by whether they are atomic writes.
    std::uint16_t plain_bytes = 0, atomic_bytes = 0;

    [[nodiscard]] const Access* find_race(std::uint16_t bytes, Access::Kind kind, const Unit& unit,
                                          bool through_fence) const;
    void record(Access access);
    void thin_out();
  };
  using Page = std::array<Granule, page_granules>;

  Granule& granule_at(std::uint64_t address);
  /// Calls `visit` with each granule and its bytes, until that gives true.
  template <class Visit>
  void for_each_granule(std::uint64_t address, std::uint64_t size, const Visit& visit);

  std::unordered_map<std::uint64_t, std::unique_ptr<Page>> pages_;
  std::uint64_t last_page_number_ = 0;
  Page* last_page_ = nullptr;
};

}  // namespace cube::detail::cpu
