// cubecc: clang++, with Cube's plugin, headers and libraries added.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

constexpr std::string_view help = R"(Usage: cubecc [options] file...

Compiles and links C++ that holds Cube kernels. It runs clang++ with Cube's plugin, headers and
libraries added, and passes on every option but these:

  --emit-twins  Print the code that the plugin generates, and compile nothing
  --dry-run     Print the clang++ command, and do not run it
  --version     Print the versions of Cube and of clang
  --help        Print this text

The standard is C++20 unless -std names a later one.
)";

/// The clang that built the plugin, or on another machine the same version from the PATH.
std::string find_clang() {
  return fs::exists(CUBE_CLANG) ? CUBE_CLANG : "clang++-" CUBE_CLANG_MAJOR;
}

bool take(Arguments& arguments, std::string_view option) {
  return std::erase(arguments, option) != 0;
}

/// Whether the command compiles C. Such a file is refused a C++ standard.
bool compiles_c(const Arguments& arguments) {
  const auto is_c = [](std::string_view word) { return word == "c" || word == "-xc"; };
  const auto language = std::ranges::find(arguments, "-x");
  return std::ranges::count(arguments, "-xc") != 0 ||
         (language != arguments.end() && language + 1 != arguments.end() && is_c(language[1]));
}

Arguments clang_command(const Arguments& arguments, bool emits_twins) {
  const fs::path prefix = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  // Clang then decides what applies, so response files and every way not to link need no care.
  Arguments command{find_clang(), "--start-no-unused-arguments",
                    "-fplugin=" + (prefix / "lib/libcube_plugin.so").string(), "-isystem",
                    prefix / "include"};
  if (!compiles_c(arguments)) command.emplace_back("-std=c++20");
  if (emits_twins) command.insert(command.end(), {"-fsyntax-only", "-fplugin-arg-cube-emit-twins"});
  command.emplace_back("--end-no-unused-arguments");
  command.insert(command.end(), arguments.begin(), arguments.end());

  // A library counts as an input, and would turn a bare question such as -v into a link.
  const auto is_input = [](std::string_view word) { return !word.starts_with('-') || word == "-"; };
  if (std::ranges::none_of(arguments, is_input)) return command;
  command.emplace_back("--start-no-unused-arguments");
  for (const char* library : {"libcube_matmul.a", "libcube_std.a", "libcube_runtime.a"}) {
    const fs::path path = prefix / "lib" / library;
    if (fs::exists(path)) command.insert(command.end(), {"-Xlinker", path});
  }
  command.emplace_back("--end-no-unused-arguments");
  return command;
}

std::string for_shell(std::string_view word) {
  if (!word.empty() && word.find_first_of(" \t\n\"'\\$`&|;<>()*?[]{}~#!") == word.npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

int run(Arguments command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  std::cerr << "cubecc: cannot run " << command[0] << ": " << std::generic_category().message(errno)
            << ". Install clang-" CUBE_CLANG_MAJOR ", which Cube was built for.\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  Arguments arguments(argv + 1, argv + argc);
  if (take(arguments, "--help")) {
    std::cout << help;
    return 0;
  }
  if (take(arguments, "--version")) {
    std::cout << "cubecc " CUBE_VERSION "\n" << std::flush;
    return run({find_clang(), "--version"});
  }
  const bool is_dry_run = take(arguments, "--dry-run");
  const bool emits_twins = take(arguments, "--emit-twins");
  const Arguments command = clang_command(arguments, emits_twins);
  if (!is_dry_run) return run(command);
  for (const std::string& word : command) {
    std::cout << for_shell(word) << (&word == &command.back() ? '\n' : ' ');
  }
  return 0;
}
