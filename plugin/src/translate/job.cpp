#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

constexpr std::size_t max_part_lines = 200;

}  // namespace

Job::Job(Translator& translator)
    : unit_(translator.unit),
      context_(unit_.context),
      twin_(translator.twin),
      function_(twin_.function),
      here_(translator.here),
      bound_(translator.bound),
      atomics_(translator.atomics),
      builtins_(translator.builtins),
      calls_(translator.calls),
      chains_(translator.chains),
      constants_(translator.constants),
      failures_(translator.failures),
      functions_(translator.functions),
      globals_(translator.globals),
      jumps_(translator.jumps),
      loops_(translator.loops),
      objects_(translator.objects),
      operators_(translator.operators),
      places_(translator.places),
      statements_(translator.statements),
      switches_(translator.switches),
      values_(translator.values),
      variables_(translator.variables),
      vectors_(translator.vectors),
      draft_(translator.draft) {}

Lines Job::capture(Emit body) {
  Lines outer = std::exchange(draft_.lines, {});
  body();
  return std::exchange(draft_.lines, std::move(outer));
}

Lines Job::capture_branch(Emit body) {
  const llvm::SaveAndRestore uncertain(here_.is_certain, false);
  const unsigned line = here_.line;
  Lines lines = capture(body);
  if (here_.line != line) here_.line = 0;
  return lines;
}

void Job::emit_lambda(StringRef call_start, Lines body) {
  emit(concat(call_start, "[&] {"));
  emit(std::move(body));
  emit("});");
}

void Job::emit_apart(Lines lines) {
  constexpr StringRef declaration = "const Value ";
  int depth = 0;
  for (std::string& line : lines) {
    if (line.starts_with('}')) --depth;
    if (depth == 0 && line.starts_with(declaration)) {
      const StringRef name = StringRef(line).drop_front(declaration.size()).split(' ').first;
      if (draft_.variable_names.contains(name)) {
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

void Job::add_to_parts(Parts& parts, Lines lines, bool may_exit) {
  if (parts.empty() || parts.back().lines.size() > max_part_lines) parts.emplace_back();
  parts.back().lines.splice(parts.back().lines.end(), lines);
  parts.back().may_exit |= may_exit;
}

void Job::emit_parts(Parts parts) {
  for (Part& part : parts) {
    if (&part == &parts.back()) {
      emit(std::move(part.lines));
    } else {
      emit_apart(std::move(part.lines));
      if (part.may_exit) emit(leave_if_exited);
    }
  }
}

std::string Job::fresh_name(StringRef stem) {
  // Names that start with two underscores are the generated functions' and constants'.
  return draft_.names.fresh(as_identifier(stem.trim('_')), "",
                            [&](StringRef name) { return unit_.is_reserved(name); });
}

std::string Job::parameter_name(const ParmVarDecl* parameter) {
  return draft_.names.fresh(as_identifier(parameter->getName().trim('_')), "_",
                            [](StringRef name) { return name == "result_"; });
}

Code Job::declare(StringRef stem, const Code& code) {
  std::string name = fresh_name(stem);
  emit(concat("const Value ", name, " = ", code, ";"));
  return name;
}

Code Job::hold(const Code& code, StringRef stem) {
  return StringRef(code).contains("(scope") ? declare(stem, code) : code;
}

void Job::add_operand(std::vector<Code>& operands, Produce next) {
  Code code;
  Lines statements = capture([&] { code = next(); });
  if (!statements.empty()) {
    for (Code& earlier : operands) earlier = hold(earlier);
  }
  emit(std::move(statements));
  operands.push_back(std::move(code));
}

void Job::mark_line(SourceLocation location) {
  const SourceManager& sources = context_.getSourceManager();
  const PresumedLoc here = sources.getPresumedLoc(location);
  const PresumedLoc first = sources.getPresumedLoc(function_->getLocation());
  const PresumedLoc last = sources.getPresumedLoc(function_->getEndLoc());
  if (here.isInvalid() || first.isInvalid() || last.isInvalid()) return;
  // A default argument or initialiser was written elsewhere, and counts as the line that uses it.
  const bool is_within = here.getFileID() == first.getFileID() &&
                         here.getLine() >= first.getLine() && here.getLine() <= last.getLine();
  if (is_within && std::exchange(here_.line, here.getLine()) != here.getLine())
    perform("at", here_.line);
}

void Job::need_host(SourceLocation location, const std::string& message) {
  twin_.traits |= NeedsHost | (is_stock(function_) ? IsHostCode : 0);
  if (here_.is_certain && !twin_.certain_refusal) twin_.certain_refusal = {location, message};
  mark_line(location);
}

Code Job::refuse(SourceLocation location, const std::string& message) {
  need_host(location, message);
  perform("unsupported", quote(message));
  return no_value;
}

Code Job::refuse_construct(const Stmt* construct) {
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
