#include <unordered_map>
#include <utility>

#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

class Compactor {
 public:
  explicit Compactor(Kernel& kernel)
      : old_(std::exchange(kernel, {})), new_(kernel), ids_(old_.instructions.size(), unmoved) {}

  void run() {
    new_.name = old_.name;
    new_.cube_dim = old_.cube_dim;
    new_.cluster_dim = old_.cluster_dim;
    new_.resident_cubes = old_.resident_cubes;
    new_.shared_bytes = old_.shared_bytes;
    // Leaves go first and keep their order, which for parameters is the user's.
    std::vector<bool> used(old_.instructions.size());
    for (const Region* region : {&old_.body, &old_.functions}) {
      walk(old_, *region, [&](Id id) {
        for (const Id operand : old_[id].operands) used[operand] = true;
      });
    }
    for (Id id = 0; id < used.size(); ++id) {
      if (used[id] && info(old_[id].op).effect == Effect::Leaf) move(id);
    }
    new_.body = move(std::move(old_.body));
    new_.functions = move(std::move(old_.functions));
  }

 private:
  static constexpr Id unmoved = ~Id{0};

  Region move(Region region) {
    for (Id& id : region) id = move(id);
    return region;
  }

  Id move(Id id) {
    ids_[id] = static_cast<Id>(new_.instructions.size());
    Instruction& moved = new_.instructions.push_back(std::move(old_[id]));
    for (Id& operand : moved.operands) operand = ids_[operand];
    moved.text = string(moved.text);
    moved.location.file = string(moved.location.file);
    if (moved.op == Op::Memory) {
      new_.memories.push_back(std::move(old_.memories[moved.immediate]));
      moved.immediate = new_.memories.size() - 1;
    } else if (moved.op == Op::Block || moved.op == Op::Loop || moved.op == Op::Exit) {
      moved.immediate = labels_.try_emplace(moved.immediate, labels_.size()).first->second;
    }
    moved.body = move(std::move(moved.body));
    moved.otherwise = move(std::move(moved.otherwise));
    return ids_[id];
  }

  StringId string(StringId id) {
    if (id != 0 && strings_[id] == 0) {
      strings_[id] = static_cast<StringId>(new_.strings.size());
      new_.strings.push_back(old_.strings[id]);
    }
    return strings_[id];
  }

  Kernel old_;
  Kernel& new_;
  std::vector<Id> ids_;
  std::vector<StringId> strings_ = std::vector<StringId>(old_.strings.size());
  std::unordered_map<std::uint64_t, std::uint64_t> labels_{{kernel_label, kernel_label}};
};

}  // namespace

void compact(Kernel& kernel) { Compactor(kernel).run(); }

}  // namespace cube::detail::ir
