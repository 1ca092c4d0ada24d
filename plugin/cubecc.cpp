// cubecc: clang++, with Cube's plugin, headers and libraries added.
#include <sys/wait.h>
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

  --self-check  Print the clang, driver, NVRTC and GPUs that are found, and run a kernel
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

fs::path find_prefix() { return fs::read_symlink("/proc/self/exe").parent_path().parent_path(); }

bool take(Arguments& arguments, std::string_view option) {
  return std::erase(arguments, option) != 0;
}

/// What `-x` says, or nothing.
std::string_view language_of(const Arguments& arguments) {
  const auto option =
      std::ranges::find_if(arguments, [](std::string_view word) { return word.starts_with("-x"); });
  if (option == arguments.end()) return "";
  if (*option == "-x" && option + 1 != arguments.end()) return option[1];
  return std::string_view(*option).substr(2);
}

/// A library counts as an input, and so would add a link to a precompiled header, or to a bare
/// question such as -v. Clang itself knows every other way not to link.
bool may_link(const Arguments& arguments) {
  const auto is_input = [](std::string_view word) {
    const bool is_header = word.ends_with(".h") || word.ends_with(".hpp");
    std::error_code unreadable;
    return word == "-" ||
           (!word.starts_with('-') && !is_header && !fs::is_directory(word, unreadable));
  };
  const auto is_precompiled = [](std::string_view word) {
    return word.ends_with(".pch") || word.ends_with(".gch");
  };
  const auto output = std::ranges::find(arguments, "-o");
  const bool makes_header = language_of(arguments).ends_with("-header") ||
                            (arguments.end() - output > 1 && is_precompiled(output[1]));
  return !makes_header && std::ranges::any_of(arguments, is_input);
}

Arguments clang_command(const Arguments& arguments, bool emits_twins) {
  const fs::path prefix = find_prefix();
  Arguments command{find_clang(), "--start-no-unused-arguments",
                    "-fplugin=" + (prefix / "lib/libcube_plugin.so").string()};
  // Naming /usr/include again would put it ahead of the C++ library's own headers.
  if (prefix != "/usr") command.insert(command.end(), {"-isystem", prefix / "include"});
  if (language_of(arguments) != "c") command.emplace_back("-std=c++20");
  if (emits_twins) command.insert(command.end(), {"-fsyntax-only", "-fplugin-arg-cube-emit-twins"});
  command.emplace_back("--end-no-unused-arguments");
  command.insert(command.end(), arguments.begin(), arguments.end());

  if (!may_link(arguments)) return command;
  command.emplace_back("--start-no-unused-arguments");
  for (const char* library :
       {"libcube_attention.a", "libcube_matmul.a", "libcube_std.a", "libcube_runtime.a"}) {
    command.insert(command.end(), {"-Xlinker", prefix / "lib" / library});
  }
  // Before glibc 2.34 these are libraries of their own.
  command.insert(command.end(), {"-ldl", "-lpthread", "--end-no-unused-arguments"});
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

/// Returns only if the command cannot be started.
int become(Arguments command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words[0], words.data());
  std::cerr << "cubecc: cannot run " << command[0] << ": " << std::generic_category().message(errno)
            << ". Install clang-" CUBE_CLANG_MAJOR ", which Cube was built for.\n";
  return 1;
}

bool succeeds(const Arguments& command) {
  std::cout << std::flush;
  const pid_t child = fork();
  if (child == 0) _exit(become(command));
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool self_check() {
  const fs::path prefix = find_prefix();
  std::cout << "Cube " CUBE_VERSION ", in " << prefix.string() << '\n';
  for (const char* part : {"lib/libcube_plugin.so", "lib/libcube_runtime.a",
                           "include/cube/cube.hpp", "share/cube/self_check.cpp"}) {
    if (fs::exists(prefix / part)) continue;
    std::cout << (prefix / part).string() << " is missing: build or install Cube again.\n";
    return false;
  }
  if (!succeeds({find_clang(), "--version"})) return false;

  std::string folder = fs::temp_directory_path() / "cubecc-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), folder);
  const std::string program = folder + "/self_check";
  const bool builds =
      succeeds(clang_command({prefix / "share/cube/self_check.cpp", "-o", program}, false));
  if (!builds)
    std::cout
        << "A kernel does not build. Clang needs libstdc++ 12 or later: on Debian, install g++.\n";
  const bool runs = builds && succeeds({program});
  fs::remove_all(folder);
  return runs;
}

}  // namespace

int main(int argc, char** argv) try {
  Arguments arguments(argv + 1, argv + argc);
  if (take(arguments, "--help")) {
    std::cout << help;
    return 0;
  }
  if (take(arguments, "--version")) {
    std::cout << "cubecc " CUBE_VERSION "\n" << std::flush;
    return become({find_clang(), "--version"});
  }
  if (take(arguments, "--self-check")) return self_check() ? 0 : 1;
  const bool is_dry_run = take(arguments, "--dry-run");
  const bool emits_twins = take(arguments, "--emit-twins");
  const Arguments command = clang_command(arguments, emits_twins);
  if (!is_dry_run) return become(command);
  for (const std::string& word : command) {
    std::cout << for_shell(word) << (&word == &command.back() ? '\n' : ' ');
  }
  return 0;
} catch (const std::system_error& error) {
  std::cerr << "cubecc: " << error.what() << '\n';
  return 1;
}
