#pragma once

#include <string>
#include <vector>

namespace bench {

using Command = std::vector<std::string>;

struct Finished {
  std::string output;
  /// Of the program and its children.
  double processor_us;
};

/// Runs a program, with no shell. Throws unless it succeeds.
Finished run_process(Command command);

}  // namespace bench
