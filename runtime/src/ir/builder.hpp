#pragma once

#include <optional>
#include <unordered_map>

#include "ir/value_table.hpp"

namespace cube::detail::ir {

/// Appends instructions to a kernel, folding constants and merging duplicates as it goes.
///
/// It also tracks which conditions hold and how large each integer can be, which is what proves
/// bounds checks away. NVRTC would find most of this, but only after it had parsed the checks.
class Builder {
 public:
  /// Of what the kernel has already, only the bounds of the leaves are known.
  explicit Builder(Kernel& kernel);

  [[nodiscard]] Kernel& kernel() const { return kernel_; }
  [[nodiscard]] Region& region() const { return *region_; }
  [[nodiscard]] Id next_id() const { return static_cast<Id>(kernel_.instructions.size()); }
  [[nodiscard]] Type type(Id id) const { return kernel_[id].type; }
  void set_location(Location location) { location_ = location; }
  StringId intern(std::string_view text);

  Id constant(Scalar scalar, std::uint64_t bits);
  /// A leaf whose value is at most `bound`.
  Id leaf(Op op, Scalar scalar, std::uint64_t immediate, std::uint64_t bound);
  Id memory(Memory memory, std::string_view name);
  /// A pure op, simplified where it can be.
  Id pure(Op op, Type type, Ids operands, std::uint64_t immediate = 0);
  /// Appends a check, unless it is proven or has been made already.
  void check(Id condition, Id first, Id second, std::string_view message);
  /// Appends an instruction as it is.
  Id append(Instruction instruction);

  /// The value, if it is the same whenever this point is reached.
  [[nodiscard]] std::optional<std::uint64_t> constant_value(Id id) const;
  /// The most that an integer can be, with its bits read as unsigned.
  [[nodiscard]] std::uint64_t upper_bound(Id id) const;
  /// How many of an integer's lowest bits are sure to be zero.
  [[nodiscard]] unsigned zero_bits(Id id) const { return zero_bits_[id]; }
  /// `id / divisor`, where it is known that nothing remains.
  Id divide_exactly(Id id, std::uint64_t divisor);
  void assume(Id condition, bool holds);

  /// A point to which everything learnt about values can be forgotten.
  struct Mark {
    std::size_t values, lessons;
  };
  [[nodiscard]] Mark mark() const { return {available_.size(), lessons_.size()}; }
  void forget(Mark mark);

  /// Where the builder stands. Going back to that drops the code since, and what it taught.
  struct State {
    const Region* region;
    std::size_t length;
    Mark lessons;
    Location location;
  };
  [[nodiscard]] State save() const { return {region_, region_->size(), mark(), location_}; }
  void restore(const State& state) {
    region_->truncate(state.length);
    forget(state.lessons);
    location_ = state.location;
  }

  /// Builds into another region for as long as it lives.
  class Nested {
   public:
    Nested(Builder& builder, Region& region)
        : builder_(builder), outer_(builder.region_), mark_(builder.mark()) {
      builder.region_ = &region;
    }
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() {
      builder_.region_ = outer_;
      builder_.forget(mark_);
    }

   private:
    Builder& builder_;
    Region* outer_;
    Mark mark_;
  };

  class Isolated;

 private:
  using Key = ValueTable::Key;
  struct Range {
    std::uint64_t low, high;
  };
  /// The range that `id` had before an assumption.
  struct Lesson {
    Id id;
    Range range;
  };

  Id create(Instruction&& instruction, Range range);
  Id shared_leaf(const Key& key, Range range);
  Id reuse_or_append(const Key& key);
  void narrow(Id id, Range range);
  [[nodiscard]] Range range_of(const Key& key) const;
  [[nodiscard]] unsigned count_zero_bits(const Instruction& value) const;

  Kernel& kernel_;
  Region* region_;
  Location location_;
  std::unordered_map<std::string, StringId> strings_{{"", 0}};
  ValueTable leaves_, available_;
  std::vector<Range> ranges_;
  std::vector<std::uint8_t> zero_bits_;
  std::vector<Lesson> lessons_;
};

/// Builds the body of a function, for as long as it lives. Nothing that holds at the call is known.
class Builder::Isolated {
 public:
  Isolated(Builder& builder, Region& body);
  Isolated(const Isolated&) = delete;
  Isolated& operator=(const Isolated&) = delete;
  ~Isolated();

 private:
  void exchange_range(Lesson& lesson) const;

  Builder& builder_;
  Region* outer_;
  Location location_;
  ValueTable available_;
  std::vector<Lesson> lessons_;
};

}  // namespace cube::detail::ir
