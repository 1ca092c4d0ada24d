#include "host/calls.hpp"

#include <fmt/format.h>

#include "host/flow.hpp"
#include "host/llvm.hpp"

namespace cube::detail::host {
namespace {

const Term frame_place{"%frame_place", {"ptr"}};
/// Where a function leaves the lanes that have not ended, and then each number of its results.
const Term results_place{"%results", {"ptr"}};

std::uint64_t result_bytes(const Gang& gang) { return sizeof(std::uint64_t) * gang.layout.width(); }

/// Gives `visit` the number of each result, and a slot for each number of its line.
void for_each_result(Gang& gang, ir::Id function, const Term& place,
                     FunctionRef<void(std::size_t, const std::vector<Slot>&)> visit) {
  const ir::Id end = gang.kernel[function].body.back();
  std::uint64_t position = 1;
  for (std::size_t i = 0; const ir::Id result : gang.kernel[end].operands) {
    const ir::Type type = gang.kernel[result].type;
    const Kind kind{element_of(type.scalar), gang.divergence.varies_for(end, i) ? gang.lanes : 0};
    std::vector<Slot> slots;
    while (slots.size() < type.lanes)
      slots.push_back({gang.code.offset(place, i64(position++), result_bytes(gang)), kind});
    visit(i++, slots);
  }
}

bool is_coroutine(const Layout& layout, ir::Id function) {
  return layout.takes_turns() && layout.cooperation.waits(function);
}

/// A frame that an earlier cube has left is used again.
Term begin_coroutine(Code& code) {
  const Term null{"null", {"ptr"}};
  const Term token = code.call({"token"}, "llvm.coro.id", {i32(0), null, null, null});
  const auto allocate = [&] {
    const Term alignment = code.call({"i64"}, "llvm.coro.align.i64", {});
    const Term spare = code.apply("sub", alignment, 1);
    const Term enough = code.apply("add", code.call({"i64"}, "llvm.coro.size.i64", {}), spare);
    const Term size = code.apply("and", enough, code.apply("xor", spare, ~0ULL));
    code.store(code.call({"ptr"}, "aligned_alloc", {alignment, size}), frame_place);
  };
  code.when(code.compare("eq", code.load({"ptr"}, frame_place), null), allocate, Odds::Seldom);
  return code.call({"ptr"}, "llvm.coro.begin", {token, code.load({"ptr"}, frame_place)});
}

/// `write` writes what the function does.
std::string define(Module& module, std::string_view name, const Terms& own_parameters,
                   bool takes_turns, FunctionRef<void(Gang&)> write) {
  Gang gang(module);
  Code& code = gang.code;
  const Term handle = takes_turns ? begin_coroutine(code) : Term{"null", {"ptr"}};
  write(gang);
  if (takes_turns) {
    gang.suspend(true);
    code.finish("unreachable");
    code.place(std::string(Gang::end_of_turn));
    const Kind result = llvm_version() < 22'000'000 ? Kind{"i1"} : Kind{};
    code.call(result, "llvm.coro.end", {handle, constant({"i1"}, 0), {"none", {"token"}}});
  }
  code.finish("ret " + handle.typed());
  Terms parameters = Context::all();
  parameters.push_back(frame_place);
  parameters.insert(parameters.end(), own_parameters.begin(), own_parameters.end());
  return fmt::format("define internal ptr @{}({}) {}#0 {{\n{}}}\n\n", name, list_of(parameters),
                     takes_turns ? "presplitcoroutine " : "", code.text());
}

}  // namespace

std::string define_body(Module& module) {
  const ir::Kernel& kernel = module.layout.kernel;
  return define(module, "body", {}, module.layout.takes_turns(), [&](Gang& gang) {
    Term mask = constant({"i1", gang.lanes}, 1);
    if (kernel.units() % module.layout.width() != 0) {
      const Term units = gang.code.apply("add", Context::first_unit, steps({"i32", gang.lanes}));
      mask = gang.code.compare("ult", units, kernel.units());
    }
    gang.start(kernel.body, mask);
    write_statements(gang, kernel.body);
  });
}

std::string define_function(Module& module, std::size_t index) {
  const Layout& layout = module.layout;
  const ir::Id id = layout.kernel.functions[index];
  const ir::Instruction& function = layout.kernel[id];
  const auto arguments = ir::arguments_of(layout.kernel, function);
  const unsigned lanes = layout.width() == 1 ? 0 : layout.width();
  const Term mask{"%mask", {"i1", lanes}};
  Terms parameters{results_place, mask};
  std::vector<Terms> lines;
  for (const ir::Id argument : arguments) {
    const ir::Type type = layout.kernel[argument].type;
    const Kind kind{element_of(type.scalar), layout.divergence[argument].varies ? lanes : 0};
    lines.emplace_back();
    while (lines.back().size() < type.lanes)
      lines.back().push_back(parameters.emplace_back(fmt::format("%a{}", parameters.size()), kind));
  }
  const auto write = [&](Gang& gang) {
    gang.start(function.body, mask);
    for (std::size_t i = 0; i < arguments.size(); ++i) gang.define(arguments[i], lines[i]);
    write_statements(gang, std::span(function.body).subspan(arguments.size()));
    if (layout.divergence[id].loses_lanes)
      gang.code.set({results_place, mask.kind}, gang.survivors());
  };
  return define(module, fmt::format("function{}", index), parameters, is_coroutine(layout, id),
                write);
}

void give_results(Gang& gang, ir::Id id) {
  const ir::Id function = *(std::ranges::upper_bound(gang.kernel.functions, id) - 1);
  for_each_result(gang, function, results_place,
                  [&](std::size_t i, const std::vector<Slot>& slots) {
                    const Terms numbers = gang.line(id, i);
                    for (std::size_t lane = 0; lane < slots.size(); ++lane)
                      gang.code.set(slots[lane], numbers[lane]);
                  });
}

void call_function(Gang& gang, ir::Id id) {
  Code& code = gang.code;
  const ir::Kernel& kernel = gang.kernel;
  const ir::Id function = kernel.functions[kernel[id].immediate];
  std::uint64_t numbers = 1;
  for (const ir::Id result : ir::results_of(kernel, kernel[function]))
    numbers += kernel[result].type.lanes;
  const Term results = code.allocate(numbers * result_bytes(gang), result_bytes(gang));
  const Slot frame = code.slot({"ptr"});
  const bool takes_turns = is_coroutine(gang.layout, function);
  if (takes_turns) code.set(frame, constant(frame.kind, 0));

  Terms arguments = Context::all();
  arguments.insert(arguments.end(),
                   {takes_turns ? frame.pointer : Term{"null", {"ptr"}}, results, gang.active()});
  for (std::size_t i = 0; const ir::Id argument : ir::arguments_of(kernel, kernel[function])) {
    for (const Term& number : gang.line(id, i++))
      arguments.push_back(code.spread(number, gang.kind_of(argument).lanes));
  }
  const Term handle = code.value(
      {"ptr"}, fmt::format("call ptr @function{}({})", kernel[id].immediate, list_of(arguments)));
  if (takes_turns) {
    const Label again = code.label();
    code.place(again);
    code.when(is_suspended(code, handle), [&] {
      gang.suspend();
      resume(code, handle);
      code.jump(again);
    });
    code.call({}, "free", {code.get(frame)});
  }

  if (gang.divergence[id].loses_lanes) gang.set_active(code.get({results, {"i1", gang.lanes}}));
  std::vector<Terms> lines;
  for_each_result(gang, function, results, [&](std::size_t, const std::vector<Slot>& slots) {
    lines.emplace_back();
    for (const Slot& slot : slots) lines.back().push_back(code.get(slot));
  });
  for (ir::Id next = id + 1; next < kernel.instructions.size() && kernel[next].op == Op::Result;
       ++next)
    gang.define(next, lines[kernel[next].immediate]);
}

Term is_suspended(Code& code, const Term& handle) {
  return code.negate(code.call({"i1"}, "llvm.coro.done", {handle}));
}

void resume(Code& code, const Term& handle) { code.call({}, "llvm.coro.resume", {handle}); }

}  // namespace cube::detail::host
