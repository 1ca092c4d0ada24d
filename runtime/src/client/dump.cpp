#include "client/dump.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>

#include "client/environment.hpp"
#include "cube/client/error.hpp"
#include "ir/text.hpp"

namespace cube::detail {

void dump(const ir::Kernel& kernel, const Target& target) {
  const std::filesystem::path folder = environment("CUBE_DUMP_DIR");
  if (folder.empty()) return;
  std::string name = kernel.name;
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const std::string json = ir::to_json(kernel);
  const auto hash = static_cast<std::uint32_t>(XXH3_64bits(json.data(), json.size()));
  std::error_code shown_by_the_write;
  std::filesystem::create_directories(folder, shown_by_the_write);
  const auto write = [&](std::string_view extension, std::string_view text) {
    const auto path = folder / fmt::format("{}_kernel-{:08x}.{}", name, hash, extension);
    if (!(std::ofstream(path) << text << std::flush)) {
      throw Error(fmt::format("cannot write {}, which CUBE_DUMP_DIR asks for", path.string()));
    }
  };
  write("ir", ir::print(kernel));
  write("json", json);
  target.list(kernel, write);
}

}  // namespace cube::detail
