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

bool Roots::reclaim(RootId first) {
  const bool is_unused = std::all_of(roots_.begin() + first, roots_.end(), [](const Root& root) {
    return root.kind == Root::Kind::Gone && root.host == nullptr && root.route == 0;
  });
  if (is_unused) roots_.resize(first);
  return is_unused;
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
  if (log_) log_->push_back(at);
}

void Roots::apply(const Changes& changes) {
  for (const Change& change : changes) write(change.address, change.cell);
}

void Roots::open_journal() {
  journals_.push_back({++journals_opened_, static_cast<RootId>(roots_.size()), {}});
}

Changes Roots::changes_at(std::vector<CellAddress> addresses, std::size_t level) const {
  std::erase_if(addresses, [&](CellAddress at) { return !is_older_than_journal(at.root, level); });
  std::ranges::sort(addresses);
  addresses.erase(std::ranges::unique(addresses).begin(), addresses.end());
  Changes changes;
  changes.reserve(addresses.size());
  for (const CellAddress at : addresses) changes.push_back({at, cell(at)});
  return changes;
}

Changes Roots::changes_since(std::size_t level) const {
  std::vector<CellAddress> addresses;
  for (const Journal& journal : std::span(journals_).subspan(level)) {
    for (const Change& change : journal.earlier) addresses.push_back(change.address);
  }
  return changes_at(std::move(addresses), level);
}

std::size_t Roots::log_position() { return (log_ ? *log_ : log_.emplace()).size(); }

Changes Roots::changes_logged_since(std::size_t position, std::size_t level) const {
  const auto recent = std::span(log_.value()).subspan(position);
  return changes_at({recent.begin(), recent.end()}, level);
}

void Roots::undo_journal() {
  for (const auto& [address, earlier] : journals_.back().earlier) {
    roots_[address.root].cells[address.byte] = earlier;
    if (log_) log_->push_back(address);
  }
  journals_.pop_back();
}

void Roots::restore(const State& state) {
  while (journals_.size() > state.journals) undo_journal();
  release(state.height);
}

void Roots::keep_journal() {
  const Journal inner = std::move(journals_.back());
  journals_.pop_back();
  for (const auto& [address, earlier] : inner.earlier) {
    write(address, std::exchange(roots_[address.root].cells[address.byte], earlier));
  }
}

}  // namespace cube::detail
