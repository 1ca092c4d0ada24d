// A libnvrtc of the version MAJOR.MINOR, whose output only says who compiled for what.
//
// Like the real one, it refuses an architecture that it does not know, and asks the loader for its
// built-ins by their bare name.
#include <dlfcn.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace {

enum Status : int { Success = 0, InvalidOption = 5, BuiltinsFailed = 7 };

const std::string version = std::to_string(MAJOR) + "." + std::to_string(MINOR);
const std::vector<int> architectures = MAJOR < 13
                                           ? std::vector{75, 80, 86, 87, 89, 90}
                                           : std::vector{75, 80, 86, 87, 88, 89, 90, 100, 120, 130};

struct Program {
  std::string log, ptx, cubin;
};

}  // namespace

extern "C" {

Status nvrtcVersion(int* major, int* minor) {
  *major = MAJOR;
  *minor = MINOR;
  return Success;
}
const char* nvrtcGetErrorString(int /*status*/) { return "an error of the stand-in's"; }
Status nvrtcGetNumSupportedArchs(int* count) {
  *count = static_cast<int>(architectures.size());
  return Success;
}
Status nvrtcGetSupportedArchs(int* numbers) {
  std::ranges::copy(architectures, numbers);
  return Success;
}

Status nvrtcCreateProgram(Program** program) {
  *program = new Program;
  return Success;
}
Status nvrtcDestroyProgram(Program** program) {
  delete *program;
  return Success;
}

Status nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  if (dlopen(("libnvrtc-builtins.so." + version).c_str(), RTLD_NOW) == nullptr) {
    program->log = "failed to open libnvrtc-builtins.so." + version;
    return BuiltinsFailed;
  }
  constexpr std::string_view flag = "--gpu-architecture=";
  std::string target;
  for (const std::string_view option : std::vector(options, options + count)) {
    if (option.starts_with(flag)) target = option.substr(flag.size());
  }
  if (std::ranges::count(architectures, std::stoi(target.substr(target.find('_') + 1))) == 0) {
    program->log = "invalid value for --gpu-architecture";
    return InvalidOption;
  }
  const std::string made = " for " + target + " by NVRTC " + version;
  program->ptx = "PTX" + made;
  if (target.starts_with("sm_")) program->cubin = "code" + made;
  return Success;
}

#define OUTPUT(Name, member)                                         \
  Status nvrtcGet##Name##Size(Program* program, std::size_t* size) { \
    *size = program->member.size();                                  \
    return Success;                                                  \
  }                                                                  \
  Status nvrtcGet##Name(Program* program, char* bytes) {             \
    std::ranges::copy(program->member, bytes);                       \
    return Success;                                                  \
  }
OUTPUT(ProgramLog, log)
OUTPUT(PTX, ptx)
OUTPUT(CUBIN, cubin)

}  // extern "C"
