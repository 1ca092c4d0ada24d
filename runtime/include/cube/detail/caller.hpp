#pragma once

#include <concepts>
#include <source_location>

#include "cube/client/client.hpp"

namespace cube::detail {

/// What a library's function takes its client as. For as long as that call lasts, a failure within
/// a kernel of the library's names the line that made it.
class Caller : public Client {
 public:
  template <std::convertible_to<const Client&> Given>
  Caller(const Given& client, std::source_location call = std::source_location::current())
      : Client(client) {
    enter(call.file_name(), call.line());
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller();

 private:
  void enter(const char* file, unsigned line);

  bool is_outermost_ = false;
};

}  // namespace cube::detail
