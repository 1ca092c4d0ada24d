#include "signatures.hpp"

#include "attributes.hpp"
#include "callees.hpp"
#include "float_rules.hpp"
#include "native_calls.hpp"
#include "nesting.hpp"
#include "queries.hpp"

namespace cube::plugin {
namespace {

constexpr std::size_t max_line_length = 100;

std::string handle_to_place(Unit& unit, QualType type) {
  if (type->isReferenceType()) type = unit.context.getPointerType(type.getNonReferenceType());
  return handle_to(unit, unit.context.getLValueReferenceType(type));
}

bool returns_value(const FunctionDecl* function) {
  return !function->getReturnType()->isVoidType() && !returns_in_place(function);
}

/// A constructor's or destructor's twin is static, and takes the object as a parameter.
bool takes_self(const FunctionDecl* function) {
  return takes_this(function) && twin_suffix(function).empty();
}

Lines signature(Unit& unit, const Twin& twin, StringRef prefix, StringRef qualifier,
                StringRef ending) {
  const FunctionDecl* function = twin.function;
  std::vector<std::string> parameters{"Scope& scope"};
  if (returns_in_place(function)) {
    parameters.push_back(handle_to_place(unit, function->getReturnType()) + " result_");
  }
  if (takes_self(function)) parameters.emplace_back("Value self");
  for (const auto [parameter, name] : llvm::zip(function->parameters(), twin.parameter_names)) {
    parameters.push_back(concat(handle_to(unit, parameter->getType()), " ", name));
  }
  const std::string result =
      returns_value(function) ? handle_to(unit, function->getReturnType()) : "void";
  const std::string head = concat(prefix, result, " ", qualifier, twin.name, "(");
  const std::string end = concat(twin_suffix(function).empty() ? ")" : ") const", ending);
  const std::string whole = concat(head, comma_list(parameters), end);
  if (whole.size() <= max_line_length) return {whole};
  Lines lines{head};
  for (const std::string& parameter : parameters) lines.push_back(concat("    ", parameter, ","));
  lines.back().pop_back();
  lines.back() += end;
  return lines;
}

/// The enumerator of `Inlining`.
StringRef inlining_of(const FunctionDecl* function) {
  if (function->hasAttr<NoInlineAttr>()) return is_emulation(function) ? "Shared" : "Avoided";
  const bool is_preferred =
      function->hasAttr<AlwaysInlineAttr>() || (is_cubes_own(function) && !is_emulation(function));
  return is_preferred ? "Preferred" : "Usual";
}

std::uint64_t copies_among_arguments(const FunctionDecl* function) {
  const ASTContext& context = function->getASTContext();
  std::uint64_t copies = 0;
  for (const auto [index, parameter] : llvm::enumerate(function->parameters())) {
    const std::size_t position = first_parameter(function) + index;
    const QualType type = parameter->getType();
    const bool is_copy =
        form_of(context, type) == Form::Object && has_only_handles_to_drop(context, type);
    if (is_copy && position < 64) copies |= std::uint64_t{1} << position;
  }
  return copies;
}

/// The members of the `FunctionInfo` that follow its body.
std::vector<Code> rest_of_info(Unit& unit, const Twin& twin) {
  const FunctionDecl* function = twin.function;
  const QualType result = function->getReturnType();
  std::vector<Code> members{"nullptr", "nullptr", concat("Inlining::", inlining_of(function)),
                            concat(copies_among_arguments(function), "U")};
  if (returns_value(function)) {
    members[0] = form_of(unit.context, result) == Form::Number ? "&" + unit.descriptor(result)
                                                               : "&type::pointer";
  }
  if (may_run_on_host(twin)) members[1] = "&" + define_native_call(unit, twin);
  return members;
}

}  // namespace

unsigned first_parameter(const FunctionDecl* function) {
  return (returns_in_place(function) ? 1 : 0) + (takes_this(function) ? 1 : 0);
}

Lines names_of_arguments(const Twin& twin) {
  Lines text;
  if (returns_in_place(twin.function)) text.emplace_back("const Value result = arguments[0];");
  if (takes_this(twin.function))
    text.push_back(concat("const Value self = arguments[", text.size(), "];"));
  if (twin.uses_own_fields) text.push_back(concat("const ", twin.owner, " own(self);"));
  return text;
}

std::string handle_to(Unit& unit, QualType type) {
  return concat("ExpandElementTyped<", unit.aliases.type(type.getUnqualifiedType()), ">");
}

bool returns_in_place(const FunctionDecl* function) {
  return form_of(function->getASTContext(), function->getReturnType()) == Form::Object;
}

bool is_free_of_lookup(QualType type) {
  while (!type->getPointeeType().isNull()) type = type->getPointeeType();
  return type->isBuiltinType();
}

Code source_info(Unit& unit, const FunctionDecl* function, const Code& name) {
  const PresumedLoc start = unit.context.getSourceManager().getPresumedLoc(function->getLocation());
  // A function with no body is refused at the line that calls it.
  const bool is_skipped = is_library(function) || !function->hasBody() || function->isImplicit();
  SmallString<256> file(start.isValid() ? start.getFilename() : "<built-in>");
  unit.context.getLangOpts().remapPathPrefix(file);
  // No member is left to its default: in a table, clang's time for each grows with the table.
  const FloatRules floats = float_rules_of(function);
  return concat("{", name.empty() ? quote(describe(function)) : name, ", ", unit.file_name(file),
                ", ", start.isValid() ? start.getLine() : 0,
                is_skipped ? ", true, {" : ", false, {", floats.allowed, ", ", floats.forbidden,
                floats.are_callers ? ", true}}" : ", false}}");
}

Lines define_struct(Unit& unit, const CXXRecordDecl* record, const ExpandStruct& expand) {
  Lines text{concat("struct ", expand.name, " : ", handle_to(unit, type_of(record)), " {"),
             concat("explicit ", expand.name, "(Value self) : ExpandElementTyped(self) {}")};
  for (const auto& [field, name] : expand.fields) {
    text.push_back(concat(handle_to_place(unit, field->getType()), " ", name, " = ",
                          is_comptime(field) ? "comptime_member" : "member", "(Value(*this), ",
                          bit_offset_of(field) / 8, ");"));
  }
  for (const Twin* twin : expand.members) {
    const bool is_static = twin_suffix(twin->function).empty();
    text.splice(text.end(), signature(unit, *twin, is_static ? "static " : "", "", ";"));
  }
  text.insert(text.end(), {"};", ""});
  return text;
}

void define_twin(Unit& unit, Twin& twin) {
  const FunctionDecl* function = twin.function;
  std::vector<Code> members = rest_of_info(unit, twin);
  if (twin.is_bare) {
    unit.table.define(twin, std::move(twin.body), members);
    return;
  }
  for (const Twin* callee : twin.callees) unit.table.declare_name(*callee);
  while (!members.empty() &&
         llvm::is_contained({"nullptr", "Inlining::Usual", "0U"}, members.back())) {
    members.pop_back();
  }
  if (twin.owner.empty()) {
    unit.declarations.splice(unit.declarations.end(), signature(unit, twin, "", "", ";"));
  }
  Lines text = signature(unit, twin, "", twin.owner.empty() ? "" : twin.owner + "::", " {");
  text.emplace_front();
  text.push_back(concat("static constexpr FunctionInfo info{", source_info(unit, function),
                        ", [](Scope& scope, const Value* arguments) {"));
  text.splice(text.end(), names_of_arguments(twin));
  text.splice(text.end(), with_shallow_lambdas(std::move(twin.body)));
  text.push_back(concat("}", members.empty() ? "" : ", ", comma_list(members), "};"));
  const char* self = takes_self(function) ? "self" : "*this";
  std::vector<Code> arguments{returns_in_place(function) ? "result_" : "",
                              takes_this(function) ? self : ""};
  llvm::append_range(arguments, twin.parameter_names);
  text.push_back(concat(returns_value(function) ? "return " : "", "detail::function(scope, info, {",
                        comma_list(arguments), "});"));
  text.emplace_back("}");
  unit.definitions.splice(unit.definitions.end(), text);
}

}  // namespace cube::plugin
