#include "host/emit.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "client/environment.hpp"
#include "cube/client/error.hpp"
#include "host/calls.hpp"
#include "host/worker.hpp"
#include "ir/default_float_mode.hpp"

namespace cube::detail::host {
namespace {

std::optional<unsigned> asked_width() {
  const std::optional<unsigned> width = count_in_environment("CUBE_HOST_LANES", ir::plane_units);
  if (!width || std::has_single_bit(*width)) return width;
  throw Error(fmt::format("CUBE_HOST_LANES is {}: expected a power of two", *width));
}

/// `first` must be less than `end`.
void count_up(Code& code, const Term& first, const Term& end, FunctionRef<void(const Term&)> body) {
  const Slot counter = code.slot(first.kind);
  const Label again = code.label();
  code.set(counter, first);
  code.place(again);
  const Term number = code.get(counter);
  body(number);
  const Term next = code.apply("add nuw", number, 1);
  code.set(counter, next);
  code.jump_if(code.compare("ult", next, end), again);
}

/// Each gang runs until it ends or must wait. A round in which none gave way has brought them all
/// to the cube's barrier, which the next one lets them pass.
void run_cube(Code& code, const Layout& layout, const Term& x) {
  const auto field = [&](std::size_t offset) { return code.offset(Context::worker, i64(offset)); };
  const auto for_each_gang = [&](FunctionRef<void(const Term&, const Term&)> body) {
    count_up(code, i32(0), i32(layout.gangs()), [&](const Term& gang) {
      body(gang, code.offset(field(offsetof(Worker, frames)), gang, sizeof(void*)));
    });
  };
  for_each_gang([&](const Term& gang, const Term& frame_place) {
    const Term first_unit = code.apply("mul nuw nsw", gang, layout.width());
    const Terms arguments{Context::slots,   Context::worker, x,          Context::cube[1],
                          Context::cube[2], first_unit,      frame_place};
    code.value({"ptr"}, fmt::format("call ptr @body({})", list_of(arguments)));
  });
  if (!layout.takes_turns()) return;

  const Slot goes_on = code.slot({"i1"});
  const Label round = code.label();
  code.place(round);
  code.store(code.load({"i8"}, field(offsetof(Worker, is_busy))),
             field(offsetof(Worker, was_busy)));
  code.store(constant({"i8"}, 0), field(offsetof(Worker, is_busy)));
  code.set(goes_on, constant({"i1"}, 0));
  for_each_gang([&](const Term& /*gang*/, const Term& frame_place) {
    const Term handle = code.load({"ptr"}, frame_place);
    code.when(is_suspended(code, handle), [&] {
      resume(code, handle);
      code.set(goes_on, constant({"i1"}, 1));
    });
  });
  code.jump_if(code.get(goes_on), round);
}

/// What follows the entry's name.
std::string define_entry(Module& module) {
  const Term first{"%first_x", {"i32"}};
  const Term end{"%end_x", {"i32"}};
  Code code(module.declarations);
  count_up(code, first, end, [&](const Term& x) { run_cube(code, module.layout, x); });
  if (module.passes_caches) code.statement("fence seq_cst");
  code.finish("ret void");
  const Terms parameters{Context::slots,   Context::worker, first, end,
                         Context::cube[1], Context::cube[2]};
  return fmt::format("({}) #0 {{\n{}}}\n", list_of(parameters), code.text());
}

std::uint64_t stack_bytes_of(const Layout& layout) {
  const ir::Kernel& kernel = layout.kernel;
  const auto locals_of = [&](const ir::Region& body) {
    std::uint64_t bytes = 0;
    for (const ir::Id leaf : ir::leaves_in(kernel, body)) {
      if (kernel[leaf].op == Op::Memory && kernel.memory(leaf).space == ir::Space::Local)
        bytes += (kernel.memory(leaf).size + kernel.memory(leaf).alignment) * layout.width();
    }
    return bytes;
  };
  std::uint64_t all = locals_of(kernel.body);
  std::uint64_t largest_frame = 0;
  for (const ir::Id function : kernel.functions) {
    constexpr std::uint64_t saved_registers = 1024;
    // At the worst every value is spilled.
    std::uint64_t spills = saved_registers;
    ir::walk(kernel, kernel[function].body,
             [&](ir::Id id) { spills += kernel[id].type.lanes * sizeof(double) * layout.width(); });
    all += locals_of(kernel[function].body);
    largest_frame = std::max(largest_frame, locals_of(kernel[function].body) + spills);
  }
  const auto limit = std::ranges::find(kernel.instructions, Op::CallLimit, &ir::Instruction::op);
  if (limit == kernel.instructions.end()) return all;
  const std::uint64_t depth = limit->immediate != 0 ? limit->immediate : ir::usual_call_limit;
  return all + (depth + kernel.functions.size()) * largest_frame;
}

}  // namespace

Source emit(const ir::Kernel& kernel, const Processor& processor) {
  const DefaultFloatMode float_mode;
  const Layout layout(kernel, processor, asked_width());
  Source source{.width = layout.width(),
                .frames = layout.takes_turns() ? layout.gangs() : 0,
                .spins = layout.cooperation.kernel_spins(),
                .stack_bytes = stack_bytes_of(layout)};
  Module module{layout};
  for (ir::Id id = 0; id < kernel.instructions.size(); ++id) {
    if (kernel[id].op == Op::Check) source.checks.push_back(id);
  }
  std::ranges::sort(source.checks, {},
                    [&](ir::Id id) { return std::pair(kernel[id].immediate, id); });
  for (const ir::Id id : source.checks) module.ranks.emplace(id, module.ranks.size());

  std::string functions = define_body(module);
  for (std::size_t i = 0; i < kernel.functions.size(); ++i) functions += define_function(module, i);
  const std::string entry = define_entry(module);
  const std::string rest = fmt::format(
      "{0}\n\n{1}attributes #0 = {{ nounwind \"target-cpu\"=\"{2}\" \"target-features\"=\"{3}\" "
      "\"prefer-vector-width\"=\"{4}\" \"min-legal-vector-width\"=\"{4}\" }}\n{5}{6}",
      fmt::join(module.declarations, "\n"), functions, processor.model, processor.features,
      8 * processor.set.vector_bytes, Code::metadata, alias_metadata(kernel));
  const XXH128_hash_t hash =
      XXH3_128bits_withSeed(rest.data(), rest.size(), XXH3_64bits(entry.data(), entry.size()));
  source.entry = fmt::format("kernel_{:016x}{:016x}", hash.high64, hash.low64);
  source.text = fmt::format("define void @{}{}\n{}", source.entry, entry, rest);
  return source;
}

}  // namespace cube::detail::host
