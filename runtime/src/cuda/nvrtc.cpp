#include "cuda/nvrtc.hpp"

#include <fmt/format.h>

#include <memory>

#include "client/environment.hpp"
#include "cube/inspect.hpp"
#include "cuda/shared_library.hpp"

namespace cube::detail::cuda {
namespace {

using Program = struct OpaqueProgram*;

/// The part of NVRTC that Cube uses, declared here so that building needs no toolkit.
struct Nvrtc {
  SharedLibrary library{{"libnvrtc.so.13", "libnvrtc.so.12", "/usr/local/cuda/lib64/libnvrtc.so"},
                        "NVRTC was not found: install the CUDA toolkit, version 12 or 13, or put "
                        "its libnvrtc on LD_LIBRARY_PATH"};
#define CUBE_NVRTC(name, ...) \
  int (*name)(__VA_ARGS__) = library.find<int(__VA_ARGS__)>("nvrtc" #name)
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
  if (status != 0) throw Error(fmt::format("NVRTC failed: {}", nvrtc().GetErrorString(status)));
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

}  // namespace

void require_nvrtc() { nvrtc(); }

Binary compile(const Source& source, std::string_view architecture) {
  const Nvrtc& api = nvrtc();
  Program program = nullptr;
  check(api.CreateProgram(&program, with_exact_lines(source.text).c_str(),
                          (source.entry + ".cu").c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<Program, int (*)(Program*)> destroyer(&program, api.DestroyProgram);

  const std::string target = fmt::format("--gpu-architecture={}", architecture);
  // The IR says where to fuse. Warnings would be about code that the user did not write.
  const std::array options{target.c_str(),
                           "--std=c++17",
                           "--fmad=false",
                           "--generate-line-info",
                           "--device-as-default-execution-space",
                           "--disable-warnings"};
  const int status = api.CompileProgram(program, options.size(), options.data());
  const std::string messages =
      without_terminator(output(program, api.GetProgramLogSize, api.GetProgramLog));
  if (status != 0) {
    throw Error(fmt::format("NVRTC could not compile '{}' for {}: {}\n{}", source.entry,
                            architecture, api.GetErrorString(status), messages));
  }
  if (!messages.empty()) log(messages);
  return {without_terminator(output(program, api.GetPTXSize, api.GetPTX)),
          output(program, api.GetCUBINSize, api.GetCUBIN)};
}

std::string architecture_name(unsigned capability) {
  return fmt::format("sm_{}{}", capability, capability == 90 ? "a" : "");
}

}  // namespace cube::detail::cuda

bool cube::has_nvrtc() {
  try {
    detail::cuda::require_nvrtc();
    return true;
  } catch (const Error&) {
    return false;
  }
}
