// Clang's headers, which are precompiled once, and the few calls that differ between versions.
#pragma once

// IWYU pragma: begin_exports
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/ExprConcepts.h>
#include <clang/AST/Mangle.h>
#include <clang/AST/RecordLayout.h>
#include <clang/AST/RecursiveASTVisitor.h>
#include <clang/AST/StmtCXX.h>
#include <clang/AST/StmtOpenMP.h>
#include <clang/AST/TypeOrdering.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Basic/Version.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Lookup.h>
#include <clang/Sema/ParsedAttr.h>
#include <clang/Sema/Sema.h>
#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/ADT/StringSwitch.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/LEB128.h>
#include <llvm/Support/SaveAndRestore.h>
#include <llvm/Support/xxhash.h>

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>
// IWYU pragma: end_exports

namespace cube::plugin {

using namespace clang;  // Every file here walks its AST.
using llvm::function_ref;

inline QualType type_of(const CXXRecordDecl* record) {
#if CLANG_VERSION_MAJOR >= 22
  return record->getASTContext().getCanonicalTagType(record);
#else
  return record->getASTContext().getRecordType(record);
#endif
}

inline QualType member_pointer_to(const CXXMethodDecl* method) {
  const ASTContext& context = method->getASTContext();
#if CLANG_VERSION_MAJOR >= 22
  return context.getMemberPointerType(method->getType(), std::nullopt, method->getParent());
#elif CLANG_VERSION_MAJOR == 21
  return context.getMemberPointerType(method->getType(), nullptr, method->getParent());
#else
  return context.getMemberPointerType(method->getType(), method->getParent()->getTypeForDecl());
#endif
}

inline QualType specialisation_of(Sema& sema, TemplateDecl* family,
                                  ArrayRef<TemplateArgument> arguments) {
  const SourceLocation location = family->getLocation();
  TemplateArgumentListInfo list(location, location);
  for (const TemplateArgument& argument : arguments)
    list.addArgument(sema.getTrivialTemplateArgumentLoc(argument, {}, location));
#if CLANG_VERSION_MAJOR >= 22
  return sema.CheckTemplateIdType(ElaboratedTypeKeyword::None, TemplateName(family), location, list,
                                  nullptr, false);
#else
  return sema.CheckTemplateIdType(TemplateName(family), location, list);
#endif
}

inline unsigned width_of(const FieldDecl* bit_field) {
  const llvm::APSInt width =
      bit_field->getBitWidth()->EvaluateKnownConstInt(bit_field->getASTContext());
  return static_cast<unsigned>(width.getZExtValue());
}

}  // namespace cube::plugin
