#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "ir/ir.hpp"

namespace cube::detail::cuda {

/// Lines of CUDA, indented, and marked with the user's lines that they come from.
class Writer {
 public:
  explicit Writer(const ir::Kernel& kernel) : kernel_(kernel) {}

  void line(std::string_view text);
  void statement(const ir::Instruction& instruction, std::string_view text);
  void unindented(std::string_view text) { body_ += text; }
  void indent() { ++depth_; }
  void outdent() { --depth_; }
  /// What has been written since the last call.
  std::string take() { return std::exchange(body_, {}); }

 private:
  const ir::Kernel& kernel_;
  std::string body_;
  std::size_t depth_ = 1;
  /// What the latest `#line` said.
  ir::Location presumed_;
};

}  // namespace cube::detail::cuda
