// What the jobs that write a twin have in common.
#pragma once

#include "callees.hpp"
#include "queries.hpp"
#include "unit.hpp"

namespace cube::plugin {

class Atomics;
class Builtins;
class Calls;
class Chains;
class Constants;
class Failures;
class Globals;
class Jumps;
class Loops;
class Objects;
class Operators;
class Places;
class Statements;
class Switches;
class Values;
class Variables;
class Vectors;
struct Translator;

/// The jumps that may leave a statement.
enum Exit : std::uint8_t { Returns = 1, Breaks = 2, Continues = 4, GoesTo = 8, Always = 16 };
using Exits = unsigned;
using Emit = function_ref<void()>;
using Produce = function_ref<Code()>;

struct Variable {
  Code code;
  /// Whether the code is the value itself, and not a place.
  bool is_value = false;
};

struct Call {
  const FunctionDecl* callee;
  SourceLocation location;
  /// The place for a result that is an object.
  Code result = {};
  Code self = {};
  std::vector<Code> arguments = {};
  /// For the constructor or destructor of a base.
  Within within = {};
  /// The type of an argument that is a `long double` or a `__float128`.
  QualType long_float = {};
};

/// Clang takes more than linear time over one long function, so a long block is cut into parts.
struct Part {
  Lines lines;
  bool may_exit = false;
};
using Parts = std::deque<Part>;

/// What is known of the place where the next statement goes.
struct Here {
  /// The line that the runtime is known to stand at, or zero.
  unsigned line = 0;
  /// Whether every expansion of the function gets here.
  bool is_certain = true;
  /// How many destructors have been scheduled in the open block, and full expression.
  unsigned block_destructors = 0;
  unsigned temporary_destructors = 0;
};

/// What the names and the placeholders of the C++ stand for there.
struct Bound {
  llvm::DenseMap<const ValueDecl*, Variable> variables;
  llvm::DenseMap<const OpaqueValueExpr*, Code> opaque_values;
  llvm::DenseMap<const ValueDecl*, FieldDecl*> captures;
  FieldDecl* captured_this = nullptr;
  /// What `this` means in the default initialiser of an aggregate's field.
  Code aggregate;
  Code array_index;
  /// Of the base that is being built.
  Within base_within;
};

/// The text so far.
struct Draft {
  Lines lines;
  NameSet names;
  /// The names that stand for variables.
  llvm::StringSet<> variable_names;
};

/// One kind of construct. It emits statements in the order in which C++ evaluates them, and leaves
/// what lies within its constructs to the other jobs.
///
/// Whatever has an effect is emitted as a statement. An expression gives `Code` that only reads,
/// and that must be used, or held, before the next statement.
class Job {
 public:
  explicit Job(Translator& translator);

 protected:
  void emit(std::string line) { draft_.lines.push_back(std::move(line)); }
  void emit(Lines lines) { draft_.lines.splice(draft_.lines.end(), lines); }
  template <class... Arguments>
  void perform(StringRef function, const Arguments&... arguments) {
    emit(with_scope(function, arguments...) + ";");
  }
  Lines capture(Emit body);
  /// Code that may run once, many times or never.
  Lines capture_branch(Emit body);
  void emit_lambda(StringRef call_start, Lines body);
  /// Runs the lines in a function of their own. The variables that they declare stay in scope.
  void emit_apart(Lines lines);
  static void add_to_parts(Parts& parts, Lines lines, bool may_exit);
  void emit_parts(Parts parts);
  std::string fresh_name(StringRef stem);
  Code declare(StringRef stem, const Code& code);
  /// Evaluates the code now, unless it means the same at any time.
  Code hold(const Code& code, StringRef stem = "t");
  /// Appends an operand. If it emits statements, the operands before it are evaluated first.
  void add_operand(std::vector<Code>& operands, Produce next);
  void mark_line(SourceLocation location);
  /// Notes a construct that a kernel is refused for, unless it is in a call that is evaluated.
  void need_host(SourceLocation location, const std::string& message);
  Code refuse(SourceLocation location, const std::string& message);
  Code refuse_construct(const Stmt* construct);
  Code type(QualType type) { return unit_.descriptor(type); }
  [[nodiscard]] Form form(QualType type) const { return form_of(context_, type); }
  std::string parameter_name(const ParmVarDecl* parameter);
  void mark_as_variable(const Code& name) { draft_.variable_names.insert(name); }
  void finish() { twin_.body = std::move(draft_.lines); }

  Unit& unit_;
  ASTContext& context_;
  Twin& twin_;
  const FunctionDecl* function_;
  Here& here_;
  Bound& bound_;

  Atomics& atomics_;
  Builtins& builtins_;
  Calls& calls_;
  Chains& chains_;
  Constants& constants_;
  Failures& failures_;
  Functions& functions_;
  Globals& globals_;
  Jumps& jumps_;
  Loops& loops_;
  Objects& objects_;
  Operators& operators_;
  Places& places_;
  Statements& statements_;
  Switches& switches_;
  Values& values_;
  Variables& variables_;
  Vectors& vectors_;

 private:
  Draft& draft_;
};

/// A part of an object, `offset` bytes in.
Code at_offset(const Code& object, std::int64_t offset);

/// What stands for a value after a refusal.
inline constexpr const char* no_value = "Value{}";

inline constexpr const char* leave_if_exited = "if (exited(scope)) return;";

}  // namespace cube::plugin
