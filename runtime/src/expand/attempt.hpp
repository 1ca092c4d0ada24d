// A twin's try at evaluating a call.
#pragma once

#include <variant>

#include "expand/evaluation.hpp"

namespace cube::detail {

/// Why a call has no result.
struct Setback {
  enum class Kind : std::uint8_t {
    /// It depends on the device after all.
    NotKnown,
    /// It changes something that must not change now.
    Forbidden,
    /// A twin cannot do it.
    NeedsHost,
    /// It takes a twin too many steps.
    Slow,
    /// A check fails, or it crashes.
    Fails,
    Throws,
    Endless,
  };

  Kind kind;
  std::string message = {};
  /// The message with its line and chain of calls.
  std::string explained = {};
  ir::Location location = {};

  [[nodiscard]] bool calls_for_host() const {
    return kind == Kind::NeedsHost || kind == Kind::Slow;
  }
};

Setback setback_here(Scope& scope, Setback::Kind kind, std::string message);

using Outcome = std::variant<Value, Setback>;

/// After a setback, the scope is as it was.
Outcome attempt(Scope& scope, const KnownCall& call, Expression expand);

/// Makes a call within an attempt, which has no body or is a library's and needs the host.
Value call_host_code(Scope& scope, const KnownCall& call, Expression expand);

}  // namespace cube::detail
