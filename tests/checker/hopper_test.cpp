// A product on Hopper's built-ins, with each of its waits taken out in turn.
#include <set>

#include "built_in_matmul.hpp"
#include "client/expand_kernel.hpp"
#include "client/flatten.hpp"
#include "cpu/interpreter.hpp"
#include "cuda/nvrtc.hpp"
#include "ir/passes.hpp"
#include "support/device.hpp"

namespace {

namespace detail = cube::detail;
namespace hopper = test::hopper;
namespace ir = cube::detail::ir;
using cube::bf16, cube::Op;
using testing::HasSubstr;

/// One cube does two tiles of three steps each, so its ring wraps around.
class HopperProduct : public testing::Test {
 protected:
  static constexpr std::size_t m = 200, n = 248, k = 168;

  [[nodiscard]] cube::Tensor<bf16> matrix(std::size_t rows, std::size_t columns) const {
    std::vector<bf16> items(rows * columns);
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = bf16(static_cast<int>(i * i % 7) - 2);
    return {cpu_.create(items), {rows, columns}};
  }

  [[nodiscard]] ir::Kernel expand() const {
    return detail::expand_kernel(
        info_, {&map_a_, &map_b_, &map_c_}, cpu_.properties(),
        {.cube_dim = {hopper::units, 1, 1}, .flat_grid = true, .narrow_grid = true});
  }

  [[nodiscard]] std::string report_on(const ir::Kernel& kernel) const {
    detail::FlatArguments flat;
    detail::flatten(info_, {&map_a_, &map_b_, &map_c_}, nullptr, flat);
    try {
      detail::cpu::interpret(kernel, detail::cpu::Program(kernel), cpu_.properties(), {}, {1, 1, 1},
                             flat.slots);
    } catch (const cube::Error& error) {
      return error.what();
    }
    return "";
  }

  const detail::KernelInfo& info_ = detail::kernel_info<hopper::matmul>();
  const cube::Client cpu_ = cube::Client::open("cpu");
  const cube::Tensor<bf16> a_ = matrix(m, k), b_ = matrix(k, n), c_ = matrix(m, n);
  const cube::TensorMap<bf16> map_a_ = hopper::map_a(a_), map_b_ = hopper::map_b(b_),
                              map_c_ = hopper::map_c(c_);
};

bool is_wait(Op op) {
  return std::set{Op::SyncCube,  Op::BarrierWait,   Op::NamedSync,
                  Op::GroupWait, Op::StoreWaitRead, Op::FenceAsync}
      .contains(op);
}

TEST_F(HopperProduct, IsRightAndRaisesNoAlarmOnARaggedShape) {
  EXPECT_EQ(report_on(expand()), "");
  const auto floats = [&](const cube::Tensor<bf16>& tensor) {
    const std::vector<bf16> items = cpu_.read(tensor);
    return std::vector<float>(items.begin(), items.end());
  };
  const std::vector<float> a = floats(a_), b = floats(b_), c = floats(c_);
  for (std::size_t i = 0; i < m * n; ++i) {
    float sum = 0;
    for (std::size_t j = 0; j < k; ++j) sum += a[i / n * k + j] * b[j * n + i % n];
    ASSERT_EQ(c[i], float{bf16(sum)}) << "at " << i;
  }
}

TEST_F(HopperProduct, IsCaughtWithoutAnyOneOfItsWaits) {
  const ir::Kernel whole = expand();
  std::set<std::uint32_t> lines;
  for (const ir::Instruction& instruction : whole.instructions) {
    if (is_wait(instruction.op)) lines.insert(instruction.location.line);
  }
  EXPECT_EQ(lines.size(), 10U);
  for (const std::uint32_t line : lines) {
    ir::Kernel kernel = whole;
    const auto goes = [&](ir::Id id) {
      return is_wait(whole[id].op) && whole[id].location.line == line;
    };
    kernel.body.erase_if(goes);
    for (ir::Instruction& instruction : kernel.instructions) {
      instruction.body.erase_if(goes);
      instruction.otherwise.erase_if(goes);
    }
    ir::compact(kernel);
    EXPECT_THAT(report_on(kernel), HasSubstr("built_in_matmul.hpp:")) << "without line " << line;
  }
}

TEST_F(HopperProduct, CompilesWithNoSpillsAndNoSerialisedProducts) {
  SKIP_WITHOUT_NVRTC();
  const std::string log = detail::cuda::compile(detail::cuda::emit(expand()), "sm_90a", true).log;
  EXPECT_THAT(log, HasSubstr(" 0 bytes stack frame, 0 bytes spill stores"));
  EXPECT_THAT(log, testing::Not(HasSubstr("(C75")));
}

}  // namespace
