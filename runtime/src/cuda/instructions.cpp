// Asynchronous copies, barriers and tensor cores, as inline PTX.
#include "cuda/instructions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cube/client/error.hpp"
#include "cuda/assembly.hpp"
#include "cuda/spelling.hpp"
#include "ir/forms.hpp"
#include "ir/text.hpp"

namespace cube::detail::cuda {
namespace {

using Use = AsmOperands::Use;

/// All of a tile's descriptor but its address.
std::uint64_t descriptor_fields(ir::TileForm tile) {
  const std::uint64_t next_box = tile.box_bytes();
  const std::uint64_t next_eight_rows = swizzle_period(tile.swizzle);
  const bool swaps = tile.major == wgmma::Major::MN && tile.swizzle == SwizzleMode::None;
  const std::uint64_t leading = swaps ? next_eight_rows : next_box;
  const std::uint64_t stride = swaps ? next_box : next_eight_rows;
  const std::uint64_t mode = (4 - static_cast<unsigned>(tile.swizzle)) % 4;
  return leading >> 4 << 16 | stride >> 4 << 32 | mode << 62;
}

/// Other than through tensor maps.
bool writes_global_memory(const ir::Kernel& kernel) {
  return std::ranges::any_of(kernel.instructions, [&](const ir::Instruction& one) {
    const bool writes = one.op == Op::Store || one.op == Op::FragmentStore || ir::is_atomic(one.op);
    return writes && kernel.memory(one.operands[0]).space == ir::Space::Global;
  });
}

class InstructionText {
 public:
  InstructionText(Prelude& prelude, const ir::Kernel& kernel, const ir::Instruction& instruction,
                  std::span<const Text> operands)
      : prelude_(prelude), kernel_(kernel), instruction_(instruction), texts_(operands) {}

  Text run() {
    const auto [form, text] = spelling_of(instruction_.op);
    if (form == Spelling::Form::FloatPtx) return approximation(text);
    if (instruction_.op == Op::FenceDevice && instruction_.immediate != 0)
      return bare("fence.sc.gpu");
    if (form == Spelling::Form::BarePtx)
      return bare(fmt::format(fmt::runtime(text), instruction_.immediate));
    if (ir::has_flag(instruction_.op, ir::OpInfo::OnBarrier)) return barrier(text);
    switch (instruction_.op) {
      case Op::CopyAsync: return copy();
      case Op::TensorLoad: return tensor_load();
      case Op::TensorStore:
      case Op::TensorAdd: return tensor_store();
      case Op::MatrixLoad:
      case Op::MatrixStore: return matrices();
      case Op::PlaneMma: return plane_product();
      case Op::GroupMma: return group_product();
      case Op::InlinePtx: return inline_ptx();
      case Op::FenceAsyncShared: return bare("fence.proxy.async.shared::cta");
      case Op::FenceAsync:
        return bare(writes_global_memory(kernel_) ? "fence.proxy.async"
                                                  : "fence.proxy.async.shared::cta");
      default: throw InternalError(fmt::format("{} has no PTX", ir::name_of(instruction_.op)));
    }
  }

 private:
  static Text bare(std::string_view ptx) {
    return {fmt::format(R"(asm volatile("{};" ::: "memory"))", ptx)};
  }

  [[nodiscard]] ir::Type type(std::size_t i) const {
    return kernel_[instruction_.operands[i]].type;
  }
  [[nodiscard]] bool is_remote(std::size_t i) const {
    return kernel_.memory(instruction_.operands[i]).space == ir::Space::Cluster;
  }
  [[nodiscard]] bool is_sure(std::size_t access) const { return texts_[access + 2].code == "true"; }

  /// Of the access whose operands start at `i`.
  Text address(std::size_t i, const Text& byte) {
    if (is_remote(i)) return call(prelude_.use("cluster_address"), texts_.subspan(i, 2));
    Text start = call(prelude_.use("shared_address"), texts_.subspan(i, 1));
    if (byte.code == "0ull") return start;
    return {fmt::format("{} + {}", start.code, byte.at(Binding::Product)), Binding::Sum};
  }
  Text address(std::size_t i) { return address(i, texts_[i + 1]); }

  /// A unit cannot sit out what its plane does together, so a stray read goes to the first byte.
  [[nodiscard]] Text harmless_byte(std::size_t i) const {
    return is_sure(i) ? texts_[i + 1] : conditional(texts_[i + 2], texts_[i + 1], {"0"});
  }

  [[nodiscard]] Text guarded(std::size_t access, Text action) const {
    if (is_sure(access)) return action;
    if (instruction_.type != ir::no_type) return conditional(texts_[access + 2], action, {"false"});
    return {fmt::format("if ({}) {}", texts_[access + 2].code, action.code)};
  }

  /// Adds a parameter to the function, and what is passed for it.
  void pass(std::string_view type, std::string_view name, Text argument) {
    parameters_ += fmt::format("{}{} {}", parameters_.empty() ? "" : ", ", type, name);
    arguments_.push_back(std::move(argument));
  }
  std::string pass_address(std::string_view name, Text argument) {
    pass("unsigned", name, std::move(argument));
    return "[" + asm_.add("r", name) + "]";
  }
  std::string pass_vector(std::string_view name, std::size_t i, Use use = Use::Reads) {
    pass(prelude_.type(type(i)), name, texts_[i]);
    return asm_.add_vector(type(i), name, use);
  }

  Text finish(std::string_view name, std::string_view body) {
    const bool is_void = instruction_.type == ir::no_type;
    return call(
        define_instruction(prelude_, name, is_void ? "void" : prelude_.type(instruction_.type),
                           parameters_, body),
        arguments_);
  }

  Text approximation(std::string_view ptx) {
    pass("float", "a", texts_[0]);
    return finish(ptx, fmt::format("  asm(\"{}.f32 %0, %1;\" : \"=f\"(d) : \"f\"(a));\n", ptx));
  }

  Text barrier(std::string_view helper) {
    std::vector<Text> arguments{address(0)};
    arguments.insert(arguments.end(), texts_.begin() + 3, texts_.end());
    const std::string name = fmt::format("{}{}", helper, is_remote(0) ? "_in_cluster" : "");
    return guarded(0, call(prelude_.use(name), arguments));
  }

  Text copy() {
    const std::uint64_t size = instruction_.immediate;
    const std::string ptx =
        size == 16 ? "cp.async.cg.shared.global.L2::128B" : "cp.async.ca.shared.global";
    std::vector<std::string> list{pass_address("target", address(0))};
    pass("const char*", "source",
         {fmt::format("{}<char>({}) + {}", prelude_.use("as"), texts_[3].code,
                      texts_[4].at(Binding::Product))});
    list.push_back("[" + asm_.add("l", "source") + "]");
    list.push_back(std::to_string(size));
    if (!is_sure(3) || texts_[6].code != fmt::format("{}u", size)) {
      pass("unsigned", "bytes", is_sure(3) ? texts_[6] : conditional(texts_[5], texts_[6], {"0"}));
      list.push_back(asm_.add("r", "bytes"));
    }
    return guarded(0, finish(fmt::format("cp.async.{}", size), asm_.statement(ptx, list, true)));
  }

  /// The map at operand `map` with the coordinates from `first` on, which PTX takes innermost
  /// first.
  std::string pass_position(std::size_t map, std::size_t first) {
    pass(fmt::format("const {}*", prelude_.use("TensorMap")), "map", texts_[map]);
    const std::string name = asm_.add("l", "map");
    std::vector<std::string> coordinates;
    for (std::size_t i = first; i < texts_.size(); ++i) {
      const std::string coordinate = fmt::format("c{}", i - first);
      pass("int", coordinate, texts_[i]);
      coordinates.insert(coordinates.begin(), asm_.add("r", coordinate));
    }
    return fmt::format("[{}, {{{}}}]", name, fmt::join(coordinates, ", "));
  }

  Text tensor_load() {
    constexpr std::size_t map = 6, cubes = 7, coordinates = 8;
    const bool multicasts = texts_[cubes].code != "0u";
    const bool stays_in_cube = !multicasts && !is_remote(0) && !is_remote(3);
    // The macro stands between two string literals.
    const std::string space =
        stays_in_cube ? fmt::format("\" {} \"", prelude_.use("OWN_SHARED")) : ".shared::cluster";
    std::string ptx = fmt::format("cp.async.bulk.tensor.{}d{}.global.mbarrier::complete_tx::bytes",
                                  texts_.size() - coordinates, space);
    std::vector<std::string> list{pass_address("box", address(0)), pass_position(map, coordinates),
                                  pass_address("barrier", address(3))};
    // Under one name, a mask could pass for the barrier of a load with one more coordinate.
    std::string_view name = stays_in_cube ? "tensor.load" : "tensor.load.remote";
    if (multicasts) {
      name = "tensor.multicast";
      ptx += ".multicast::cluster";
      pass("unsigned short", "cubes", texts_[cubes]);
      list.push_back(asm_.add("h", "cubes"));
    }
    return guarded(0, guarded(3, finish(name, asm_.statement(ptx, list, true))));
  }

  Text tensor_store() {
    constexpr std::size_t map = 3, coordinates = 4;
    const bool adds = instruction_.op == Op::TensorAdd;
    const std::string ptx =
        fmt::format("cp{}.async.bulk.tensor.{}d.global.shared::cta{}.bulk_group",
                    adds ? ".reduce" : "", texts_.size() - coordinates, adds ? ".add" : "");
    const std::vector<std::string> list{pass_position(map, coordinates),
                                        pass_address("box", address(0))};
    return guarded(0,
                   finish(adds ? "tensor.add" : "tensor.store", asm_.statement(ptx, list, true)));
  }

  Text matrices() {
    const bool stores = instruction_.op == Op::MatrixStore;
    const ir::Type lanes = stores ? type(3) : instruction_.type;
    const std::string ptx =
        fmt::format("{}matrix.sync.aligned.m8n8.x{}{}.shared.b16", stores ? "st" : "ld",
                    lanes.size() / 4, instruction_.immediate != 0 ? ".trans" : "");
    const std::string name = fmt::format("{}.{}", ptx, ir::name_of(lanes.scalar));
    if (!stores) {
      const std::vector<std::string> list{asm_.add_vector(lanes, "d", Use::Writes),
                                          pass_address("row", address(0, harmless_byte(0)))};
      return finish(name, asm_.statement(ptx, list, true));
    }
    const std::vector<std::string> list{pass_address("row", address(0)), pass_vector("a", 3)};
    Text store = finish(name, asm_.statement(ptx, list, true));
    if (is_sure(0)) return store;
    return {fmt::format("if (__all_sync(~0u, {})) {}", texts_[2].code, store.code)};
  }

  Text plane_product() {
    const std::string ptx = fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{3}.{1}",
                                        32 / ir::size_of(type(0).scalar), ptx_name(type(2).scalar),
                                        ptx_name(type(0).scalar), ptx_name(type(1).scalar));
    const std::vector<std::string> list{asm_.add_vector(type(2), "d", Use::Writes),
                                        pass_vector("a", 0), pass_vector("b", 1),
                                        pass_vector("c", 2)};
    return finish(ptx, asm_.statement(ptx, list, false));
  }

  std::string pass_tile(std::string_view name, std::size_t i, ir::TileForm tile) {
    const std::array<Text, 3> parts{texts_[i], harmless_byte(i),
                                    Text{fmt::format("{:#x}ull", descriptor_fields(tile))}};
    pass(prelude_.type(Scalar::U64), name, call(prelude_.use("describe_tile"), parts));
    return asm_.add("l", name);
  }

  Text group_product() {
    constexpr std::size_t sums = 3, accumulate = 4, left = 5;
    const auto [a, b] = ir::unpack<ir::GroupForm>(instruction_);
    const bool a_is_shared = texts_.size() > left + 1;
    const std::string ptx =
        fmt::format("wgmma.mma_async.sync.aligned.m64n{}k{}.{}.{}.{}", 2 * type(sums).lanes,
                    32 / ir::size_of(a.element), ptx_name(type(sums).scalar), ptx_name(a.element),
                    ptx_name(b.element));
    std::vector<std::string> list{pass_vector("d", sums, Use::Updates),
                                  a_is_shared ? pass_tile("a", left, a) : pass_vector("a", left),
                                  pass_tile("b", 0, b), "p"};
    if (ir::is_float(a.element)) list.emplace_back("1, 1");
    std::string name = ptx;
    const auto add_major = [&](ir::TileForm tile) {
      list.emplace_back(tile.major == wgmma::Major::K ? "0" : "1");
      name += tile.major == wgmma::Major::K ? ".k" : ".mn";
    };
    if (ir::is_half(a.element) && a_is_shared) add_major(a);
    if (ir::is_half(a.element)) add_major(b);
    pass("int", "accumulate", texts_[accumulate]);
    const std::string literals =
        fmt::format("\"{{ .reg .pred p; setp.ne.b32 p, {}, 0; \"\n      \"{} \"\n      \"{}; }}\"",
                    asm_.add("r", "accumulate"), ptx, fmt::join(list, ", "));
    return finish(name, asm_.statement(literals, true));
  }

  Text inline_ptx() {
    if (instruction_.type != ir::no_type) asm_.add_vector(instruction_.type, "d", Use::Writes);
    for (std::size_t i = 0; i < texts_.size(); ++i) {
      const std::string name = fmt::format("a{}", i);
      pass(prelude_.type(type(i)), name, texts_[i]);
      asm_.add(type(i).scalar, name);
    }
    return finish(fmt::format("inline.{}.{}", instruction_.text, ir::name_of(instruction_.type)),
                  asm_.statement(ir::quote(kernel_.strings[instruction_.text]), true));
  }

  Prelude& prelude_;
  const ir::Kernel& kernel_;
  const ir::Instruction& instruction_;
  std::span<const Text> texts_;
  AsmOperands asm_;
  std::string parameters_;
  std::vector<Text> arguments_;
};

}  // namespace

bool is_instruction(Op op) {
  using enum Spelling::Form;
  const Spelling::Form form = spelling_of(op).form;
  return form == FloatPtx || form == BarePtx || form == OwnPtx || ir::counts_bytes(op);
}

Text instruction_expression(Prelude& prelude, const ir::Kernel& kernel,
                            const ir::Instruction& instruction, std::span<const Text> operands) {
  return InstructionText(prelude, kernel, instruction, operands).run();
}

}  // namespace cube::detail::cuda
