#include <cstdlib>
#include <iostream>
#include <optional>

#include "support/device.hpp"

namespace {

/// What CTest counts as a skip.
constexpr int skipped = 77;

std::optional<cube::Client> opened;

}  // namespace

const cube::Client& test::client() { return opened.value(); }

testing::Matcher<std::string> test::is_error_at(unsigned line, const std::string& text,
                                                std::source_location caller) {
  const std::string start = std::string(caller.file_name()) + ":" + std::to_string(line) + ": ";
  return testing::AllOf(testing::StartsWith(start), testing::HasSubstr(text));
}

int main(int argc, char** argv) {
  testing::InitGoogleMock(&argc, argv);
  const char* variable = std::getenv("CUBE_DEVICE");
  const std::string named = variable != nullptr && *variable != '\0' ? variable : "cpu";
  const bool gpu_is_optional = argc > 1 && argv[1] == std::string("--gpu") && named == "cpu";
  try {
    opened = cube::Client::open(gpu_is_optional ? "cuda" : named);
  } catch (const cube::Error& error) {
    std::cout << (gpu_is_optional ? "Skipped: " : "Failed: ") << error.what() << '\n';
    return gpu_is_optional ? skipped : EXIT_FAILURE;
  }
  std::cout << "Device: " << test::client().name() << '\n';
  return RUN_ALL_TESTS();
}
