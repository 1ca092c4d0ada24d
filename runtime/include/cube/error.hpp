#pragma once

#include <stdexcept>

namespace cube {

/// A mistake in a kernel or its launch, or a failure of the device. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in Cube itself.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace cube
