#pragma once

#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "cube/twin/expand_element.hpp"

namespace cube {
namespace detail {

struct BoxContents {
  /// Owns the whole object, and points at it.
  std::shared_ptr<const void> object;
  const void* interface = nullptr;
  const TypeInfo* type = nullptr;
};

template <class Interface, class T>
const Interface* move_into_box(void* storage, T& object) {
  return ::new (storage) T(std::move(object));
}

}  // namespace detail

/// Owns an object of any type derived from `Interface`, on the host or in a kernel.
///
/// Copies share the object, which cannot be changed. Its type is known at expansion, so a virtual
/// call through a box is inlined, even in a kernel that was compiled without sight of that type.
/// The object's destructor does not run in kernels.
template <class Interface>
class Box {
 public:
  template <class T>
    requires std::is_base_of_v<Interface, T>
  [[gnu::visibility("hidden")]] Box(T object) {
    auto owned = std::make_shared<const T>(std::move(object));
    const Interface* interface = owned.get();
    contents_ = {std::move(owned), interface, &detail::type_of<T>()};
  }

  [[nodiscard]] const Interface* get() const {
    return static_cast<const Interface*>(contents_.interface);
  }
  const Interface& operator*() const { return *get(); }
  const Interface* operator->() const { return get(); }

  static constexpr detail::TypeInfo __cube_type() {
    return detail::opaque_type<Box>("Box", detail::TypeKind::Box);
  }
  template <class T>
  static ExpandElementTyped<Box> __expand_new(Scope& scope, ExpandElementTyped<T> object) {
    const ExpandElement storage = detail::lasting_object(scope, detail::type_of<T>());
    return expand<detail::move_into_box<Interface, T>>(scope, storage, object);
  }
  static ExpandElementTyped<const Interface*> __expand_get_method(Scope& /*scope*/,
                                                                  ExpandElementTyped<Box> self) {
    return self;
  }

 private:
  detail::BoxContents contents_;
};

}  // namespace cube
