#include "client/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstring>
#include <random>

#include "client/environment.hpp"
#include "cube/client/error.hpp"

namespace cube::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t format_version = 1;
constexpr std::uint32_t default_megabytes = 512;
constexpr std::size_t name_digits = 32;
constexpr std::size_t count_digits = 20;
/// Far more than any cubin. A longer file is damaged.
constexpr std::uint64_t max_entry_bytes = 256 << 20;

struct Header {
  std::array<char, 8> magic{'C', 'U', 'B', 'E', 'C', 'A', 'C', 'H'};
  std::uint32_t version = format_version;
  std::uint32_t producer = 0;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;

  bool operator==(const Header&) const = default;
};
static_assert(sizeof(Header) == 32);

/// The checksum covers the name too, so that a file that was copied over another is found out.
Header header_for(std::string_view name, std::uint32_t producer, std::string_view content) {
  const std::uint64_t seed = XXH3_64bits_withSeed(name.data(), name.size(), producer);
  return {.producer = producer,
          .size = content.size(),
          .checksum = XXH3_64bits_withSeed(content.data(), content.size(), seed)};
}

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

class File {
 public:
  // Without O_NONBLOCK, a pipe in the place of an entry would hang the program.
  File(const fs::path& path, int flags)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666)) {
    if (descriptor_ < 0) throw_errno();
  }
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() { close(descriptor_); }

  [[nodiscard]] std::string read(std::uint64_t most) const {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0) throw_errno();
    std::string bytes(std::min<std::uint64_t>(status.st_size, most), '\0');
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), 0);
    if (count < 0) throw_errno();
    bytes.resize(count);
    return bytes;
  }

  void write(std::string_view bytes) const {
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = pwrite(descriptor_, &bytes[done], bytes.size() - done, done);
      if (count < 0) throw_errno();
      done += count;
    }
  }

  /// Until it is closed, or the process dies. Where locks fail, the count of bytes may drift.
  void lock() const { flock(descriptor_, LOCK_EX); }
  /// It fails in a cache that is read-only, from which nothing is evicted either.
  void mark_as_used() const { futimens(descriptor_, nullptr); }

 private:
  int descriptor_;
};

/// Whether it is an entry, or the part of one that a writer left. Nothing else is ever removed.
bool is_ours(const fs::directory_entry& file) {
  constexpr const char* pattern =
      "+([0-9a-f]).@(cubin|spare|tune|module|+([0-9a-z]).o)?(.+([0-9a-f]).tmp)";
  const std::string name = file.path().filename();
  return name.find('.') == name_digits && fnmatch(pattern, name.c_str(), FNM_EXTMATCH) == 0;
}

fs::path root_from_environment() {
  if (const fs::path named = environment("CUBE_CACHE_DIR"); !named.empty()) return named;
  if (const fs::path xdg = environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "cube";
  const fs::path home = environment("HOME");
  return home.empty() ? home : home / ".cache" / "cube";
}

void warn_once(std::string_view cause) {
  static std::atomic_flag has_warned;
  if (has_warned.test_and_set()) return;
  warn(fmt::format("compiled kernels will not be kept: {}; set CUBE_CACHE_DIR to a writable folder",
                   cause));
}

}  // namespace

DiskCache DiskCache::from_environment() {
  std::uint32_t megabytes = default_megabytes;
  const std::string_view text = environment("CUBE_CACHE_MAX_MB");
  const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
  if (!text.empty() && (error != std::errc{} || end != text.end())) {
    throw Error(fmt::format("CUBE_CACHE_MAX_MB is '{}': expected a whole number below 2^32", text));
  }
  return {root_from_environment(), std::uint64_t{megabytes} << 20};
}

DiskCache::DiskCache(const fs::path& root, std::uint64_t max_bytes)
    : folder_(root.empty() ? root : root / fmt::format("v{}", format_version)),
      max_bytes_(max_bytes) {}

std::string DiskCache::name_for(std::string_view key, std::string_view extension) {
  const XXH128_hash_t hash = XXH3_128bits(key.data(), key.size());
  return fmt::format("{:016x}{:016x}.{}", hash.high64, hash.low64, extension);
}

std::optional<DiskCache::Entry> DiskCache::load(const std::string& name) const {
  if (folder_.empty()) return std::nullopt;
  try {
    const File file(folder_ / name, O_RDONLY);
    std::string bytes = file.read(max_entry_bytes);
    Header header;
    std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof(Header)));
    bytes.erase(0, sizeof(Header));
    if (header != header_for(name, header.producer, bytes)) {
      log(fmt::format("ignoring {}, which is damaged", (folder_ / name).string()));
      return std::nullopt;
    }
    file.mark_as_used();
    return Entry{header.producer, std::move(bytes)};
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

void DiskCache::store(const std::string& name, const Entry& entry) const {
  const std::uint64_t size = sizeof(Header) + entry.content.size();
  if (size > std::min(max_bytes_, max_entry_bytes)) return;
  if (folder_.empty()) return warn_once("HOME is not set");

  // Readers see all of an entry or none. After a power cut it is the checksum that tells.
  const fs::path partial = folder_ / fmt::format("{}.{:08x}.tmp", name, std::random_device{}());
  try {
    fs::create_directories(folder_);
    make_room(size);
    const Header header = header_for(name, entry.producer, entry.content);
    File(partial, O_WRONLY | O_CREAT | O_EXCL)
        .write(std::string(reinterpret_cast<const char*>(&header), sizeof header) + entry.content);
    fs::rename(partial, folder_ / name);
  } catch (const std::system_error& error) {
    std::error_code never_made;
    fs::remove(partial, never_made);
    warn_once(fmt::format("cannot write to {} ({})", folder_.string(), error.code().message()));
  }
}

/// A running count of the bytes spares most writers a listing of the folder. It is raised before
/// the write, so it errs on the high side, and each eviction sets it right.
void DiskCache::make_room(std::uint64_t size) const {
  const File count(folder_ / "size", O_RDWR | O_CREAT | O_NOFOLLOW);
  count.lock();
  const std::string text = count.read(count_digits + 2);
  std::uint64_t total = max_bytes_;
  const bool is_count =
      text.size() == count_digits + 1 && text.find_first_not_of("0123456789") == count_digits;
  if (is_count) std::from_chars(text.data(), text.data() + text.size(), total);
  if (total > max_bytes_ - size) total = evict(std::min(max_bytes_ / 4 * 3, max_bytes_ - size));
  // A file that holds anything else may be someone else's.
  if (is_count || text.empty()) count.write(fmt::format("{:0{}}\n", total + size, count_digits));
}

/// Removes the files that were used longest ago, and returns the size of the rest.
std::uint64_t DiskCache::evict(std::uint64_t bytes_to_keep) const {
  struct Found {
    fs::file_time_type used;
    std::uint64_t size;
    fs::path path;
  };
  std::vector<Found> files;
  std::uint64_t total = 0;
  std::error_code gone;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_)) {
    const std::uint64_t size = file.file_size(gone);
    if (gone || !is_ours(file)) continue;
    files.push_back({file.last_write_time(gone), size, file.path()});
    total += size;
  }
  std::ranges::sort(files, {}, &Found::used);
  for (const Found& file : files) {
    if (total > bytes_to_keep && fs::remove(file.path, gone)) total -= file.size;
  }
  return total;
}

}  // namespace cube::detail
