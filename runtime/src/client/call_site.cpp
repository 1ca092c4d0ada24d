#include "client/call_site.hpp"

#include <fmt/format.h>

#include "client/device.hpp"
#include "client/queue.hpp"
#include "cube/detail/caller.hpp"

namespace cube::detail {

void Caller::enter(const char* file, unsigned line) {
  CallSite& site = __cube_queue().device().thread_state().call_site;
  is_outermost_ = site.file == nullptr;
  if (is_outermost_) site = {file, line};
}

Caller::~Caller() {
  if (is_outermost_) __cube_queue().device().thread_state().call_site = {};
}

std::string at_call_site(std::string message, std::span<const CallSite> calls) {
  if (calls.empty() || calls[0].file == nullptr) return message;
  const std::string start = fmt::format("{}:", calls[0].kernel_file);
  if (!message.starts_with(start)) return message;
  const std::size_t end = message.find(": ", start.size());
  std::string text = fmt::format("{}:{}{}\n  at {}", calls[0].file, calls[0].line,
                                 message.substr(end), message.substr(0, end));
  for (const CallSite& call : calls.subspan(1)) {
    text += fmt::format("\n  or in the call at {}:{}", call.file, call.line);
  }
  return text;
}

}  // namespace cube::detail
