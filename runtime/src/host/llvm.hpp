// LLVM's shared library, which is loaded on first use. Each function throws `Error` if it is
// absent.
#pragma once

#include <cstdint>
#include <string>

namespace cube::detail::host {

struct Processor;

/// glibc's vector forms of <cmath>. Older ones have fewer of them, or none.
inline constexpr const char* vector_math_library = "libmvec.so.1";

/// As in 19'001'007, for 19.1.7.
std::uint32_t llvm_version();

// Of the processor at hand.
std::string own_triple();
std::string own_model();
std::string own_features();

enum class Output : std::uint8_t { Assembly, Object };

/// Optimises a module that is given as text.
std::string compile(const std::string& module, const Processor& processor, Output output);

/// Links an object into the process for good, unless one with that symbol already is.
void* link(const std::string& object, const std::string& symbol);

}  // namespace cube::detail::host
