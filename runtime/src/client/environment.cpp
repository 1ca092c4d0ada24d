#include "client/environment.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "cube/error.hpp"
#include "cube/inspect.hpp"
#include "cuda/emit.hpp"
#include "cuda/nvrtc.hpp"
#include "ir/text.hpp"

namespace cube::detail {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void warn(std::string_view line) { std::fputs(fmt::format("cube: {}\n", line).c_str(), stderr); }

bool is_logging() {
  const std::string_view level = environment("CUBE_LOG");
  return !level.empty() && level != "0";
}

bool is_precompiling() { return !environment("CUBE_PRECOMPILE").empty(); }

void log(std::string_view line) {
  if (is_logging()) warn(line);
}

void dump(const ir::Kernel& kernel, std::string_view architecture) {
  const std::filesystem::path folder = environment("CUBE_DUMP_DIR");
  if (folder.empty()) return;
  const cuda::Source source = cuda::emit(kernel);
  const auto hash = static_cast<std::uint32_t>(XXH3_64bits(source.text.data(), source.text.size()));
  std::error_code shown_by_the_write;
  std::filesystem::create_directories(folder, shown_by_the_write);
  const auto write = [&](std::string_view extension, std::string_view text) {
    const auto path = folder / fmt::format("{}-{:08x}.{}", source.entry, hash, extension);
    if (!(std::ofstream(path) << text << std::flush)) {
      throw Error(fmt::format("cannot write {}, which CUBE_DUMP_DIR asks for", path.string()));
    }
  };
  write("ir", ir::print(kernel));
  write("json", ir::to_json(kernel));
  write("cu", source.text);
  if (has_nvrtc()) write("ptx", cuda::compile(source, architecture).ptx);
}

}  // namespace cube::detail
