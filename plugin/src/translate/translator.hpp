#pragma once

#include "callees.hpp"
#include "queries.hpp"
#include "translate/labels.hpp"
#include "unit.hpp"

namespace cube::plugin {

/// Writes the body of one twin from the instantiated AST. It decides nothing about what is known:
/// it says what the C++ does, in the words of `cube/detail/lowering.hpp`.
///
/// Whatever has an effect is emitted as a statement. An expression gives `Code` that only reads,
/// and that must be used, or held, before the next statement.
class Translator {
 public:
  Translator(Unit& unit, Twin& twin);

  void translate_function();
  /// A call of the twin's function on the array `arguments`.
  void translate_erased_call(bool dispatches, std::optional<std::int64_t> result_offset);
  /// The body of the function `identity`, which builds a constant from its value.
  void translate_constant(const VarDecl* constant, const Code& identity);

 private:
  /// The jumps that may leave a statement.
  enum Exit : std::uint8_t { Returns = 1, Breaks = 2, Continues = 4, Jumps = 8, Always = 16 };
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

  // output.cpp
  void emit(std::string line) { lines_.push_back(std::move(line)); }
  void emit(Lines lines) { lines_.splice(lines_.end(), lines); }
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

  // functions.cpp
  void bind_parameters();
  void construct_parts(const CXXConstructorDecl* constructor);
  void initialise_part(const CXXCtorInitializer* initialiser);
  void destroy_parts(const CXXRecordDecl* record);
  void forward_to_lambda(const CXXMethodDecl* invoker);
  std::vector<Code> own_arguments();

  // variables.cpp
  void find_addressed(const Stmt* statement);
  void note_read(const Expr* object);
  void declare_variable(const VarDecl* variable);
  void bind_value(const VarDecl* variable, const Code& initial);
  void declare_object(const VarDecl* variable);
  Code variable_place(const DeclRefExpr* reference);
  Code function_pointer(const FunctionDecl* function);
  Code this_pointer();

  // globals.cpp
  Code global_place(const VarDecl* variable, SourceLocation location);
  Code host_variable(const VarDecl* variable, bool is_constant, SourceLocation location);
  void note_write(const Expr* object);

  // failures.cpp
  /// Emits the failure of a `throw`, or of a library's function that never returns.
  void fail_by(const Expr* failure);
  /// What the statements are sure to fail by, if all that they do before that is in vain.
  const Expr* certain_failure(ArrayRef<const Stmt*> statements);

  // jumps.cpp. A `goto` sets `seeking_` to its label, and leaves the statements that it is among.
  // Those that follow let only such a path in as has come for a label of theirs.
  Exits goto_statement(const GotoStmt* jump);
  Exits label_statement(const LabelStmt* label);
  /// Statements whose first takes part in a jump among them.
  Exits jump_sequence(ArrayRef<const Stmt*> statements);
  Exits segment(ArrayRef<const Stmt*> statements, ArrayRef<const Stmt*> tail, unsigned tag);
  Code is_seeking(ArrayRef<const Stmt*> statements);
  /// `usual`, unless a jump is on its way into the statement.
  Code unless_seeking(const Stmt* entered, Produce usual, Produce sought);
  void run_unless_seeking(const Stmt* entered, const Stmt* skipped);

  // statements.cpp
  Exits statement(const Stmt* statement);
  Exits sequence(ArrayRef<const Stmt*> statements);
  Exits scoped(function_ref<Exits()> body);
  Exits arm_statement(const Stmt* body);
  Exits if_statement(const IfStmt* branch);
  Exits return_statement(const ReturnStmt* statement);
  /// Destroys the temporaries that `body` makes, after evaluating what it gives.
  Code full_expression(Produce body);
  Exits simd_statement(const OMPSimdDirective* directive);
  void expression_statement(const Expr* expression);
  const Expr* start_statement_expression(const StmtExpr* expression);

  // chains.cpp
  static bool starts_long_chain(const Stmt* choice);
  Exits if_chain(const IfStmt* first);
  Code conditional_chain(const ConditionalOperator* first, function_ref<Code(const Expr*)> arm);
  /// Calls `link` until it says that it has emitted the last.
  Lines chain_of(function_ref<bool()> link);
  void chain_link(const Code& condition, Produce arm);

  // loops.cpp
  Exits loop_statement(const Stmt* statement, ArrayRef<const Attr*> attributes);
  Exits range_loop(const CXXForRangeStmt* loop, const Code& hint);
  Exits loop(const Code& options, Emit before, const Stmt* body, Emit after);
  /// A jump into `body` passes the test by.
  void loop_while(const Expr* condition, const Stmt* body = nullptr);

  // switches.cpp
  Exits switch_statement(const SwitchStmt* statement);
  /// The position, from 1, of the label that a value too wide for the runtime matches, or 0.
  Code matching_label(const Code& selector, QualType selector_type,
                      ArrayRef<const CaseStmt*> labels);

  // values.cpp. The value of an emulated type, such as `__int128`, is a temporary that holds it.
  Code value(const Expr* expression);
  Code compute(const Expr* expression);
  Code cast_value(const CastExpr* conversion);
  Code read(const Expr* object);
  Code load(const Code& place, QualType loaded);
  Code convert(const Code& operand, QualType from, QualType to, SourceLocation location);
  Code convert_emulated(const Code& operand, QualType from, QualType to, SourceLocation location);
  Code conditional(const AbstractConditionalOperator* choice,
                   function_ref<Code(const Expr*)> translate);
  Code choose(const Code& condition, Produce then, Produce otherwise);
  /// What a call is passed: a place for a glvalue or an object, and else a value.
  Code argument(const Expr* expression);
  void discard(const Expr* expression);

  // operators.cpp
  Code unary(const UnaryOperator* operation);
  Code binary(const BinaryOperator* operation);
  Code arithmetic(BinaryOperatorKind kind, const Code& a, QualType a_type, const Code& b,
                  QualType b_type, SourceLocation location);
  /// `apply` reads only `operands`, which are evaluated first if a pragma governs the operation.
  Code under_pragmas(const Expr* operation, ArrayRef<Code*> operands, Produce apply);
  const BinaryOperator* fusable_product(const BinaryOperator* sum, const Expr* term);
  Code fused_sum(const BinaryOperator* sum);
  /// A 16-bit float, whose arithmetic the host does in `float` to the end of the expression.
  Code promoted(const Expr* expression);
  Code assign(const BinaryOperator* assignment);
  Code increment(const UnaryOperator* operation);
  void compare_three_way(const Code& target, const BinaryOperator* comparison);

  // vectors.cpp: the compiler's own vector types.
  std::optional<Code> vector_value(const Expr* expression);
  std::optional<Code> vector_logic(const Expr* expression);
  Code held_operand(const Expr* operand);
  Code lanewise(QualType vector, function_ref<Code(unsigned lane)> compute_lane);
  Code lane(const Code& vector, QualType vector_type, unsigned index);
  Code vector_arithmetic(BinaryOperatorKind kind, const Code& a, QualType a_type, const Code& b,
                         QualType b_type, SourceLocation location);
  Code swizzle(const ExtVectorElementExpr* access);
  Code reinterpreted(const Code& operand, QualType from, QualType to);
  std::optional<Code> call_simd(const CallExpr* expression, StringRef name);
  /// For a statement that is one instruction of SSE. False if it is not.
  bool simd_assembly(const GCCAsmStmt* statement);

  // atomics.cpp
  Code atomic(const AtomicExpr* operation);

  // places.cpp
  Code place(const Expr* expression);
  /// The place of an object that is about to be read or written.
  Code accessed_place(const Expr* object);
  /// With `spans_rows`, an item of `m[i]` is bounded by all of `m`. C++ does not promise that such
  /// a pointer can walk from row to row, but much code relies on it.
  Code item_place(const ArraySubscriptExpr* subscript, bool spans_rows);
  Code decay(const Expr* array, bool spans_rows);
  Code cast_place(const CastExpr* conversion);
  Code operator_place(const Expr* operation);
  Code field_place(const Code& object, const FieldDecl* field);
  /// As `field_place`, but for a reference, what it refers to.
  Code field_object(const Code& object, const FieldDecl* field);
  Code adjust_to_class(const CastExpr* conversion, const Code& pointer);

  // objects.cpp
  void initialise(const Code& target, const Expr* initialiser);
  Code bytes_of(const Expr* object);
  void initialise_object(const Code& target, const Expr* initialiser);
  void initialise_field(const Code& object, const FieldDecl* field, const Expr* initialiser);
  void initialise_array(const Code& target, QualType array, ArrayRef<const Expr*> items,
                        const Expr* filler);
  void initialise_aggregate(const Code& target, const Expr* list, ArrayRef<const Expr*> items,
                            const Expr* filler, const FieldDecl* union_field);
  void construct(const Code& target, QualType constructed, const CXXConstructExpr* construction);
  void zero(const Code& target, QualType zeroed, SourceLocation location);
  void for_each_item(const Code& array, QualType array_type, std::uint64_t first, bool backwards,
                     function_ref<void(const Code& item, const Code& index)> body);
  Code temporary(const Expr* initialiser, StorageDuration duration = SD_FullExpression);
  Code placement_new(const CXXNewExpr* allocation);
  void destroy(const Code& object, QualType destroyed, Within within);
  void destroy_later(const Code& object, QualType destroyed, StorageDuration duration,
                     Within within = {});

  // constants.cpp
  /// Whether the expression is worth trying as a constant: it names no variable of the kernel.
  bool is_closed(const Stmt* expression);
  std::optional<APValue> constant_of(const Expr* expression);
  Code literal(const APValue& constant, QualType literal_type, SourceLocation location);
  Code constant_pointer(const APValue& pointer, SourceLocation location);
  Code constant_object(const APValue& constant, QualType object, SourceLocation location);
  void store_constant(const Code& target, const APValue& constant, QualType stored,
                      SourceLocation location);
  Code string_place(const StringLiteral* text);

  // calls.cpp
  Code call(const CallExpr* expression, const Code& result = {});
  Code call_through_pointer(const CallExpr* expression, const Code& result);
  Code invoke(const Call& call);
  Code invoke_virtual(const Call& call);
  Code invoke_generated(const Call& call);
  Code invoke_hand_written(const Call& call, const HandWrittenTwin& twin);
  /// For a result that may be unset, and then would not know its type.
  Code typed_if_number(const Code& code, QualType result);
  Code finish_call(const Code& code, QualType result, StringRef stem);

  // builtins.cpp
  std::optional<Code> call_intrinsic(const CallExpr* expression, const FunctionDecl* callee);
  std::optional<Code> invoke_c_function(const Call& call);
  Code call_long_math(const Call& call);
  /// Applies the function `name` of the class that emulates a type which a GPU lacks.
  /// A result that is an object has the same type, unless `result` is given.
  Code emulate(QualType emulated, StringRef name, std::vector<Code> operands,
               SourceLocation location, QualType result = {});
  /// Null if there is no such function.
  const FunctionDecl* find_emulation(StringRef emulator, StringRef name);

  Unit& unit_;
  ASTContext& context_;
  Twin& twin_;
  const FunctionDecl* function_;

  Lines lines_;
  NameSet names_;
  /// The line that the runtime is known to stand at, or zero.
  unsigned line_ = 0;
  /// Whether every expansion of the function gets here.
  bool is_certain_ = true;
  /// How many destructors have been scheduled in the open block, and full expression.
  unsigned block_destructors_ = 0;
  unsigned temporary_destructors_ = 0;

  llvm::DenseMap<const ValueDecl*, Variable> variables_;
  /// The names in the twin that stand for variables.
  llvm::StringSet<> variable_names_;
  llvm::DenseSet<const ValueDecl*> addressed_;
  llvm::DenseMap<const OpaqueValueExpr*, Code> opaque_values_;
  llvm::DenseMap<const Stmt*, bool> closed_;
  llvm::DenseMap<const ValueDecl*, FieldDecl*> captures_;
  FieldDecl* captured_this_ = nullptr;
  /// What `this` means in the default initialiser of an aggregate's field.
  Code aggregate_;
  Code array_index_;
  /// Of the base that is being built.
  Within base_within_;

  Labels labels_;
  Code seeking_;
  /// The open regions that a `goto` can leave, each with the statements whose labels it leads to.
  std::vector<ArrayRef<const Stmt*>> jump_regions_;
};

/// A part of an object, `offset` bytes in.
Code at_offset(const Code& object, std::int64_t offset);

/// What stands for a value after a refusal.
inline constexpr const char* no_value = "Value{}";

inline constexpr const char* leave_if_exited = "if (exited(scope)) return;";

}  // namespace cube::plugin
