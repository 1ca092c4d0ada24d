#pragma once

#include <stdexcept>

namespace cube {

/// A mistake in a kernel or its launch, or a failure of the device. The message names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A kernel asks for more than the device has. Another configuration of it may still run there.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// A bug in Cube itself.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace cube
