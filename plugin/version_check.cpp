// Clang's classes differ between major versions, so in another clang this plugin would crash.
#include <dlfcn.h>
#include <llvm/Config/llvm-config.h>

#include <cstdio>
#include <cstdlib>

namespace {

/// Runs before anything is registered with clang.
[[gnu::constructor(101)]] void check_version() {
  using GetVersion = void (*)(unsigned* major, unsigned* minor, unsigned* patch);
  // Versions before 16 do not have it.
  const auto get_version = reinterpret_cast<GetVersion>(dlsym(RTLD_DEFAULT, "LLVMGetVersion"));
  unsigned major = 0;
  if (get_version != nullptr) get_version(&major, nullptr, nullptr);
  if (major == LLVM_VERSION_MAJOR) return;
  std::fprintf(stderr,
               "error: the Cube plugin was built for clang %d, and this is clang %s%u: compile "
               "with cubecc or clang++-%d, or build Cube with this clang\n",
               LLVM_VERSION_MAJOR, major == 0 ? "before " : "", major == 0 ? 16 : major,
               LLVM_VERSION_MAJOR);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace
