#pragma once

#include <cube/cube.hpp>
#include <functional>
#include <vector>

#include "problem.hpp"

namespace bench {

/// A problem in the device's memory, where every build of its kernel finds it.
class DeviceProblem {
 public:
  /// The bytes of each output.
  using Results = std::vector<std::vector<std::byte>>;

  DeviceProblem(cube::Client client, Problem problem);

  [[nodiscard]] const cube::Client& client() const { return client_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  /// Empty where the argument is a number.
  [[nodiscard]] const cube::Array<std::byte>& memory(std::size_t argument) const {
    return memory_[argument];
  }

  /// Each argument, in the low bytes of a word.
  [[nodiscard]] std::vector<std::uint64_t> words() const;

  /// Clears the outputs, runs `launch`, and reads them.
  [[nodiscard]] Results results_of(const std::function<void()>& launch) const;

  /// Throws unless the results agree.
  void require(const Results& actual, const Results& expected, const Tolerance& tolerance) const;

 private:
  cube::Client client_;
  Problem problem_;
  std::vector<cube::Array<std::byte>> memory_;
};

}  // namespace bench
