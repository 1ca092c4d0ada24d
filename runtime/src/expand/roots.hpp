// Every object of an expansion, and the record of what each path did to them.
#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cube/detail/type_info.hpp"
#include "ir/ir.hpp"

namespace cube::detail {

using RootId = std::uint32_t;

/// What null and dangling pointers lead to.
inline constexpr RootId no_root = 0;
/// What owns the host program's variables. It is older than any other object.
inline constexpr RootId host_program = 1;

/// One byte of an object: byte `part` of `value`.
struct Cell {
  Value value;
  std::uint8_t part = 0;
  /// Whether it was copied without the rest of its pointer, so that it is no mere leftover.
  bool is_cut = false;
  /// Whether on some path it is the last byte of a pointer that a join could not keep.
  bool ends_lost_pointer = false;
  /// The journal that already holds this cell's earlier content.
  std::uint32_t journal = 0;
};

/// Some bytes of a root.
struct Extent {
  std::uint64_t begin = 0, end = 0;

  bool operator==(const Extent&) const = default;
};

/// A whole object.
struct Root {
  enum class Kind : std::uint8_t {
    Gone,
    /// A variable or temporary of the kernel, dissolved into cells.
    Cells,
    /// Global or shared memory.
    Buffer,
    /// Whatever an address leads to.
    Anywhere,
    /// Memory of the host program, which is read during expansion.
    Host,
    /// What a function pointer points to.
    Function,
    /// The same for the host's pointer to a method that is virtual, or of another class. It names
    /// no code, so only native calls can use it. `host` and `identity` are its two words.
    HostMethod,
    /// What a vptr points to.
    DynamicType,
  };

  Kind kind = Kind::Gone;
  const char* name = "";
  /// Of host memory: that of each of its items, if it is known.
  const TypeInfo* type = nullptr;
  /// Zero for host memory of unknown extent.
  std::size_t size = 0;
  std::vector<Cell> cells = {};
  /// A buffer's memory, or where cells go when a device value indexes them.
  std::optional<ir::Id> memory = {};
  /// Of cells that are a caller's: where that memory is instead.
  Value address = {};
  /// And their `object_number` there, if the function needs it.
  Value number = {};
  /// The one address that native code knows it by, once it has met any.
  std::byte* host = nullptr;
  /// The object that host memory belongs to. Memory with no owner is read-only.
  RootId owner = no_root;
  ErasedTwin twin = nullptr;
  /// Of a function: its address on a device, and what stands for its type.
  std::uint64_t identity = 0, signature = 0;
  /// How host memory that may change between launches is followed.
  enum class Watch : std::uint8_t { None, Assumed, Passed } watch = Watch::None;
  bool comptime = false;
  /// Whether the cells are those of a constant, which every function shares.
  bool is_constant = false;
  bool is_on_stack = false;
  /// Whether the cells are those of a caller that does not inline this function.
  bool is_callers = false;
  /// Whether the kernel has seen its stand-in as an integer.
  bool is_shown = false;
  /// Whether it is the copy of what a reference in an argument refers to.
  bool is_referent = false;
  /// Whether host memory is the items of a container.
  bool is_container = false;
  /// Whether host memory holds pointers, which cannot be copied to the device.
  bool holds_pointers = false;
  /// The arrays that have been given pointers, though their types have none.
  std::vector<Extent> raw_storage = {};
  /// Equal for the roots that one declaration makes each time that a loop is expanded.
  std::uint64_t route = 0;

  /// Native code may look for an aligned place in an object, which must be one on the device too.
  [[nodiscard]] std::size_t shadow_alignment() const {
    constexpr std::size_t most = 128;
    return std::max(type->alignment, std::min(std::bit_floor(size), most));
  }

  /// Where its size is unknown, `byte` may have wrapped round to lie before it.
  [[nodiscard]] std::byte* on_host(std::uint64_t byte) const {
    return host + static_cast<std::ptrdiff_t>(byte);
  }
};

struct CellAddress {
  RootId root;
  std::uint32_t byte;

  auto operator<=>(const CellAddress&) const = default;
};

struct Change {
  CellAddress address;
  Cell cell;
};
/// Sorted by address.
using Changes = std::vector<Change>;

class Roots {
 public:
  Roots() : roots_(host_program + 1) {}

  Root& operator[](RootId id) { return roots_[id]; }
  const Root& operator[](RootId id) const { return roots_[id]; }
  [[nodiscard]] const Cell& cell(CellAddress at) const { return roots_[at.root].cells[at.byte]; }

  /// A root that lasts as long as the expansion.
  RootId add(Root root);
  /// A root that lasts until it is released.
  RootId push(Root root);
  [[nodiscard]] std::size_t height() const { return stack_.size(); }
  void release(std::size_t height);
  [[nodiscard]] RootId next_id() const { return static_cast<RootId>(roots_.size()); }
  /// Frees the roots from `first` on, if all have been released and native code has met none.
  bool reclaim(RootId first);
  /// The root itself, or if it is of an earlier pass of a loop, the one that its declaration has
  /// made since.
  [[nodiscard]] RootId successor(RootId id) const;

  void write(CellAddress at, Cell cell);
  void apply(const Changes& changes);

  // Journals nest. Each records the writes to roots that are older than it, so that joining paths
  // costs as much as they changed.
  void open_journal();
  [[nodiscard]] bool is_older_than_journal(RootId id, std::size_t level) const {
    return id < journals_[level].first_root;
  }
  /// What the journal at `level`, and those within it, saw change.
  [[nodiscard]] Changes changes_since(std::size_t level) const;
  void undo_journal();
  void keep_journal();

  /// The end of a log of every write. There is one from the first time that this is asked for.
  std::size_t log_position();
  /// Those of `changes_since(level)`, and of the changes undone, that came after a log position.
  [[nodiscard]] Changes changes_logged_since(std::size_t position, std::size_t level) const;

  /// Going back to this undoes the journals that have been opened since.
  struct State {
    std::size_t journals, height;
  };
  [[nodiscard]] State save() const { return {journals_.size(), height()}; }
  void restore(const State& state);

 private:
  struct Journal {
    std::uint32_t id;
    RootId first_root;
    std::vector<Change> earlier;
  };

  [[nodiscard]] Changes changes_at(std::vector<CellAddress> addresses, std::size_t level) const;

  /// A deque, so that references outlive additions.
  std::deque<Root> roots_;
  std::vector<RootId> stack_;
  std::unordered_map<std::uint64_t, RootId> latest_by_route_;
  std::vector<Journal> journals_;
  std::uint32_t journals_opened_ = 0;
  std::optional<std::vector<CellAddress>> log_;
};

}  // namespace cube::detail
