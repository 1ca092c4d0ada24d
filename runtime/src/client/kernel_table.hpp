#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cube/twin/twin.hpp"
#include "expand/host_inputs.hpp"
#include "optimize/divisors.hpp"

namespace cube::detail {

class Executable;
struct KernelProfile;

struct CompiledKernel {
  std::shared_ptr<const Executable> executable;
  /// Null unless `CUBE_LOG` is set.
  std::shared_ptr<KernelProfile> profile;
  /// What each axis of the cube count must be a multiple of.
  std::array<std::uint32_t, 3> cluster_dim{1, 1, 1};
  /// The launch slots of the arrays that it may write to.
  std::vector<std::uint64_t> written_slots = {};
  HostInputs inputs = {};
  /// They follow those that `inputs` counts.
  std::vector<optimize::ComputedSlot> computed_slots = {};
};

/// The kernels that have been compiled for one device, by the key of their launch.
class KernelTable {
 public:
  /// Null unless it has been compiled. It allocates nothing.
  const CompiledKernel* find(std::string_view key);

  /// Compiles once for each key, however many threads ask. Other keys are not held up.
  const CompiledKernel& find_or_compile(std::string_view key,
                                        FunctionRef<CompiledKernel()> compile);

 private:
  struct Entry {
    std::atomic<bool> is_ready = false;
    std::mutex mutex;
    CompiledKernel kernel;
  };
  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const;
  };

  using Entries = std::unordered_map<std::string, Entry, Hash, std::equal_to<>>;

  std::mutex mutex_;
  Entries entries_;
  /// By hash, entries that are ready, for launches to find with no lock. None is ever erased.
  std::array<std::atomic<const Entries::value_type*>, 256> recent_ = {};
};

}  // namespace cube::detail
