#include "nesting.hpp"

namespace cube::plugin {
namespace {

constexpr std::size_t max_nesting = 24;

/// Calls `visit` with each identifier of a line that is no member and is in no string, and says
/// whether the line declares it as a value.
void for_each_name(StringRef line, function_ref<void(StringRef name, bool is_declared)> visit) {
  const auto is_letter = [](char letter) { return isAsciiIdentifierContinue(letter); };
  for (std::size_t at = 0; at < line.size();) {
    if (line[at] == '"') {
      for (++at; line[at] != '"'; ++at) at += line[at] == '\\' ? 1 : 0;
    }
    const StringRef before = line.take_front(at);
    const StringRef name = line.drop_front(at).take_while(is_letter);
    at += std::max<std::size_t>(name.size(), 1);
    if (name.empty() || before.ends_with(".") || before.ends_with("->") || before.ends_with("::"))
      continue;
    visit(name, before.ends_with("Value "));
  }
}

class Unnester {
 public:
  Lines run(Lines body) {
    for (auto line = body.begin(); line != body.end(); ++line, ++number_) {
      if (line->starts_with('}')) close(body, line);
      note_names(*line);
      if (line->ends_with('{')) open(line);
    }
    body.splice(body.begin(), moved_);
    return body;
  }

 private:
  struct Block {
    Lines::iterator head;
    std::size_t head_number;
    /// How deep it lies in the twin, or in the body that is moved.
    std::size_t nesting;
    /// Whether it is within a destructor's lambda, which could not capture what is moved.
    bool is_sealed;
    /// The values from outside that it uses.
    llvm::SetVector<StringRef> uses = {};

    [[nodiscard]] bool is_moved() const { return nesting == 0; }
  };

  void note_names(StringRef line) {
    for_each_name(line, [&](StringRef name, bool is_declared) {
      if (is_declared) declared_at_[name] = number_;
      use(name);
    });
  }

  void use(StringRef name) {
    const auto declared = declared_at_.find(name);
    if (declared != declared_at_.end() && !open_.empty() &&
        declared->second <= open_.back().head_number) {
      open_.back().uses.insert(declared->first());
    }
  }

  void open(Lines::iterator head) {
    const std::size_t nesting = open_.empty() ? 1 : open_.back().nesting + 1;
    const bool is_sealed =
        (!open_.empty() && open_.back().is_sealed) || head->find("{[](") != std::string::npos;
    const bool moves =
        nesting > max_nesting && !is_sealed && head->ends_with("[&] {") && *head != "[&] {";
    open_.push_back({head, number_, moves ? 0 : nesting, is_sealed});
  }

  void close(Lines& body, Lines::iterator end) {
    const Block block = std::move(open_.back());
    open_.pop_back();
    for (const StringRef name : block.uses) use(name);
    if (!block.is_moved()) return;
    const std::string lambda = concat("__inner_", block.head_number);
    moved_.push_back(concat("const auto ", lambda, " = [&](", block.uses.empty() ? "" : "Value ",
                            llvm::join(block.uses, ", Value "), ") {"));
    moved_.splice(moved_.end(), body, std::next(block.head), end);
    moved_.emplace_back("};");
    body.insert(end, concat("return ", lambda, "(", llvm::join(block.uses, ", "), ");"));
  }

  std::size_t number_ = 0;
  std::vector<Block> open_;
  llvm::StringMap<std::size_t> declared_at_;
  Lines moved_;
};

}  // namespace

Lines with_shallow_lambdas(Lines body) { return Unnester().run(std::move(body)); }

}  // namespace cube::plugin
