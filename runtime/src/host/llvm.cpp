#include "host/llvm.hpp"

#include <fmt/format.h>

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "client/environment.hpp"
#include "client/shared_library.hpp"
#include "cube/twin/twin.hpp"
#include "host/processor.hpp"
#include "ir/default_float_mode.hpp"

namespace cube::detail::host {
namespace {

constexpr unsigned oldest_llvm = 19, newest_llvm = 22;

/// That of the clang which built the runtime is the likeliest to be there.
SharedLibrary open_llvm() {
  if (const std::string named(environment("CUBE_LLVM_LIBRARY")); !named.empty()) {
    return {{named}, fmt::format("cannot load '{}', which CUBE_LLVM_LIBRARY names", named), "LLVM"};
  }
  std::vector<std::string> names{CUBE_LLVM_LIBRARY};
  for (unsigned major = newest_llvm; major >= oldest_llvm; --major)
    names.push_back(fmt::format("libLLVM.so.{}.1", major));
  return {names,
          fmt::format("the host device needs the shared library of LLVM {0} to {1}, and none was "
                      "found: install libllvm{0}, or set CUBE_LLVM_LIBRARY to its path",
                      oldest_llvm, newest_llvm),
          "LLVM"};
}

/// The part of its C interface that Cube uses, which is the same in every version.
struct Llvm {
  using Ref = void*;
  using Text = const char*;

  SharedLibrary library = open_llvm();
#define CUBE_LLVM(Result, name, ...) \
  Result (*name)(__VA_ARGS__) = library.find<Result(__VA_ARGS__)>("LLVM" #name)
  CUBE_LLVM(void, GetVersion, unsigned*, unsigned*, unsigned*);
  CUBE_LLVM(char*, GetDefaultTargetTriple);
  CUBE_LLVM(char*, GetHostCPUName);
  CUBE_LLVM(char*, GetHostCPUFeatures);
  CUBE_LLVM(void, DisposeMessage, char*);
  CUBE_LLVM(char*, GetErrorMessage, Ref);
  CUBE_LLVM(void, DisposeErrorMessage, char*);
  CUBE_LLVM(Ref, CreateMemoryBufferWithMemoryRangeCopy, Text, std::size_t, Text);
  CUBE_LLVM(Text, GetBufferStart, Ref);
  CUBE_LLVM(std::size_t, GetBufferSize, Ref);
  CUBE_LLVM(void, DisposeMemoryBuffer, Ref);
  CUBE_LLVM(Ref, ContextCreate);
  CUBE_LLVM(void, ContextDispose, Ref);
  CUBE_LLVM(int, ParseIRInContext, Ref, Ref, Ref*, char**);
  CUBE_LLVM(int, VerifyModule, Ref, int, char**);
  CUBE_LLVM(int, GetTargetFromTriple, Text, Ref*, char**);
  CUBE_LLVM(Ref, CreateTargetMachine, Ref, Text, Text, Text, int, int, int);
  CUBE_LLVM(void, DisposeTargetMachine, Ref);
  CUBE_LLVM(Ref, CreateTargetDataLayout, Ref);
  CUBE_LLVM(char*, CopyStringRepOfTargetData, Ref);
  CUBE_LLVM(void, DisposeTargetData, Ref);
  CUBE_LLVM(Ref, CreatePassBuilderOptions);
  CUBE_LLVM(void, PassBuilderOptionsSetSLPVectorization, Ref, int);
  CUBE_LLVM(void, DisposePassBuilderOptions, Ref);
  CUBE_LLVM(Ref, RunPasses, Ref, Text, Ref, Ref);
  CUBE_LLVM(int, TargetMachineEmitToMemoryBuffer, Ref, Ref, int, char**, Ref*);
  CUBE_LLVM(Ref, OrcCreateLLJIT, Ref*, Ref);
  CUBE_LLVM(Ref, OrcLLJITGetMainJITDylib, Ref);
  CUBE_LLVM(Ref, OrcCreateDynamicLibrarySearchGeneratorForPath, Ref*, Text, char, int (*)(Ref, Ref),
            Ref);
  CUBE_LLVM(Text, OrcSymbolStringPoolEntryStr, Ref);
  CUBE_LLVM(void, OrcJITDylibAddGenerator, Ref, Ref);
  CUBE_LLVM(Ref, OrcLLJITAddObjectFile, Ref, Ref, Ref);
  CUBE_LLVM(Ref, OrcLLJITLookup, Ref, void**, Text);
#undef CUBE_LLVM

  [[nodiscard]] std::string take(char* message) const {
    const std::unique_ptr<char, void (*)(char*)> owner(message, DisposeMessage);
    return message == nullptr ? "" : message;
  }

  /// Empty if there is no error.
  [[nodiscard]] std::string describe(Ref error) const {
    if (error == nullptr) return "";
    const std::unique_ptr<char, void (*)(char*)> message(GetErrorMessage(error),
                                                         DisposeErrorMessage);
    return message.get();
  }

  [[nodiscard]] Ref buffer_of(std::string_view bytes) const {
    return CreateMemoryBufferWithMemoryRangeCopy(bytes.data(), bytes.size(), "kernel");
  }
};

using Owned = std::unique_ptr<void, void (*)(void*)>;

const Llvm& llvm() {
  static const Llvm instance;
  return instance;
}

// LLVM's static objects, and what its registries hold, may be made by any call.
std::mutex setup_mutex;

void start_back_end(std::string_view name) {
  static std::set<std::string_view> started;
  const std::scoped_lock lock(setup_mutex);
  if (started.contains(name)) return;
  for (const char* part : {"TargetInfo", "Target", "TargetMC", "AsmPrinter"})
    llvm().library.find<void()>(fmt::format("LLVMInitialize{}{}", name, part).c_str())();
  started.insert(name);
}

/// `step` gives a status, and leaves a message.
void require_llvm(FunctionRef<int(char**)> step) {
  char* message = nullptr;
  const int status = step(&message);
  const std::string text = llvm().take(message);
  if (status != 0) throw InternalError("LLVM refuses the kernel: " + text);
}

void require_llvm(void* error, std::string_view action) {
  const std::string text = llvm().describe(error);
  if (!text.empty()) throw Error(fmt::format("LLVM cannot {}: {}", action, text));
}

Owned target_machine(const Processor& processor) {
  constexpr int aggressive = 3, position_independent = 2, small_model = 3;
  start_back_end(processor.set.back_end);
  const std::string triple = processor.triple();
  void* target = nullptr;
  require_llvm(
      [&](char** message) { return llvm().GetTargetFromTriple(triple.c_str(), &target, message); });
  return {llvm().CreateTargetMachine(target, triple.c_str(), processor.model.c_str(),
                                     processor.features.c_str(), aggressive, position_independent,
                                     small_model),
          llvm().DisposeTargetMachine};
}

void* start_linker() {
  const Llvm& api = llvm();
  start_back_end(Processor::named("").set.back_end);
  void* linker = nullptr;
  require_llvm(api.OrcCreateLLJIT(&linker, nullptr), "start its linker");
  // These libraries lead on to libc's own allocator, which the program may have replaced.
  const auto is_offered = [](void* /*context*/, void* symbol) -> int {
    const std::string_view name = llvm().OrcSymbolStringPoolEntryStr(symbol);
    return name != "aligned_alloc" && name != "free" ? 1 : 0;
  };
  for (const char* library : {"libm.so.6", vector_math_library}) {
    void* symbols = nullptr;
    void* error = api.OrcCreateDynamicLibrarySearchGeneratorForPath(&symbols, library, 0,
                                                                    is_offered, nullptr);
    if (api.describe(error).empty())
      api.OrcJITDylibAddGenerator(api.OrcLLJITGetMainJITDylib(linker), symbols);
  }
  return linker;
}

}  // namespace

std::uint32_t llvm_version() {
  unsigned major = 0, minor = 0, patch = 0;
  llvm().GetVersion(&major, &minor, &patch);
  if (major < oldest_llvm)
    throw Error(fmt::format("the host device needs LLVM {} or later, not {}", oldest_llvm, major));
  return (major * 1000 + minor) * 1000 + patch;
}

std::string own_triple() { return llvm().take(llvm().GetDefaultTargetTriple()); }
std::string own_model() { return llvm().take(llvm().GetHostCPUName()); }
std::string own_features() { return llvm().take(llvm().GetHostCPUFeatures()); }

std::string compile(const std::string& module, const Processor& processor, Output output) {
  constexpr int return_status = 2;
  // LLVM folds some constants with the host's own arithmetic.
  const DefaultFloatMode float_mode;
  const Llvm& api = llvm();
  const Owned machine = target_machine(processor);
  const Owned layout(api.CreateTargetDataLayout(machine.get()), api.DisposeTargetData);
  const std::string text = fmt::format("target datalayout = \"{}\"\ntarget triple = \"{}\"\n{}",
                                       api.take(api.CopyStringRepOfTargetData(layout.get())),
                                       processor.triple(), module);

  const Owned context(api.ContextCreate(), api.ContextDispose);
  void* parsed = nullptr;
  require_llvm([&](char** message) {
    return api.ParseIRInContext(context.get(), api.buffer_of(text), &parsed, message);
  });
  require_llvm([&](char** message) { return api.VerifyModule(parsed, return_status, message); });

  const Owned options(api.CreatePassBuilderOptions(), api.DisposePassBuilderOptions);
  api.PassBuilderOptionsSetSLPVectorization(options.get(), 1);
  require_llvm(api.RunPasses(parsed, "default<O3>", machine.get(), options.get()), "optimise");

  void* bytes = nullptr;
  require_llvm([&](char** message) {
    return api.TargetMachineEmitToMemoryBuffer(machine.get(), parsed, static_cast<int>(output),
                                               message, &bytes);
  });
  const Owned owner(bytes, api.DisposeMemoryBuffer);
  return {api.GetBufferStart(bytes), api.GetBufferSize(bytes)};
}

void* link(const std::string& object, const std::string& symbol) {
  static void* const linker = start_linker();
  static std::mutex mutex;
  static std::map<std::string, void*> linked;
  const Llvm& api = llvm();
  const std::scoped_lock lock(mutex);
  void*& address = linked[symbol];
  if (address != nullptr) return address;
  require_llvm(
      api.OrcLLJITAddObjectFile(linker, api.OrcLLJITGetMainJITDylib(linker), api.buffer_of(object)),
      "load a kernel");
  require_llvm(api.OrcLLJITLookup(linker, &address, symbol.c_str()), "link a kernel");
  return address;
}

}  // namespace cube::detail::host
