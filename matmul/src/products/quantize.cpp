// Chooses scales, and the nearest code for each number.
#include <cmath>
#include <limits>

#include "cube/kernel/atomic.hpp"
#include "pack.hpp"
#include "scales.hpp"

namespace cube::products {
namespace detail {
namespace {

constexpr float endless = std::numeric_limits<float>::infinity();

/// How far the numbers of each block reach below zero, and above it. NaN counts as infinity.
class Reaches {
 public:
  struct Reach {
    float below, above;
  };

  /// A side of 0 stands for the whole axis.
  Reaches(const Client& client, const ByPlace<float>& numbers, const Dims& shape,
          std::uint32_t block_rows, std::uint32_t block_columns)
      : block_rows_(block_rows),
        block_columns_(block_columns),
        down_(block_rows == 0 ? 1 : divide_up(shape[1], block_rows)),
        across_(block_columns == 0 ? 1 : divide_up(shape[2], block_columns)),
        bits_(client.zeros<std::uint32_t>(library::element_count({shape[0], down_, across_, 2}))
                  .as_slice_mut()) {
    constexpr std::uint32_t together = 16;
    for_each(client, {shape[0], shape[1], divide_up(shape[2], together)},
             [*this, numbers, columns = std::uint32_t(shape[2])](
                 std::uint32_t matrix, std::uint32_t row, std::uint32_t part) {
               Reach reach{};
               for (const std::uint32_t i : unroll(together)) {
                 const float x = numbers(matrix, row, std::min(part * together + i, columns - 1));
                 reach = {std::max(reach.below, -x),
                          std::max(reach.above, std::isnan(x) ? endless : x)};
               }
               const std::size_t first = 2 * block_of(matrix, row, part * together);
               raise(bits_[first], reach.below);
               raise(bits_[first + 1], reach.above);
             });
  }

  [[nodiscard]] std::uint32_t down() const { return down_; }
  [[nodiscard]] std::uint32_t across() const { return across_; }

  [[nodiscard]] std::size_t block_of(std::uint32_t matrix, std::uint32_t row,
                                     std::uint32_t column) const {
    return (std::size_t{matrix} * down_ + (block_rows_ == 0 ? 0 : row / block_rows_)) * across_ +
           (block_columns_ == 0 ? 0 : column / block_columns_);
  }
  [[nodiscard]] Reach of(std::size_t block) const {
    return {std::bit_cast<float>(bits_[2 * block]), std::bit_cast<float>(bits_[2 * block + 1])};
  }

 private:
  /// Floats that are not negative are in the order of their bits. Most have no need to write.
  static void raise(std::uint32_t& bits, float number) {
    const auto own = std::bit_cast<std::uint32_t>(number);
    if (own > atomic_load(bits)) atomic_max(bits, own);
  }

  [[cube::comptime]] std::uint32_t block_rows_, block_columns_;
  std::uint32_t down_, across_;
  SliceMut<std::uint32_t> bits_;
};

/// What a format's codes stand for with a scale of 1 and a zero point of 0, in order.
class Levels {
 public:
  Levels(const Client& client, const Coding& coding)
      : coding_(coding),
        sorted_(client.empty<Level>(1U << coding.bits).as_slice_mut()),
        count_(client.empty<std::uint32_t>(1).as_slice_mut()) {
    for_each(client, sorted_.len(), [*this](std::uint32_t code) {
      const float own = level_of(code);
      std::uint32_t rank = 0, count = 0;
#pragma nounroll
      for (std::uint32_t other = 0; other < sorted_.len(); ++other) {
        const float level = level_of(other);
        rank += level < own || (level == own && other < code) ? 1 : 0;
        count += level != endless ? 1 : 0;
      }
      sorted_[rank] = {own, code};
      if (code == 0) count_[0] = std::max(count, 1U);
    });
  }

  [[nodiscard]] float least() const { return sorted_[0].value; }
  [[nodiscard]] float greatest() const { return sorted_[count_[0] - 1].value; }

  /// If the nearest lies further than `reach` from `zero`, the next one inwards.
  [[nodiscard]] std::uint32_t nearest(float value, float zero, float reach) const {
    std::uint32_t index = 0;
    for (const std::uint32_t bit : unroll(coding_.bits)) {
      const std::uint32_t next = index + (1U << (coding_.bits - 1 - bit));
      if (value > (sorted_[next - 1].value + sorted_[next].value) / 2) index = next;
    }
    const float own = sorted_[index].value - zero;
    if (own > reach && index != 0) --index;
    if (own < -reach && index + 1 < count_[0]) ++index;
    return sorted_[index].code;
  }

 private:
  struct Level {
    float value;
    std::uint32_t code;
  };

  /// Codes that stand for no finite number come last, and are never the nearest.
  [[nodiscard]] float level_of(std::uint32_t code) const {
    const Packing packing(coding_);
    const auto numbers = [&](std::uint32_t kind) -> std::uint32_t {
      return kind == 0 ? packing.bits_of(1) : 0;
    };
    const float level = packing.number_of(packing.decode(code, 0, numbers, {}));
    return std::isfinite(level) ? level : endless;
  }

  Coding coding_;
  SliceMut<Level> sorted_;
  SliceMut<std::uint32_t> count_;
};

struct Fit {
  float scale, zero;
};

/// The least scale that the format can hold and that spans the reach, and the zero point for it.
Fit fit_of(const Coding& coding, const Levels& levels, Reaches::Reach reach, bool is_binary) {
  const auto ratio = [](float needed, float level) { return level > 0 ? needed / level : 0; };
  float scale =
      coding.has_zeros
          ? ratio(reach.below + reach.above, levels.greatest() - levels.least())
          : std::max(ratio(reach.below, -levels.least()), ratio(reach.above, levels.greatest()));
  constexpr std::uint32_t fraction = (1U << 23) - 1;
  if (is_binary)
    scale = std::bit_cast<float>((std::bit_cast<std::uint32_t>(scale) + fraction) & ~fraction);
  const Packing packing(coding);
  const std::uint16_t bits = packing.bits_of(scale);
  scale = packing.number_of(bits + (packing.number_of(bits) < scale ? 1 : 0));
  if (!coding.has_zeros || scale == 0 || scale == endless) return {scale, 0};
  return {scale, std::rint(levels.least() + reach.below / scale)};
}

}  // namespace
}  // namespace detail

template <class T>
std::enable_if_t<sizeof(T) == 2, Packed<T>> quantize(const library::Caller& client,
                                                     const Reals& weights,
                                                     const Format<T>& format) {
  const detail::Coding& coding = format.__cube_coding();
  const Dims& shape = detail::shape_of(weights);
  (void)detail::Strips::words_for(coding, shape);
  const detail::ByPlace<float> weight = detail::by_place(weights);
  const detail::Reaches reaches(client, weight, detail::stacked(shape), 1, coding.run);
  const detail::Levels levels(client, coding);
  const auto fit = [=, is_binary = format.shape().has_binary_scales](
                       std::uint32_t matrix, std::uint32_t row, std::uint32_t run) {
    return detail::fit_of(coding, levels, reaches.of(reaches.block_of(matrix, row, 0) + run),
                          is_binary);
  };
  const detail::Unpacked source{
      [=](std::uint32_t matrix, std::uint32_t row, std::uint32_t column) {
        const auto [scale, zero] = fit(matrix, row, detail::Packing(coding).run_of(column));
        return levels.nearest(scale == 0 ? 0 : weight(matrix, row, column) / scale + zero, zero,
                              float(std::numeric_limits<T>::max()) / scale);
      },
      [=](std::uint32_t matrix, std::uint32_t row, std::uint32_t run) {
        return fit(matrix, row, run).scale;
      },
      [=](std::uint32_t matrix, std::uint32_t row, std::uint32_t run) {
        return fit(matrix, row, run).zero;
      }};
  return {format, shape, detail::pack_words(client, coding, shape, source)};
}

template <class T>
Scaled<T> quantize(const library::Caller& client, const Reals& numbers, Block block) {
  const Dims& shape = detail::shape_of(numbers);
  detail::require_matrices(shape);
  const Dims all = detail::stacked(shape);
  const detail::ByPlace<float> number = detail::by_place(numbers);
  const bool is_by_step = block == Block::Of1x128 || block == Block::Of128x128;
  const detail::Reaches reaches(client, number, all,
                                block == Block::Tensor      ? 0
                                : block == Block::Of128x128 ? detail::scale_block
                                                            : 1,
                                is_by_step ? detail::scale_block : 0);
  const Dims blocks{all[0], reaches.down(), reaches.across()};
  const Scaled<T> scaled{
      client.empty_tensor<T>(shape),
      client.empty_tensor<float>(std::span(blocks.end() - shape.size(), shape.size()))};
  const SliceMut<float> scales = scaled.scales.as_slice_mut_unsafe();
  for_each(client, scales.len(), [reaches, scales](std::size_t i) {
    scales[i] =
        std::max(reaches.of(i).below, reaches.of(i).above) / float(std::numeric_limits<T>::max());
  });
  for_each(client, {all[0], all[1], all[2]},
           [=, out = scaled.values.as_slice_mut_unsafe()](std::uint32_t matrix, std::uint32_t row,
                                                          std::uint32_t column) {
             const float scale = scales[reaches.block_of(matrix, row, column)];
             float x = scale == 0 ? 0 : number(matrix, row, column) / scale;
             if constexpr (std::is_integral_v<T>)
               x = std::fmin(std::fmax(std::rint(x), -127.0F), 127.0F);
             out[(matrix * all[1] + row) * all[2] + column] = static_cast<T>(x);
           });
  return scaled;
}

template <class T>
Tensor<float> dequantize(const library::Caller& client, const Scaled<T>& numbers) {
  detail::require_matrices(numbers.values.shape());
  const detail::Scales scales(numbers.scales, numbers.values.shape());
  const Dims all = detail::stacked(numbers.values.shape());
  const auto result = client.empty_tensor<float>(numbers.values.shape());
  for_each(client, {all[0], all[1], all[2]},
           [=, value = detail::by_place<float>(numbers.values, [](T x) { return x; }),
            out = result.as_slice_mut_unsafe()](std::uint32_t matrix, std::uint32_t row,
                                                std::uint32_t column) {
             out[(matrix * all[1] + row) * all[2] + column] =
                 value(matrix, row, column) * scales.at(matrix, row, column);
           });
  return result;
}

template Packed<f16> quantize(const library::Caller&, const Reals&, const Format<f16>&);
template Packed<bf16> quantize(const library::Caller&, const Reals&, const Format<bf16>&);
#define CUBE_INSTANTIATE(T)                                                    \
  template Scaled<T> quantize<T>(const library::Caller&, const Reals&, Block); \
  template Tensor<float> dequantize<T>(const library::Caller&, const Scaled<T>&);
CUBE_INSTANTIATE(e4m3)
CUBE_INSTANTIATE(e5m2)
CUBE_INSTANTIATE(std::int8_t)
#undef CUBE_INSTANTIATE

}  // namespace cube::products
