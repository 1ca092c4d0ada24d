// Everything that is generated for one source file.
#pragma once

#include "aliases.hpp"
#include "classes.hpp"
#include "function_table.hpp"
#include "writes.hpp"

namespace cube::plugin {

class Functions;

/// What a function does, itself or through those that it calls. It decides where a call whose
/// arguments are all comptime runs.
enum Trait : std::uint8_t {
  UsesDevice = 1,
  /// Its twin would not fold to a known result unless it is evaluated.
  Repeats = 2,
  /// It does what only the host can.
  NeedsHost = 4,
  /// The user's own code calls itself.
  Recurses = 8,
  RunsUsersCode = 16,
  Asserts = 32,
  /// It has no body, or is a library's and needs the host even without the user's code that it
  /// runs.
  IsHostCode = 64,
};

struct Refusal {
  SourceLocation location;
  std::string message;
};

/// The twin that is generated for one function.
struct Twin {
  /// The declaration with the body, if there is one.
  const FunctionDecl* function;
  /// Of a constructor or destructor that works on a base.
  Within within = {};
  /// Whether it is only a `FunctionInfo`, with no typed function around that.
  bool is_bare = false;
  std::string name = {};
  /// The `<Name>Expand` struct that it is a member of, if any.
  std::string owner = {};
  /// Whether a twin that is not bare calls it, or anything takes its address.
  bool is_called_by_user = false;
  /// Whether the body reaches the fields of its object, as those of `own`.
  bool uses_own_fields = false;
  std::vector<std::string> parameter_names = {};
  Lines body = {};

  unsigned traits = 0;
  std::vector<Twin*> callees = {};
  /// The functions whose address it takes.
  std::vector<Twin*> addressed = {};
  /// The code for a pointer to each of those, and to those of its callees.
  std::set<Code> function_pointers = {};
  /// A call of `watch_global` for each variable that it may read.
  std::set<Code> globals = {};
  /// What every expansion of it reaches, whatever is comptime.
  std::vector<std::pair<const Twin*, SourceLocation>> certain_calls = {};
  std::optional<Refusal> certain_refusal = {};
};

/// The `<Name>Expand` struct of a class.
struct ExpandStruct {
  std::string name;
  llvm::MapVector<const FieldDecl*, std::string> fields = {};
  std::vector<const Twin*> members = {};
  NameSet member_names = {};
};

/// Asking for something here gives its name at once, and queues the work of writing it.
class Unit {
 public:
  /// `detail` is the namespace `cube::detail`.
  Unit(Sema& semantics, const NamespaceDecl* runtime, bool compiles_all);

  Twin& twin(const FunctionDecl* function, Within within = {});
  ExpandStruct& expand_struct(const CXXRecordDecl* record);
  /// The `TypeInfo` of a type.
  Code descriptor(QualType type, Within within = {});
  /// The same for a class whose vptrs a twin sets.
  Code dynamic_type(const CXXRecordDecl* record, Within within);
  /// A constant that lists those, by the end of this round.
  Code dynamic_types();
  /// Numbers that stand for a class or a function, in every file of the program.
  Code identity(const CXXRecordDecl* record, Within within);
  Code identity(const FunctionDecl* function);
  /// The same for the type of a function, or of a method whatever its class.
  Code signature(QualType function, bool is_method);
  /// An `ErasedTwin`, which adds `result_offset` to the pointer that the function returns.
  Code erased_twin(const FunctionDecl* function, bool dispatches = false,
                   std::optional<std::int64_t> result_offset = 0);
  /// A function that gives the place of a constant, which `user` has come upon.
  Code rebuilt_constant(const VarDecl* constant, const FunctionDecl* user);
  /// A constant that holds the path of a source file.
  Code file_name(StringRef path);

  /// Whether a variable of this name would hide something that generated code uses.
  [[nodiscard]] bool is_reserved(StringRef name) const;

  /// Translates all that is queued, and gives the twins that are new. Nothing if none is.
  std::vector<Twin*> run_queue();
  /// The text of all that has been translated since the last call.
  Lines take_text();

  Sema& sema;
  ASTContext& context;
  const NamespaceDecl* const detail;
  Aliases aliases;
  Writes writes;
  FunctionTable table;
  NameSet global_names;
  /// The bases of the classes that some twin casts down to.
  llvm::DenseSet<const CXXRecordDecl*> bases_of_downcasts;

  /// The parts of the text, in order. Each may refer to the parts before it.
  Lines type_declarations, declarations, constants, definitions, type_definitions, entries;

 private:
  Code hash_of(std::string symbol, bool is_external) const;

  /// Declares a function that is no twin, and queues the writing of its body.
  void add_function(const std::string& head, const FunctionDecl* subject,
                    std::function<void(Functions&)> translate);

  std::deque<std::function<void()>> queue_;
  std::map<std::pair<const FunctionDecl*, Within>, Twin> twins_;
  std::vector<Twin*> new_twins_;
  /// Of this round only: a struct that has been compiled can take no more members.
  llvm::MapVector<const CXXRecordDecl*, std::unique_ptr<ExpandStruct>> structs_;
  std::map<std::pair<const void*, Within>, Code> descriptors_;
  std::set<Code> dynamic_types_;
  Code dynamic_types_name_;
  std::unique_ptr<MangleContext> mangler_{context.createMangleContext()};
  NameSet descriptor_names_;
  std::map<std::tuple<const FunctionDecl*, bool, std::optional<std::int64_t>>, Code> erased_twins_;
  std::map<const VarDecl*, Code> rebuilt_constants_;
  llvm::StringMap<Code> file_names_;
};

}  // namespace cube::plugin
