// Files that outlast the process: compiled kernels and the results of tuning.
// docs/runtime.md gives their format.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace cube::detail {

/// Any number of threads and processes may use one folder at once.
class DiskCache {
 public:
  struct Entry {
    /// The version of what made it.
    std::uint32_t producer = 0;
    std::string content;
  };

  /// As `CUBE_CACHE_DIR` and `CUBE_CACHE_MAX_MB` say. Throws `Error` if the second is no number.
  static DiskCache from_environment();
  /// An empty `root` stands for a user with no home. With a `max_bytes` of 0 it only reads.
  DiskCache(const std::filesystem::path& root, std::uint64_t max_bytes);

  /// The name of the entry for `key`, which is everything that the content depends on.
  static std::string name_for(std::string_view key, std::string_view extension);

  /// Nothing if the entry is missing or damaged.
  [[nodiscard]] std::optional<Entry> load(const std::string& name) const;
  /// A failure to write is no error: the first in a process gives a warning.
  void store(const std::string& name, const Entry& entry) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  void make_room(std::uint64_t size) const;
  [[nodiscard]] std::uint64_t evict(std::uint64_t bytes_to_keep) const;

  std::filesystem::path folder_;
  std::uint64_t max_bytes_;
};

}  // namespace cube::detail
