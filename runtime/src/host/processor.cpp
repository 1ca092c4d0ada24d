#include "host/processor.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cube/client/error.hpp"
#include "host/llvm.hpp"

namespace cube::detail::host {
namespace {

/// The best of each machine comes first.
constexpr auto instruction_sets = std::to_array<InstructionSet>({
    {"avx512", "x86_64", "X86", "x86-64-v4", "+avx512vl", 64, 32, 'e', true, true, true},
    {"avx2", "x86_64", "X86", "x86-64-v3", "+avx2", 32, 16, 'd', false, true, true},
    {"sse2", "x86_64", "X86", "x86-64", "", 16, 16, 'b', false, false, false},
    {"neon", "aarch64", "AArch64", "generic", "", 16, 32, 'n', false, true, true},
});

bool is_own_machine(const InstructionSet& set) { return own_triple().starts_with(set.machine); }

bool runs_here(const InstructionSet& set) {
  return is_own_machine(set) && own_features().find(set.feature) != std::string::npos;
}

}  // namespace

Processor Processor::named(std::string_view name) {
  std::vector<std::string_view> names;
  for (const InstructionSet& set : instruction_sets) {
    if (name.empty() && runs_here(set)) return {set, own_model(), own_features()};
    if (name == set.name) return {set, std::string(set.model), ""};
    names.push_back(set.name);
  }
  throw Error(fmt::format("the host device has no code for '{}': it has {}",
                          name.empty() ? own_triple() : std::string(name), fmt::join(names, ", ")));
}

std::string Processor::triple() const { return fmt::format("{}-unknown-linux-gnu", set.machine); }

bool Processor::is_at_hand() const { return runs_here(set); }

std::string Processor::vector_function(std::string_view name, unsigned operands,
                                       unsigned lanes) const {
  static void* const library = dlopen(vector_math_library, RTLD_NOW | RTLD_LOCAL);
  std::string symbol =
      fmt::format("_ZGV{}N{}{}_{}", set.vector_abi, lanes, std::string(operands, 'v'), name);
  return library != nullptr && dlsym(library, symbol.c_str()) != nullptr ? symbol : "";
}

}  // namespace cube::detail::host
