#pragma once

#include <cube/cube.hpp>

struct Signal {
  virtual ~Signal() = default;
  [[nodiscard]] virtual int at(unsigned time) const = 0;
};

[[cube::kernel]] void sample(const cube::Box<Signal>& signal, cube::Array<int>& samples);

template <class T>
[[cube::kernel]] void negate(cube::Array<T>& items);

/// Each shared library has one of these, which launches its own kernel called `identify`.
extern "C" int identity_of_first(const cube::Client& client);
extern "C" int identity_of_second(const cube::Client& client);
