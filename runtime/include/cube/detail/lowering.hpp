// The vocabulary of generated twins: what each piece of C++ means during expansion.
#pragma once

#include <array>
#include <initializer_list>

#include "cube/detail/script.hpp"
#include "cube/detail/type_info.hpp"
#include "cube/twin/twin.hpp"

namespace cube::detail {

using Elements = Borrowed<ExpandElement>;
using Expression = FunctionRef<ExpandElement()>;

// Numbers.

/// Gives the IR value the name of a variable that is never changed.
ExpandElement named(Scope& scope, const char* name, ExpandElement value);
/// Expands one operator or call with the `FloatRules` that pragmas give it.
ExpandElement under_pragmas(Scope& scope, std::uint8_t allowed, std::uint8_t forbidden,
                            Expression operation);

// Objects.

ExpandElement variable(Scope& scope, const char* name, const TypeInfo& type);
ExpandElement variable(Scope& scope, const char* name, const TypeInfo& type, ExpandElement value);
/// The type of a variable that asks for more alignment than its type has.
const TypeInfo& aligned(Scope& scope, const TypeInfo& type, std::size_t alignment);
ExpandElement temporary(Scope& scope, const TypeInfo& type);
ExpandElement temporary(Scope& scope, const TypeInfo& type, ExpandElement value);
/// A constant of the host program. It counts as comptime unless it is `plain` data.
ExpandElement host_constant(Scope& scope, const void* address, const TypeInfo& type, bool plain);

/// What can change of a global or a static, once it has been initialised.
enum class Changing : std::uint8_t { Nothing, Pointees, Anything };
/// A global or a static, as it is at the launch.
ExpandElement host_variable(Scope& scope, const char* name, const void* address,
                            const TypeInfo& type, Changing changing);
/// Has the kernel compiled again whenever the variable, which native code may read, has changed.
void watch_global(Scope& scope, const void* address, const TypeInfo& type);
/// Initialises a local static or a `thread_local` if the host has not yet, and gives its address.
const void* set_up(Scope& scope, const char* name, const void* (*locate)(), bool is_per_thread);
/// A constant that is rebuilt in cells. Each `identity` is built once, and so has one address.
ExpandElement rebuilt_constant(Scope& scope, ExpandElement (*identity)(Scope&),
                               const TypeInfo& type, FunctionRef<void(ExpandElement object)> build);

/// The value of a one-cell type; any other object stands for itself.
///
/// It and `store` are half of a twin's calls. They take references, since clang writes several
/// instructions for each value that is passed or returned, and then must compile those.
ExpandElement load(Scope& scope, const ExpandElement& source, const TypeInfo& type);
/// The reverse of `load`.
void store(Scope& scope, const ExpandElement& target, const TypeInfo& type,
           const ExpandElement& stored);
/// A trivial copy. Returns `target`.
ExpandElement copy(Scope& scope, ExpandElement target, ExpandElement source, const TypeInfo& type);
ExpandElement zero(Scope& scope, ExpandElement place, const TypeInfo& type);
/// An object that outlives the function that makes it.
ExpandElement lasting_object(Scope& scope, const TypeInfo& type);
/// The same for `count` items, which is comptime. Gives a pointer to the first.
ExpandElement lasting_array(Scope& scope, const TypeInfo& item, ExpandElement count);
/// Copies bytes between objects of any two types.
ExpandElement copy_bytes(Scope& scope, ExpandElement target, ExpandElement source,
                         std::size_t size);

// Pointers.

ExpandElement null_pointer();
/// A field or base `offset` bytes into an object.
ExpandElement member(ExpandElement object, std::ptrdiff_t offset);
/// As `member`, but null stays null.
ExpandElement member_or_null(Scope& scope, ExpandElement pointer, std::ptrdiff_t offset);
/// `object.*offset`.
ExpandElement member_at(Scope& scope, ExpandElement object, ExpandElement offset);
ExpandElement comptime_member(ExpandElement object, std::ptrdiff_t offset);
ExpandElement bit_field(Scope& scope, ExpandElement byte, unsigned first_bit, unsigned bits);
/// Where placement `new` is about to build a `type`.
ExpandElement storage_for(Scope& scope, ExpandElement storage, const TypeInfo& type);
/// It makes a difference only in memory that other units can reach.
ExpandElement volatile_object(Scope& scope, ExpandElement object);
/// An object that may be less aligned than its type.
ExpandElement packed_object(Scope& scope, ExpandElement object);
/// A pointer to the first item of `array`, bounded by that array.
ExpandElement decay(Scope& scope, ExpandElement array, const TypeInfo& type);
/// The same, but for a row of an array of arrays, bounded by that whole array.
ExpandElement decay_row(Scope& scope, ExpandElement row, const TypeInfo& type);
ExpandElement advance(Scope& scope, ExpandElement pointer, ExpandElement items,
                      const TypeInfo& item);
ExpandElement distance(Scope& scope, ExpandElement to, ExpandElement from, const TypeInfo& item);
ExpandElement compare_pointers(Scope& scope, Op op, ExpandElement a, ExpandElement b);
ExpandElement pointer_to_integer(Scope& scope, ExpandElement pointer);
ExpandElement integer_to_pointer(Scope& scope, ExpandElement address);

// Control flow.

void at(Scope& scope, unsigned line);
/// Whether a `return`, `break` or `continue` ended the path that is being expanded.
bool exited(Scope& scope);
/// `condition ? then : otherwise`.
ExpandElement choose(Scope& scope, ExpandElement condition, Expression then, Expression otherwise);
void block(Scope& scope, Body body);

/// A long run of `else if` or `?:`, whose links stand side by side and not within each other.
ExpandElement chain(Scope& scope, Body links);
/// Where the condition holds, the chain ends with `arm`. Says whether no other path is left.
bool chain_link(Scope& scope, ExpandElement condition, Expression arm);

struct LoopOptions {
  /// Expands every iteration in turn.
  bool unrolled = false;
  /// The count of `#pragma unroll`, `unroll_fully` for the bare pragma, or zero.
  unsigned hint = 0;
};
inline constexpr unsigned unroll_fully = ~0U;

void loop(Scope& scope, LoopOptions options, Body iteration);
/// The part of an iteration that `continue` leaves.
void loop_body(Scope& scope, Body body);
/// Whether an iterator is known and comes from something comptime, so that its loop unrolls.
bool is_comptime(Scope& scope, ExpandElement iterator, const TypeInfo& type);
/// Calls `body` with the index of each item of an array, unrolled or in a loop as suits its size.
void for_each_index(Scope& scope, std::size_t count, FunctionRef<void(ExpandElement)> body);

struct Case {
  std::uint64_t first, last;
  unsigned section;
};
inline constexpr unsigned no_section = ~0U;

/// `sections` expands the body from the given section on.
void switch_(Scope& scope, ExpandElement value, std::initializer_list<Case> cases,
             unsigned default_section, FunctionRef<void(unsigned)> sections);
void break_(Scope& scope);
void continue_(Scope& scope);
/// Statements that a `goto_` with the same tag leaves.
void jump_region(Scope& scope, unsigned tag, Body statements);
void goto_(Scope& scope, unsigned tag);
/// A loop that `break_` does not see. It goes round again while the `unsigned` at `flag` is not 0.
void repeat_while(Scope& scope, ExpandElement flag, Body iteration);
void return_(Scope& scope);
void return_(Scope& scope, ExpandElement value);
/// Returns a local that was built in the caller's result, and so is not destroyed.
void return_in_place(Scope& scope, ExpandElement local);
/// A path that must not run, such as a failed `assert`. Gives an unset value.
ExpandElement fail(Scope& scope, const char* message);
/// The same for an exception of the standard library, which native code may catch.
ExpandElement std_throws(Scope& scope, const char* message);
/// Any other library's `throw`, which also ends the unit.
ExpandElement throws(Scope& scope, const char* message);
/// What no device can do. It is refused if every unit gets here, and else is as `throws`.
ExpandElement unsupported(Scope& scope, const char* message);

// Destructors.

struct Destructor {
  void (*compiled)(Scope&, ExpandElement object) = nullptr;
  const ScriptTables* tables = nullptr;
  const char* script = nullptr;
};

void destroy_at_block_end(Scope& scope, ExpandElement object, Destructor destructor);
void destroy_with_temporaries(Scope& scope, ExpandElement object, Destructor destructor);
std::size_t begin_temporaries(Scope& scope);
void end_temporaries(Scope& scope, std::size_t mark);

// Calls.

/// `identity` is the function's address on a device, and `signature` stands for its type. `address`
/// is what native code knows it by.
ExpandElement function_pointer(Scope& scope, ErasedTwin twin, std::uint64_t identity,
                               std::uint64_t signature, const void* address = nullptr);
/// The virtual base that `name` stands for in the overriders of the object's type.
ExpandElement virtual_base(Scope& scope, ExpandElement object, const char* name);
void set_dynamic_type(Scope& scope, ExpandElement object, const TypeInfo& type);

// Comptime.

/// One argument of a call that may run on the host.
struct NativeParameter {
  enum class Passing : std::uint8_t { Number, Pointer, Object, Reference, Self, Result };
  Passing passing;
  /// Null for a pointer.
  const TypeInfo* type = nullptr;
  /// Whether the callee could change the object, or others that it points to.
  bool writable = false;
  bool leads_to_writable = false;
  /// Whether it could all the same, through a `mutable` member.
  bool has_mutable = false;
  /// Whether the object may keep pointers on the heap, where expansion does not see them.
  bool hides_pointers = false;
};

/// A function whose calls are evaluated when their arguments are known and one is comptime.
struct NativeCall {
  /// Null if it cannot or must not run natively.
  void (*thunk)(void* result, void* const* arguments);
  Borrowed<NativeParameter> parameters = {};
  /// Of a number or pointer that is returned.
  const TypeInfo* result = nullptr;
  /// Calls `function_pointer` for each function whose address it may take.
  void (*name_functions)(Scope&) = nullptr;
  /// Calls `watch_global` for each variable that it may read.
  void (*watch_globals)(Scope&) = nullptr;
  bool is_destructor = false;
  /// Whether it reaches something that only the host can do.
  bool needs_host = false;
  /// Whether its twin is not worth trying: it has no body, or is a library's and needs the host.
  bool is_host_code = false;
  /// Whether it is a library's, which reports a wrong argument by an exception if at all.
  bool is_trusted = false;
  bool runs_users_code = false;
  /// Whether it has no thunk only because a library alone calls it, and its twin is to be tried.
  bool is_inner = false;
  /// Whether it recurses, and needs nothing of the host.
  bool only_recurses = false;
};

enum class Inlining : std::uint8_t {
  /// Unless it recurses with no end in sight, or is large and called many times.
  Usual,
  /// However large it is.
  Preferred,
  /// `noinline`.
  Avoided,
  /// The same, and one copy serves whatever numbers it is given.
  Shared,
};

struct FunctionInfo {
  SourceInfo source;
  /// It takes what an `ErasedTwin` takes. Null if there is a `script` instead.
  void (*body)(Scope&, const ExpandElement* arguments);
  /// Of a number or pointer that is returned.
  const TypeInfo* result = nullptr;
  const NativeCall* native = nullptr;
  Inlining inlining = Inlining::Usual;
  /// A bit for each argument that is an object passed by value, which the caller is done with.
  std::uint64_t copies = 0;
  const ScriptTables* tables = nullptr;
  const char* script = nullptr;
};

/// Evaluates the call if the arguments allow, and else expands it. Gives what it returned.
ExpandElement function(Scope& scope, const FunctionInfo& callee, Elements arguments);
/// `arguments[self]` is the object.
ExpandElement call_virtual(Scope& scope, const char* signature, const NativeCall& native,
                           std::size_t self, Elements arguments);
ExpandElement call_pointer(Scope& scope, ExpandElement pointer, std::uint64_t signature,
                           Elements arguments);

/// Runs the initialiser of a comptime local, in which every call is evaluated.
ExpandElement comptime_initialiser(Scope& scope, Expression initialiser);
/// Refuses a number that is not known, and marks it comptime.
ExpandElement comptime_value(Scope& scope, const char* name, ExpandElement value);
/// The same for an object.
ExpandElement comptime_object(Scope& scope, const char* name, ExpandElement place,
                              const TypeInfo& type);
/// The same for a variable of this function, which device control flow then must not change.
ExpandElement comptime_variable(Scope& scope, const char* name, ExpandElement place,
                                const TypeInfo& type);

}  // namespace cube::detail
