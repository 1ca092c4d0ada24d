#include "host/host_target.hpp"

#include <fmt/format.h>

#include "client/disk_cache.hpp"
#include "host/llvm.hpp"
#include "host/pool.hpp"
#include "host/worker.hpp"

namespace cube::detail::host {
namespace {

DeviceProperties properties_for(const InstructionSet& set) {
  // Most processors start two vectors of products in a cycle.
  const DeviceRates rates{.memory_bytes = 4,
                          .float_products = 2.0 * set.vector_bytes / sizeof(float)};
  return {.multiprocessors = thread_count(),
          .max_cube_units = max_cube_units,
          .max_shared_bytes = max_shared_bytes,
          .is_cpu = true,
          .max_resident_units = max_cube_units,
          .max_resident_cubes = 1,
          .rates = rates,
          .__cube_withheld = features(Feature::TensorCores),
          .vector_bytes = set.vector_bytes,
          .vector_registers = set.vector_registers};
}

}  // namespace

HostTarget::HostTarget(std::string_view set)
    : processor_(Processor::named(set)), properties_(properties_for(processor_.set)) {}

std::string HostTarget::name() const { return fmt::format("host:{}", processor_.set.name); }

HostTarget::Object HostTarget::find_object(const Source& source) const {
  const DiskCache cache = DiskCache::from_environment();
  const std::uint32_t version = llvm_version();
  const std::string entry =
      DiskCache::name_for(fmt::format("{} {}\n{}", version, processor_.triple(), source.text),
                          fmt::format("{}.o", processor_.set.name));
  if (auto found = cache.load(entry)) return {std::move(found->content), true};
  Object object{compile(source.text, processor_, Output::Object), false};
  cache.store(entry, {version, object.bytes});
  return object;
}

/// Whatever runs an object can compile one too, so it needs no spare.
Resources HostTarget::precompile(const ir::Kernel& kernel, const ir::Kernel& /*spare*/) const {
  return {.from_disk = find_object(emit(kernel, processor_)).from_disk};
}

void HostTarget::list(const ir::Kernel& kernel, Listing listing) const {
  const Source source = emit(kernel, processor_);
  listing("ll", source.text);
  listing("s", compile(source.text, processor_, Output::Assembly));
}

}  // namespace cube::detail::host
