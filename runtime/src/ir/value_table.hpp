#pragma once

#include <optional>
#include <vector>

#include "ir/ir.hpp"

namespace cube::detail::ir {

/// Finds the instruction that has already computed a value. The latest entries can be forgotten,
/// as when their region ends.
class ValueTable {
 public:
  /// Equal keys give equal values.
  struct Key {
    Op op;
    Type type;
    Ids operands;
    std::uint64_t immediate;
    bool operator==(const Key&) const = default;
  };

  [[nodiscard]] std::optional<Id> find(const Key& key) const { return find(key, hash_of(key)); }
  /// Gives the id that the key has, which is `id` if it had none.
  Id find_or_add(const Key& key, Id id);

  [[nodiscard]] std::size_t size() const { return links_.size(); }
  /// Keeps the first `count` entries.
  void truncate(std::size_t count);

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};

  /// Apart from the keys, so that a miss touches little memory.
  struct Link {
    std::uint32_t hash, earlier;
    Id id;
  };

  static std::uint32_t hash_of(const Key& key);
  [[nodiscard]] std::optional<Id> find(const Key& key, std::uint32_t hash) const;
  [[nodiscard]] std::size_t bucket(std::uint32_t hash) const { return hash & (latest_.size() - 1); }
  void link(std::uint32_t entry);

  std::vector<Key> keys_;
  std::vector<Link> links_;
  /// The last entry of each bucket, of which there are a power of two.
  std::vector<std::uint32_t> latest_ = std::vector(64, none);
};

}  // namespace cube::detail::ir
