#pragma once

#include <type_traits>

#include "cube/data/box.hpp"
#include "cube/std/detail/passable.hpp"

namespace cube::library {

template <class Signature>
class Function;

/// A user's function with its type hidden, for a kernel that is compiled without sight of it. It is
/// inlined all the same. Of two parameters, the function may leave out the second.
template <class Result, class... Parameters>
class Function<Result(Parameters...)> {
 public:
  template <class Given>
    requires(!std::is_same_v<Given, Function>)
  Function(const Given& function) : held_(Holder<std::decay_t<Given>>(function)) {
    static_assert(detail::is_passable<Given>());
  }

  Result operator()(Parameters... arguments) const { return held_->call(arguments...); }

 private:
  struct Interface {
    [[nodiscard]] virtual Result call(Parameters... arguments) const = 0;

   protected:
    ~Interface() = default;
  };

  template <class Given>
  struct Holder final : Interface {
    explicit Holder(const Given& given) : function(given) {}

    [[nodiscard]] Result call(Parameters... arguments) const override {
      if constexpr (std::is_invocable_v<const Given&, Parameters...>) {
        return static_cast<Result>(function(arguments...));
      } else {
        return without_second(arguments...);
      }
    }

    template <class First, class Second>
    [[nodiscard]] Result without_second(const First& first, const Second& /*second*/) const {
      return static_cast<Result>(function(first));
    }

    Given function;
  };

  Box<Interface> held_;
};

}  // namespace cube::library
