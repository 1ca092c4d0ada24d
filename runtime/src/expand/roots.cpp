#include "expand/roots.hpp"

#include <algorithm>
#include <utility>

namespace cube::detail {

RootId Roots::add(Root root) {
  if (root.kind == Root::Kind::Cells) root.cells.resize(root.size);
  const auto id = static_cast<RootId>(roots_.size());
  if (root.route != 0) latest_by_route_[root.route] = id;
  roots_.push_back(std::move(root));
  return id;
}

RootId Roots::push(Root root) {
  const RootId id = add(std::move(root));
  roots_[id].is_on_stack = true;
  stack_.push_back(id);
  return id;
}

void Roots::release(std::size_t height) {
  for (; stack_.size() > height; stack_.pop_back()) {
    Root& root = roots_[stack_.back()];
    root.kind = Root::Kind::Gone;
    root.cells = std::vector<Cell>();
  }
}

RootId Roots::successor(RootId id) const {
  const bool is_alive = roots_[id].is_on_stack && roots_[id].kind != Root::Kind::Gone;
  if (roots_[id].route == 0 || is_alive) return id;
  const RootId latest = latest_by_route_.at(roots_[id].route);
  const Root& root = roots_[latest];
  return root.kind != Root::Kind::Gone && root.type == roots_[id].type ? latest : no_root;
}

void Roots::write(CellAddress at, Cell cell) {
  Cell& current = roots_[at.root].cells[at.byte];
  cell.journal = 0;
  if (!journals_.empty() && at.root < journals_.back().first_root) {
    cell.journal = journals_.back().id;
    if (current.journal != cell.journal) journals_.back().earlier.push_back({at, current});
  }
  current = cell;
}

void Roots::apply(const Changes& changes) {
  for (const Change& change : changes) write(change.address, change.cell);
}

void Roots::open_journal() {
  journals_.push_back({++journals_opened_, static_cast<RootId>(roots_.size()), {}});
}

Changes Roots::changes_since(std::size_t level) const {
  Changes changes;
  for (std::size_t i = level; i < journals_.size(); ++i) {
    for (const auto& [address, earlier] : journals_[i].earlier) {
      if (is_older_than_journal(address.root, level)) changes.push_back({address, cell(address)});
    }
  }
  std::ranges::sort(changes, {}, &Change::address);
  const auto repeats = std::ranges::unique(changes, {}, &Change::address);
  changes.erase(repeats.begin(), repeats.end());
  return changes;
}

void Roots::undo_journal() {
  for (const auto& [address, earlier] : journals_.back().earlier) {
    roots_[address.root].cells[address.byte] = earlier;
  }
  journals_.pop_back();
}

void Roots::keep_journal() {
  const Journal inner = std::move(journals_.back());
  journals_.pop_back();
  for (const auto& [address, earlier] : inner.earlier) {
    write(address, std::exchange(roots_[address.root].cells[address.byte], earlier));
  }
}

}  // namespace cube::detail
