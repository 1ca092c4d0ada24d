#include "unit.hpp"

#include "callees.hpp"
#include "descriptors.hpp"
#include "queries.hpp"
#include "signatures.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {

Unit::Unit(Sema& semantics, const NamespaceDecl* runtime, bool compiles_all)
    : sema(semantics),
      context(semantics.Context),
      detail(runtime),
      aliases(semantics, find<NamespaceDecl>(runtime, "host")),
      writes(context),
      table(*this, runtime, compiles_all) {}

Twin& Unit::twin(const FunctionDecl* function, Within within) {
  const auto [entry, added] = twins_.try_emplace({function->getCanonicalDecl(), within});
  Twin& twin = entry->second;
  if (!added) return twin;

  const FunctionDecl* definition = definition_of(sema, function);
  twin.function = definition != nullptr ? definition : function;
  const std::string stem = "__expand_" + stem_of(function);
  twin.within = within;
  twin.is_bare = is_bulk(twin.function) || is_emulation(twin.function);
  if (twin.is_bare) {
    twin.name = global_names.fresh("__function_" + stem_of(function));
    table.reserve(twin);
  } else if (const auto* method = dyn_cast<CXXMethodDecl>(function)) {
    ExpandStruct& owner = expand_struct(method->getParent());
    twin.name = owner.member_names.fresh(stem, twin_suffix(function));
    twin.owner = owner.name;
    owner.members.push_back(&twin);
  } else {
    twin.name = global_names.fresh(stem, "", [&](StringRef name) {
      // Argument-dependent lookup would also find a hand-written twin of another overload.
      return !lookup(function->getDeclContext(), name).empty() || !lookup(detail, name).empty() ||
             !lookup(detail->getParent(), name).empty();
    });
  }
  new_twins_.push_back(&twin);
  queue_.emplace_back([this, &twin] { Translator(*this, twin).functions.translate_function(); });
  return twin;
}

ExpandStruct& Unit::expand_struct(const CXXRecordDecl* record) {
  record = record->getDefinition();
  std::unique_ptr<ExpandStruct>& expand = structs_[record];
  if (expand != nullptr) return *expand;
  const std::string stem = as_identifier(record->isLambda() ? "Lambda" : record->getName());
  expand = std::make_unique<ExpandStruct>(global_names.fresh(stem + "Expand"));
  if (is_opaque(record)) return *expand;
  for (const FieldDecl* field : fields_of(record)) {
    expand->fields[field] = expand->member_names.fresh(
        as_identifier(name_of(field)), "", [&](StringRef name) { return is_reserved(name); });
  }
  return *expand;
}

Code Unit::descriptor(QualType type, Within within) {
  Qualifiers dropped;
  type = context.getUnqualifiedArrayType(type.getCanonicalType(), dropped).getCanonicalType();
  if (form_of(context, type) == Form::Number) {
    const std::string scalar = scalar_name(context, type);
    return scalar == "Bool" ? "type::boolean" : "type::" + StringRef(scalar).lower();
  }
  if (type->isPointerType() || type->isNullPtrType()) return "type::pointer";
  const std::pair<const void*, Within> key(type.getAsOpaquePtr(), within);
  if (const auto known = descriptors_.find(key); known != descriptors_.end()) return known->second;

  const std::string name =
      descriptor_names_.fresh(stem_of(context, type), "", [&](StringRef candidate) {
        return context.Idents.get(candidate).getTokenID() != tok::identifier ||
               is_reserved(candidate) ||
               !lookup(find<NamespaceDecl>(detail, "type"), candidate).empty();
      });
  if (is_opaque(type->getAsCXXRecordDecl())) {
    type_declarations.push_back(
        concat("constexpr const TypeInfo& ", name, " = opaque_type_of<", aliases.type(type), ">;"));
  } else {
    type_declarations.push_back(concat("extern const TypeInfo ", name, ";"));
    queue_.emplace_back(
        [this, type, within, name] { define_descriptor(*this, type, within, name); });
  }
  return descriptors_[key] = "type::" + name;
}

Code Unit::dynamic_type(const CXXRecordDecl* record, Within within) {
  Code type = descriptor(type_of(record), within);
  if (within.whole == nullptr && !record->isAbstract()) dynamic_types_.insert("&" + type);
  return type;
}

Code Unit::dynamic_types() {
  if (dynamic_types_name_.empty()) dynamic_types_name_ = global_names.fresh("__dynamic_types");
  return dynamic_types_name_;
}

Code Unit::hash_of(std::string symbol, bool is_external) const {
  const SourceManager& sources = context.getSourceManager();
  if (!is_external) {
    symbol += llvm::sys::path::filename(
        sources.getBufferName(sources.getLocForStartOfFile(sources.getMainFileID())));
  }
  return concat("0x", llvm::utohexstr(llvm::xxh3_64bits(symbol)), "U");
}

Code Unit::identity(const CXXRecordDecl* record, Within within) {
  std::string symbol = concat(within.offset);
  llvm::raw_string_ostream out(symbol);
  mangler_->mangleCXXRTTIName(type_of(record), out);
  if (within.whole != nullptr) mangler_->mangleCXXRTTIName(type_of(within.whole), out);
  return hash_of(symbol, record->isExternallyVisible());
}

Code Unit::identity(const FunctionDecl* function) {
  std::string symbol = function->getNameAsString();
  llvm::raw_string_ostream out(symbol);
  if (mangler_->shouldMangleCXXName(function)) mangler_->mangleCXXName(function, out);
  return hash_of(symbol, function->isExternallyVisible());
}

Code Unit::signature(QualType function, bool is_method) {
  const auto* type = function->castAs<FunctionProtoType>();
  std::string text = concat(is_method, describe(context, type->getReturnType()));
  for (const QualType parameter : type->param_types()) text += "," + describe(context, parameter);
  return hash_of(text, true);
}

Code Unit::erased_twin(const FunctionDecl* function, bool dispatches,
                       std::optional<std::int64_t> result_offset) {
  Code& name = erased_twins_[{function->getCanonicalDecl(), dispatches, result_offset}];
  if (!name.empty()) return name;
  name = global_names.fresh("__erased_" + stem_of(function));
  add_function(
      concat("Value ", name, "(Scope& scope, const Value* arguments)"), function,
      [=](Functions& functions) { functions.translate_erased_call(dispatches, result_offset); });
  return name;
}

Code Unit::rebuilt_constant(const VarDecl* constant, const FunctionDecl* user) {
  Code& name = rebuilt_constants_[constant];
  if (!name.empty()) return name;
  name = global_names.fresh("__constant_" + as_identifier(constant->getName()));
  add_function(concat("Value ", name, "(Scope& scope)"), user,
               [=](Functions& functions) { functions.translate_constant(constant, name); });
  return name;
}

void Unit::add_function(const std::string& head, const FunctionDecl* subject,
                        std::function<void(Functions&)> translate) {
  declarations.push_back(head + ";");
  queue_.emplace_back([this, head, subject, write = std::move(translate)] {
    Twin adapter{subject};
    Translator translator(*this, adapter);
    write(translator.functions);
    for (const Twin* callee : adapter.callees) table.declare_name(*callee);
    definitions.insert(definitions.end(), {"", head + " {"});
    definitions.splice(definitions.end(), adapter.body);
    definitions.emplace_back("}");
  });
}

Code Unit::file_name(StringRef path) {
  Code& name = file_names_[path];
  if (name.empty()) {
    name = global_names.fresh("__file_" + as_identifier(llvm::sys::path::filename(path)));
    constants.push_back(concat("constexpr char ", name, "[] = ", quote(path), ";"));
  }
  return name;
}

bool Unit::is_reserved(StringRef name) const {
  return llvm::is_contained({"scope", "self", "result", "section", "arguments", "own", "info"},
                            name) ||
         context.Idents.get(name).getTokenID() != tok::identifier || name.ends_with("Expand") ||
         !lookup(detail, name).empty() || find<TypeDecl>(detail->getParent(), name) != nullptr ||
         name == "ExpandElementTyped";
}

std::vector<Twin*> Unit::run_queue() {
  for (; !queue_.empty(); queue_.pop_front()) queue_.front()();
  return std::exchange(new_twins_, {});
}

Lines Unit::take_text() {
  Lines structs;
  for (const auto& [record, expand] : structs_) {
    structs.splice(structs.end(), define_struct(*this, record, *expand));
  }
  structs_.clear();
  table.finish_round();
  declarations.splice(declarations.begin(), structs);
  declarations.splice(declarations.end(), constants);
  if (const Code name = std::exchange(dynamic_types_name_, ""); !name.empty()) {
    const std::vector<Code> types(dynamic_types_.begin(), dynamic_types_.end());
    // No array may be empty.
    declarations.push_back(concat("constexpr const TypeInfo* ", name, "_list[]{",
                                  comma_list({comma_list(types), "nullptr"}), "};"));
    declarations.push_back(concat("constexpr Borrowed<const TypeInfo*> ", name, "(", name,
                                  "_list, ", types.size(), ");"));
  }
  declarations.splice(declarations.end(), definitions);

  Lines text = aliases.take_listing();
  const auto add = [&](StringRef space, bool is_private, Lines& part) {
    if (part.empty()) return;
    text.push_back(
        concat("\nnamespace cube::detail", space, is_private ? " { namespace" : "", " {\n"));
    text.splice(text.end(), part);
    text.emplace_back(is_private ? "\n} }" : "\n}");
  };
  add("::type", true, type_declarations);
  add("::twins", true, declarations);
  add("::type", true, type_definitions);
  add("", false, entries);
  return text;
}

}  // namespace cube::plugin
