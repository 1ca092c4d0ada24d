#include "expand/call_stack.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cube::detail {

void CallStack::push(const SourceInfo& source) {
  calls_.push_back({&source, source.line, calls_.empty() ? 0 : next_route(), 0, drops_checks(),
                    has_fast_math()});
}

void CallStack::set_line(unsigned line) {
  if (top().line != line) top().steps_on_line = 0;
  top().line = line;
}

const CallStack::Call& CallStack::users_call() const {
  return *std::find_if(calls_.rbegin(), calls_.rend() - 1,
                       [](const Call& call) { return !call.source->library; });
}

std::uint64_t CallStack::next_route() {
  const std::uint64_t route = peek_route();
  ++top().steps_on_line;
  return route;
}

std::uint64_t CallStack::peek_route() const {
  const Call& call = calls_.back();
  return mix(mix(call.route, call.line), call.steps_on_line);
}

std::uint64_t CallStack::route_to(const void* name) const {
  if (calls_.empty()) return std::bit_cast<std::uintptr_t>(name);
  return mix(mix(calls_.back().route, calls_.back().line), std::bit_cast<std::uintptr_t>(name));
}

std::string CallStack::explain(std::string_view message) const {
  constexpr std::size_t shown_at_each_end = 6;
  const Call& users = users_call();
  std::string text = fmt::format("{}:{}: {}", users.source->file, users.line, message);
  for (std::size_t i = calls_.size(); i-- > 0;) {
    if (i >= shown_at_each_end && i + shown_at_each_end < calls_.size()) {
      if (i == shown_at_each_end) text += "\n  ...";
      continue;
    }
    const Call& call = calls_[i];
    text += fmt::format("\n  in {}'{}' at {}:{}", i == 0 ? "kernel " : "", call.source->function,
                        call.source->file, call.line);
  }
  return text;
}

}  // namespace cube::detail
