#include "cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include "client/environment.hpp"
#include "client/slow_notice.hpp"
#include "cube/inspect.hpp"
#include "cuda/shared_library.hpp"
#include "ir/default_float_mode.hpp"

namespace cube::detail::cuda {
namespace {

using Program = struct OpaqueProgram*;

SharedLibrary open_nvrtc() {
  if (const std::string path(environment("CUBE_NVRTC")); !path.empty()) {
    return {{path.c_str()},
            fmt::format("NVRTC cannot be loaded from {}, which CUBE_NVRTC names", path).c_str()};
  }
  return {{"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"},
          "NVRTC was not found: install the CUDA toolkit, version 12 or 13, or set CUBE_NVRTC to "
          "the path of a libnvrtc.so"};
}

/// The part of NVRTC that Cube uses, declared here so that building needs no toolkit.
struct Nvrtc {
  SharedLibrary library = open_nvrtc();
#define CUBE_NVRTC(name, ...) \
  int (*name)(__VA_ARGS__) = library.find<int(__VA_ARGS__)>("nvrtc" #name)
  CUBE_NVRTC(Version, int*, int*);
  CUBE_NVRTC(CreateProgram, Program*, const char*, const char*, int, const char* const*,
             const char* const*);
  CUBE_NVRTC(DestroyProgram, Program*);
  CUBE_NVRTC(CompileProgram, Program, int, const char* const*);
  CUBE_NVRTC(GetProgramLogSize, Program, std::size_t*);
  CUBE_NVRTC(GetProgramLog, Program, char*);
  CUBE_NVRTC(GetPTXSize, Program, std::size_t*);
  CUBE_NVRTC(GetPTX, Program, char*);
  CUBE_NVRTC(GetCUBINSize, Program, std::size_t*);
  CUBE_NVRTC(GetCUBIN, Program, char*);
#undef CUBE_NVRTC
  const char* (*GetErrorString)(int) = library.find<const char*(int)>("nvrtcGetErrorString");
};

const Nvrtc& nvrtc() {
  static const Nvrtc instance;
  return instance;
}

void check(int status) {
  if (status != 0) throw Error(fmt::format("NVRTC gave {}", nvrtc().GetErrorString(status)));
}

std::string output(Program program, int (*get_size)(Program, std::size_t*),
                   int (*get)(Program, char*)) {
  std::size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  check(get(program, bytes.data()));
  return bytes;
}

std::string without_terminator(std::string text) {
  if (text.ends_with('\0')) text.pop_back();
  return text;
}

/// Says where the source is now.
std::string save_rejected(const Source& source) {
  const std::string_view folder = environment("TMPDIR");
  std::string path =
      fmt::format("{}/cube-{:.64}-XXXXXX.cu", folder.empty() ? "/tmp" : folder, source.entry);
  const int file = mkstemps(path.data(), 3);
  const bool is_saved =
      file >= 0 &&
      std::cmp_equal(write(file, source.text.data(), source.text.size()), source.text.size());
  if (file >= 0) close(file);
  return fmt::format("the source {} {}", is_saved ? "is saved as" : "could not be saved as", path);
}

Binary compile_or_throw(const Source& source, std::string_view architecture, bool verbose) {
  const DefaultFloatMode float_mode;
  const Nvrtc& api = nvrtc();
  Program program = nullptr;
  check(api.CreateProgram(&program, with_exact_lines(source.text).c_str(),
                          (source.entry + ".cu").c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<Program, int (*)(Program*)> destroyer(&program, api.DestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  if (verbose) words.push_back("--ptxas-options=-v");
  // From 12.9, NVRTC would start the driver in order to keep a second copy in the driver's cache.
  if (nvrtc_version() >= 12'090) words.push_back("--no-cache");

  const int status = api.CompileProgram(program, static_cast<int>(words.size()), words.data());
  const std::string messages =
      without_terminator(output(program, api.GetProgramLogSize, api.GetProgramLog));
  if (status != 0) {
    throw Error(fmt::format("NVRTC gave {}; {}\n{}", api.GetErrorString(status),
                            save_rejected(source), messages));
  }
  if (!messages.empty()) log(messages);
  return {without_terminator(output(program, api.GetPTXSize, api.GetPTX)),
          output(program, api.GetCUBINSize, api.GetCUBIN), messages};
}

}  // namespace

std::uint32_t nvrtc_version() {
  int major = 0;
  int minor = 0;
  check(nvrtc().Version(&major, &minor));
  return 1000 * major + 10 * minor;
}

std::vector<std::string> options_for(std::string_view architecture) {
  // The IR says where to fuse. Warnings would be about code that the user did not write.
  return {fmt::format("--gpu-architecture={}", architecture),
          "--std=c++17",
          "--fmad=false",
          "--generate-line-info",
          "--device-as-default-execution-space",
          "--disable-warnings"};
}

Binary compile(const Source& source, std::string_view architecture, bool verbose) {
  const std::string task = fmt::format("'{}' for {}", source.entry, architecture);
  const SlowNotice notice("still compiling " + task);
  try {
    return compile_or_throw(source, architecture, verbose);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot compile {}: {}", task, error.what()));
  }
}

std::string architecture_name(unsigned capability) {
  return fmt::format("sm_{}{}", capability, capability == 90 ? "a" : "");
}

}  // namespace cube::detail::cuda

bool cube::has_nvrtc() {
  try {
    detail::cuda::nvrtc_version();
    return true;
  } catch (const Error&) {
    return false;
  }
}
