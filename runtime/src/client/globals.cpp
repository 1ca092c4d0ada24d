#include "client/globals.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "client/device.hpp"
#include "client/journal.hpp"
#include "cube/client/error.hpp"

namespace cube::detail {

[[gnu::hot, gnu::flatten]] const CompiledKernel* find_for_globals(KernelTable& kernels,
                                                                  FlatArguments& flat) {
  while (const CompiledKernel* compiled = kernels.find({flat.key.data(), flat.key.size()})) {
    const auto& assumptions = compiled->inputs.assumptions;
    const auto broken = std::ranges::find_if_not(assumptions, &HostInputs::Assumption::holds);
    if (broken == assumptions.end()) return compiled;
    flat.add_to_key(broken - assumptions.begin());
    flat.add_to_key(broken->locate != nullptr ? std::bit_cast<std::uintptr_t>(broken->locate())
                                              : XXH3_64bits(broken->address, broken->bytes.size()));
  }
  return nullptr;
}

void pass_globals(Queue& queue, const KernelInfo& kernel, const HostInputs& inputs,
                  FlatArguments& flat, std::vector<BufferView>& tables) {
  using Kind = HostInputs::Passed::Kind;
  while (flat.slots.size() < inputs.slots) flat.slots.push_back(0);
  tables.reserve(std::ranges::count(inputs.passed, Kind::Table, &HostInputs::Passed::kind));
  for (const HostInputs::Passed& input : inputs.passed) {
    const auto require = [&](bool holds, std::string_view problem) {
      if (holds) return;
      throw Error(fmt::format("{}:{}: kernel '{}' reads the host's variable '{}', which {}",
                              kernel.source.file, kernel.source.line, kernel.source.function,
                              input.name, problem));
    };
    std::uint64_t* slot = flat.slots.data() + input.slot;
    if (input.kind == Kind::Table) {
      const Queue::Handle copy = queue.upload({input.address, input.size});
      flat.add_allocation(tables.emplace_back(copy, copy->address(), input.size), input.slot);
      *slot = copy->address();
    } else if (input.kind == Kind::Array) {
      const auto& view = *reinterpret_cast<const BufferView*>(input.address);
      slot[0] = view.address;
      slot[1] = view.len;
      if (view.allocation == nullptr) continue;
      require(view.allocation->device() == &queue.device(), "belongs to another client");
      flat.add_allocation(view, input.slot);
      if (flat.journal != nullptr) flat.journal->save(view, input.size);
    } else {
      std::memcpy(slot, input.address, input.size);
      require(input.kind == Kind::Number || *slot == 0 || queue.device().reaches(*slot),
              "no longer points to the device's memory");
    }
  }
}

}  // namespace cube::detail
