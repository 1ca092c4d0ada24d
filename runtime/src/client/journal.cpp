#include "client/journal.hpp"

#include <algorithm>

#include "scoped_value.hpp"

namespace cube::detail {

void Journal::watch(Body work) {
  const ScopedValue scope(queue_.device().thread_state().journal, this);
  work();
}

void Journal::save(const BufferView& array, std::size_t lane_size) {
  const std::size_t size = array.len * array.width * lane_size;
  const auto covers_it = [&](const Saved& saved) {
    return saved.array.address <= array.address &&
           array.address + size <= saved.array.address + saved.size;
  };
  if (size == 0 || array.allocation->is_read_only() ||
      array.allocation->device() != &queue_.device() || new_.contains(array.allocation) ||
      std::ranges::any_of(saved_, covers_it)) {
    return;
  }
  const Queue::Handle copy = queue_.allocate(size);
  saved_.push_back({array, {copy, copy->address()}, size});
  queue_.copy(saved_.back().copy, array, size);
  // The work may be for another stream.
  queue_.record()->sync();
}

void Journal::restore() {
  // Where two overlap, the one that was saved first has the oldest values.
  std::for_each(saved_.rbegin(), saved_.rend(),
                [&](const Saved& saved) { queue_.copy(saved.array, saved.copy, saved.size); });
}

}  // namespace cube::detail
