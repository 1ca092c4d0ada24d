// Emitting statements, in the order in which C++ evaluates them.
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

constexpr std::size_t max_part_lines = 200;

}  // namespace

Translator::Translator(Unit& unit, Twin& twin)
    : unit_(unit), context_(unit.context), twin_(twin), function_(twin.function) {}

Lines Translator::capture(Emit body) {
  Lines outer = std::exchange(lines_, {});
  body();
  return std::exchange(lines_, std::move(outer));
}

Lines Translator::capture_branch(Emit body) {
  const llvm::SaveAndRestore uncertain(is_certain_, false);
  const unsigned line = line_;
  Lines lines = capture(body);
  if (line_ != line) line_ = 0;
  return lines;
}

void Translator::emit_lambda(StringRef call_start, Lines body) {
  emit(concat(call_start, "[&] {"));
  emit(std::move(body));
  emit("});");
}

void Translator::emit_apart(Lines lines) {
  constexpr StringRef declaration = "const Value ";
  int depth = 0;
  for (std::string& line : lines) {
    if (line.starts_with('}')) --depth;
    if (depth == 0 && line.starts_with(declaration)) {
      const StringRef name = StringRef(line).drop_front(declaration.size()).split(' ').first;
      if (variable_names_.contains(name)) {
        emit(concat("Value ", name, ";"));
        line.erase(0, declaration.size());
      }
    }
    if (line.ends_with('{')) ++depth;
  }
  emit("[&] {");
  emit(std::move(lines));
  emit("}();");
}

void Translator::add_to_parts(Parts& parts, Lines lines, bool may_exit) {
  if (parts.empty() || parts.back().lines.size() > max_part_lines) parts.emplace_back();
  parts.back().lines.splice(parts.back().lines.end(), lines);
  parts.back().may_exit |= may_exit;
}

void Translator::emit_parts(Parts parts) {
  for (Part& part : parts) {
    if (&part == &parts.back()) {
      emit(std::move(part.lines));
    } else {
      emit_apart(std::move(part.lines));
      if (part.may_exit) emit(leave_if_exited);
    }
  }
}

std::string Translator::fresh_name(StringRef stem) {
  // Names that start with two underscores are the generated functions' and constants'.
  return names_.fresh(as_identifier(stem.trim('_')), "",
                      [&](StringRef name) { return unit_.is_reserved(name); });
}

Code Translator::declare(StringRef stem, const Code& code) {
  std::string name = fresh_name(stem);
  emit(concat("const Value ", name, " = ", code, ";"));
  return name;
}

Code Translator::hold(const Code& code, StringRef stem) {
  return StringRef(code).contains("(scope") ? declare(stem, code) : code;
}

void Translator::add_operand(std::vector<Code>& operands, Produce next) {
  Code code;
  Lines statements = capture([&] { code = next(); });
  if (!statements.empty()) {
    for (Code& earlier : operands) earlier = hold(earlier);
  }
  emit(std::move(statements));
  operands.push_back(std::move(code));
}

void Translator::mark_line(SourceLocation location) {
  const SourceManager& sources = context_.getSourceManager();
  const PresumedLoc here = sources.getPresumedLoc(location);
  const PresumedLoc first = sources.getPresumedLoc(function_->getLocation());
  const PresumedLoc last = sources.getPresumedLoc(function_->getEndLoc());
  if (here.isInvalid() || first.isInvalid() || last.isInvalid()) return;
  // A default argument or initialiser was written elsewhere, and counts as the line that uses it.
  const bool is_within = here.getFileID() == first.getFileID() &&
                         here.getLine() >= first.getLine() && here.getLine() <= last.getLine();
  if (is_within && std::exchange(line_, here.getLine()) != here.getLine()) perform("at", line_);
}

void Translator::need_host(SourceLocation location, const std::string& message) {
  twin_.traits |= NeedsHost | (is_stock(function_) ? IsHostCode : 0);
  if (is_certain_ && !twin_.certain_refusal) twin_.certain_refusal = {location, message};
  mark_line(location);
}

Code Translator::refuse(SourceLocation location, const std::string& message) {
  need_host(location, message);
  perform("unsupported", quote(message));
  return no_value;
}

Code Translator::refuse_construct(const Stmt* construct) {
  const StringRef kind = construct->getStmtClassName();
  const std::string what =
      llvm::StringSwitch<std::string>(kind)
          .Case("CXXNewExpr", "'new', since it has no heap")
          .Case("CXXDeleteExpr", "'delete', since it has no heap")
          .Case("CXXDynamicCastExpr", "'dynamic_cast'")
          .Case("CXXTypeidExpr", "'typeid'")
          .Case("GCCAsmStmt", "the host's inline assembly")
          .Case("AtomicExpr", "this atomic built-in; use std::atomic_ref")
          .Case("CoroutineBodyStmt", "coroutines")
          .Case("VAArgExpr", "C's variable arguments")
          .Case("IndirectGotoStmt", "a computed 'goto'; use 'switch'")
          .StartsWith("OMP", "OpenMP, but for 'simd'; launch more units instead")
          .Default(concat("this construct (", kind, ")"));
  const auto* expression = dyn_cast<Expr>(construct);
  return refuse(expression != nullptr ? expression->getExprLoc() : construct->getBeginLoc(),
                "a kernel cannot use " + what);
}

Code at_offset(const Code& object, std::int64_t offset) {
  return offset == 0 ? object : concat("member(", object, ", ", offset, ")");
}

}  // namespace cube::plugin
