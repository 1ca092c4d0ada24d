// Questions about types, declarations and expressions.
#pragma once

#include "text.hpp"

namespace cube::plugin {

/// How a twin holds a value of a type: as a number, as a pointer, or as an object in a place.
enum class Form : std::uint8_t { Void, Number, Pointer, Object };

Form form_of(const ASTContext& context, QualType type);

/// Whether it is the x87's 80-bit float or binary128, as `long double` is on x86 and on Arm.
bool is_long_float(const ASTContext& context, QualType type);

/// The enumerator of `cube::Scalar` for a number, such as "I32".
std::string scalar_name(const ASTContext& context, QualType type);

std::int64_t size_of(const ASTContext& context, QualType type);
std::int64_t offset_of_base(const CXXRecordDecl* derived, const CXXRecordDecl* base);
std::uint64_t bit_offset_of(const ValueDecl* field);

/// Whether the class is one cell in a kernel, whatever members it has on the host.
bool is_opaque(const CXXRecordDecl* record);

/// Whether destroying the object would do no more than drop opaque parts, which is nothing.
bool has_only_handles_to_drop(const ASTContext& context, QualType type);

/// Whether `holds` is true of the type of any field or direct base.
bool any_part(const CXXRecordDecl* record, function_ref<bool(QualType)> holds);

/// The fields that hold something, which an unnamed bit-field does not.
std::vector<const FieldDecl*> fields_of(const RecordDecl* record);

/// The field's own name, or that of the variable that a lambda captured in it.
std::string name_of(const FieldDecl* field);

/// A type or a function as a message shows it.
std::string describe(const ASTContext& context, QualType type);
std::string describe(const FunctionDecl* function);

/// Whether the declaration is in a system header or is Cube's own.
bool is_library(const Decl* declaration);

bool is_cubes_own(const Decl* declaration);

/// Whether it is of the bulk that other people's headers bring, whose twins are kept short.
bool is_bulk(const Decl* declaration);

/// Whether the user wrote none of the function itself: it is a library's, or the compiler's.
bool is_stock(const FunctionDecl* function);

/// Whether a call passes the function an object as `this`.
bool takes_this(const FunctionDecl* function);

/// Skips the nodes that only wrap another.
const Expr* unwrap(const Expr* expression);

/// `a` in `a.b[i].c`.
const Expr* whole_object_of(const Expr* part);

DeclContextLookupResult lookup(const DeclContext* context, StringRef name);

template <class Kind>
Kind* find(const DeclContext* context, StringRef name) {
  return context == nullptr ? nullptr : lookup(context, name).find_first<Kind>();
}

/// The declaration that has the body, which is instantiated if need be. Null if none is in sight.
const FunctionDecl* definition_of(Sema& sema, const FunctionDecl* function);

void report(const ASTContext& context, DiagnosticsEngine::Level level, SourceLocation location,
            StringRef message);

}  // namespace cube::plugin
