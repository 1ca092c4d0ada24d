// What a hand-written twin builds IR with.
#pragma once

#include <string_view>

#include "cube/detail/value.hpp"
#include "cube/twin/op.hpp"

namespace cube::detail {

/// A borrowed callable. Twins make thousands, so optimising each would dominate the build.
template <class Signature>
class FunctionRef;

#ifdef __clang__
#define CUBE_DETAIL_UNOPTIMISED [[clang::optnone]]
#else
#define CUBE_DETAIL_UNOPTIMISED
#endif

template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
  CUBE_DETAIL_UNOPTIMISED FunctionRef(const Callable& callable)
      : callable_(static_cast<const void*>(&callable)), call_(&call<Callable>) {}

  Result operator()(Arguments... arguments) const { return call_(callable_, arguments...); }

 private:
  template <class Callable>
  CUBE_DETAIL_UNOPTIMISED static Result call(const void* callable, Arguments... arguments) {
    return static_cast<Result>((*static_cast<const Callable*>(callable))(arguments...));
  }

  const void* callable_;
  Result (*call_)(const void*, Arguments...);
};

using Body = FunctionRef<void()>;

}  // namespace cube::detail

namespace cube::twin {

/// Applies an arithmetic, comparison or math op, lane by lane on lines. Known operands fold.
ExpandElement apply(Scope& scope, Op op, ExpandElement a);
ExpandElement apply(Scope& scope, Op op, ExpandElement a, ExpandElement b);
ExpandElement apply(Scope& scope, Op op, ExpandElement a, ExpandElement b, ExpandElement c);

/// Converts as C++ does.
ExpandElement cast(Scope& scope, ExpandElement value, Scalar to);

/// Expands one arm if the condition is known, and else both, under a branch on the device.
void if_(Scope& scope, ExpandElement condition, detail::Body then);
void if_(Scope& scope, ExpandElement condition, detail::Body then, detail::Body otherwise);

/// A loop on the device. `iteration` may be expanded several times, and leaves by `loop_while`.
void loop(Scope& scope, detail::Body iteration);

/// Leaves the innermost loop unless `condition` holds. Returns whether there is more to expand.
bool loop_while(Scope& scope, ExpandElement condition);

/// In a checked launch, makes the next sync throw `message` if `condition` is false on the device.
void check(Scope& scope, ExpandElement condition, std::string_view message);

/// Stops the expansion with an `Error` that names the user's line.
[[noreturn]] void refuse(Scope& scope, std::string_view message);

/// The same with an `UnsupportedError`, for what the device lacks.
[[noreturn]] void refuse_for_device(Scope& scope, std::string_view message);

}  // namespace cube::twin
