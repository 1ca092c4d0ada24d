#include "cuda/nvrtc.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <utility>

#include "client/environment.hpp"
#include "client/shared_library.hpp"
#include "client/slow_notice.hpp"
#include "cube/client/inspect.hpp"
#include "ir/default_float_mode.hpp"

namespace cube::detail::cuda {
namespace {

using Program = struct OpaqueProgram*;

constexpr std::uint32_t oldest_version = 12'000;

/// A driver loads only what an NVRTC of its own major version, or an earlier one, has made.
std::array<unsigned, 2> majors_by_preference() {
  try {
    if (driver_version() < 13'000) return {12, 13};
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): with no driver, either will do.
  }
  return {13, 12};
}

SharedLibrary open_nvrtc() {
  if (const std::string path(environment("CUBE_NVRTC")); !path.empty()) {
    return {{path},
            fmt::format("NVRTC cannot be loaded from {}, which CUBE_NVRTC names", path),
            "CUDA"};
  }
  std::vector<std::string> names;
  for (const unsigned major : majors_by_preference()) {
    for (const std::string& folder : extra_nvrtc_folders())
      names.push_back(fmt::format("{}/libnvrtc.so.{}", folder, major));
    names.push_back(fmt::format("libnvrtc.so.{}", major));
    names.push_back(fmt::format("/usr/local/cuda-{0}/lib64/libnvrtc.so.{0}", major));
    names.push_back(fmt::format("/usr/local/cuda/lib64/libnvrtc.so.{}", major));
  }
  names.emplace_back("/usr/local/cuda/lib64/libnvrtc.so");
  return {names,
          "NVRTC was not found: install the CUDA toolkit, version 12 or 13, or set CUBE_NVRTC to "
          "the path of a libnvrtc.so",
          "CUDA"};
}

/// The part of NVRTC that Cube uses, declared here so that building needs no toolkit.
struct Nvrtc {
  Nvrtc();

  SharedLibrary library = open_nvrtc();
#define CUBE_NVRTC(name, ...) \
  int (*name)(__VA_ARGS__) = library.find<int(__VA_ARGS__)>("nvrtc" #name)
  CUBE_NVRTC(Version, int*, int*);
  CUBE_NVRTC(GetNumSupportedArchs, int*);
  CUBE_NVRTC(GetSupportedArchs, int*);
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

  void check(int status) const {
    if (status != 0) throw Error(fmt::format("NVRTC gave {}", GetErrorString(status)));
  }

  std::uint32_t version = 0;
  /// In rising order.
  std::vector<int> architectures;
};

Nvrtc::Nvrtc() {
  int major = 0;
  int minor = 0;
  check(Version(&major, &minor));
  version = 1000 * major + 10 * minor;
  if (version < oldest_version) {
    throw Error(fmt::format("NVRTC {} is too old: Cube needs {} or later", version_name(version),
                            version_name(oldest_version)));
  }
  // NVRTC asks for this by its bare name, and pip's is in no folder that the loader searches.
  library.load_neighbour("libnvrtc-builtins.so." + version_name(version));
  int count = 0;
  check(GetNumSupportedArchs(&count));
  architectures.resize(count);
  check(GetSupportedArchs(architectures.data()));
}

const Nvrtc& nvrtc() {
  static const Nvrtc instance;
  return instance;
}

/// The driver compiles PTX for any later GPU, so one that NVRTC does not know gets that.
std::string nearest_known(std::string_view architecture) {
  const int wanted = static_cast<int>(architecture_number(architecture));
  int nearest = 0;
  for (const int known : nvrtc().architectures) {
    if (known <= wanted) nearest = known;
  }
  return nearest == wanted ? std::string(architecture) : fmt::format("compute_{}", nearest);
}

std::string output(Program program, int (*get_size)(Program, std::size_t*),
                   int (*get)(Program, char*)) {
  std::size_t size = 0;
  nvrtc().check(get_size(program, &size));
  std::string bytes(size, '\0');
  if (size != 0) nvrtc().check(get(program, bytes.data()));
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
  api.check(api.CreateProgram(&program, with_exact_lines(source.text).c_str(),
                              (source.entry + ".cu").c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<Program, int (*)(Program*)> destroyer(&program, api.DestroyProgram);

  const std::vector<std::string> options = options_for(nearest_known(architecture));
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

std::uint32_t nvrtc_version() { return nvrtc().version; }

std::vector<std::string>& extra_nvrtc_folders() {
  static std::vector<std::string> folders;
  return folders;
}

bool nvrtc_knows(unsigned capability) {
  return std::ranges::count(nvrtc().architectures, static_cast<int>(capability)) != 0;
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

unsigned architecture_number(std::string_view name) {
  if (!name.starts_with("sm_")) return 0;
  unsigned number = 0;
  const std::string_view suffix(std::from_chars(name.begin() + 3, name.end(), number).ptr,
                                name.end());
  const bool fits =
      suffix.empty() || (suffix == "a" && number >= 90) || (suffix == "f" && number >= 100);
  return fits ? number : 0;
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
