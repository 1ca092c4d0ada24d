#include "model.hpp"

#include <numeric>

namespace test {
namespace {

using cube::bf16;
using cube::library::divide_up;
using products::Block;
using products::Position;

constexpr double untouched = 7;

template <class Use>
void with_type(Element element, const Use& use) {
  switch (element) {
    case Element::Bf16: return use(bf16{});
    case Element::F16: return use(cube::f16{});
    case Element::Float: return use(float{});
    case Element::E4m3: return use(cube::e4m3{});
    case Element::E5m2: return use(cube::e5m2{});
    case Element::Int8: return use(std::int8_t{});
  }
}

products::Results::One new_result(Output output, const Dims& shape, Order order) {
  const Numbers before{shape, std::vector(cube::library::element_count(shape), untouched)};
  if (output == Output::Float) return upload<float>(before, order);
  if (output == Output::Bf16) return upload<bf16>(before, order);
  return upload<int>(before, order);
}

void expect_result(const products::Results::One& result, std::vector<double> expected) {
  std::visit(
      [&]<class T>(const Tensor<T>& tensor) {
        for (double& number : expected) number = T(float(number));
        expect_near(download(tensor), expected);
      },
      result);
}

Dims with_last(const Dims& shape, std::size_t rows, std::size_t columns) {
  return shape.size() == 2 ? Dims{rows, columns} : Dims{shape[0], rows, columns};
}

/// Random numbers with a shape of their own, of which each serves a block of a stack of matrices.
struct Blockwise {
  Blockwise(const Dims& shape, std::size_t block_rows, std::size_t block_columns, int least,
            int greatest)
      : rows(shape[shape.size() - 2]),
        columns(shape[shape.size() - 1]),
        high(block_rows == 0 ? rows + 1 : block_rows),
        wide(block_columns == 0 ? columns + 1 : block_columns),
        numbers(Numbers::random(with_last(shape, divide_up(rows, high), divide_up(columns, wide)),
                                least, greatest)) {}

  double operator[](std::size_t i) const {
    const std::size_t down = i / columns / rows * divide_up(rows, high) + i / columns % rows / high;
    return numbers.all[down * divide_up(columns, wide) + i % columns / wide];
  }

  std::size_t rows, columns, high, wide;
  Numbers numbers;
};

/// An operand in whichever form the trial asks for, and the numbers that it stands for.
template <class T>
struct Operand {
  Operand(const Dims& shape, Order order, std::optional<Block> block,
          products::Format<bf16>::Shape packing)
      : numbers(Numbers::random(shape, -3, 3)), values(upload<T>(numbers, order)) {
    if (block) {
      const Blockwise all(shape,
                          block == Block::Tensor      ? 0
                          : block == Block::Of128x128 ? 128
                                                      : 1,
                          block < Block::Of1x128 ? 0 : 128, 1, 3);
      scales = upload<float>(all.numbers, order);
      for (std::size_t i = 0; i < numbers.all.size(); ++i) numbers.all[i] *= all[i];
    }
    if constexpr (sizeof(T) == 2) {
      if (packing.bits == 0) return;
      const int top = (1 << packing.bits) - 1;
      const Numbers codes = Numbers::random(shape, 0, top);
      const Blockwise factors(shape, 1, packing.run, 1, 2), zeros(shape, 1, packing.run, 0, top);
      for (std::size_t i = 0; i < numbers.all.size(); ++i)
        numbers.all[i] =
            (codes.all[i] - (packing.has_zeros ? zeros[i] : (top + 1) / 2.0)) * factors[i];
      std::optional<products::Reals> points;
      if (packing.has_zeros) points = upload<float>(zeros.numbers);
      packed = products::pack(
          client(), products::Format<T>::integers({packing.bits, packing.run, packing.has_zeros}),
          upload<std::uint8_t>(codes, order), upload<float>(factors.numbers), points);
    }
  }

  template <class Use>
  void visit(const Use& use) const {
    if constexpr (sizeof(T) == 1) {
      if (scales) return use(products::Scaled<T>{values, *scales});
    }
    use(values);
  }

  Numbers numbers;
  Tensor<T> values;
  std::optional<Tensor<float>> scales;
  std::optional<products::Packed<std::conditional_t<sizeof(T) == 2, T, bf16>>> packed;
};

template <class T>
products::Weights<T> weights_of(const std::vector<Operand<T>>& parts) {
  const auto of = [&](const auto& form) {
    return parts.size() == 1 ? products::Weights<T>(form(parts[0]))
                             : products::Weights<T>(form(parts[0]), form(parts[1]));
  };
  if constexpr (sizeof(T) == 2) {
    if (parts[0].packed) return of([](const Operand<T>& part) { return part.packed.value(); });
  } else if constexpr (sizeof(T) == 1) {
    if (parts[0].scales)
      return of([](const Operand<T>& part) {
        return products::Scaled<T>{part.values, part.scales.value()};
      });
  }
  return of([](const Operand<T>& part) { return part.values; });
}

template <class Real>
Real tagged(Real sum, Position at) {
  return sum + Real(at.group * 5 + at.row % 11 * 3 + at.column % 13);
}

template <class T>
void try_linear(const LinearTrial& trial) {
  const std::size_t m = trial.m, n = trial.n, k = trial.k;
  const bool is_grouped = !trial.offsets.empty();
  const std::vector<int> offsets = is_grouped ? trial.offsets : std::vector{0, int(m)};
  const Operand<T> x({trial.gathered_from != 0 ? trial.gathered_from : m, k}, trial.of_x,
                     trial.x_scales, {.bits = 0});
  std::vector<Operand<T>> parts;
  std::vector<products::Results::One> results;
  for (int i = 0; i < (trial.is_pair ? 2 : 1); ++i) {
    parts.emplace_back(is_grouped ? Dims{offsets.size() - 1, n, k} : Dims{n, k}, trial.of_weights,
                       trial.weight_scales, trial.packing);
    results.push_back(new_result(i == 0 ? trial.output : Output::Float, {m, n}, trial.of_out));
  }
  products::Options options = trial.options;
  if (is_grouped) options.offsets = array_of(offsets);
  std::vector<int> source = iota<int>(m);
  if (trial.gathered_from != 0) {
    std::ranges::copy(Numbers::random({m}, 0, int(trial.gathered_from) - 1).all, source.begin());
    options.gather = array_of(source);
  }
  const products::Epilogue both = [](float first, float second, Position at) {
    return std::pair(first - 2 * second, tagged(second, at));
  };
  if (options.constant_weights) client().sync();
  x.visit([&](const auto& given) {
    products::linear(client(), given, weights_of(parts), products::Results(results),
                     trial.is_pair ? both : products::Epilogue::none(), options);
  });

  std::vector first(m * n, untouched), second = first;
  for (std::size_t group = 0; group + 1 < offsets.size(); ++group) {
    for (std::size_t i = offsets[group] * n; i < offsets[group + 1] * n; ++i) {
      const auto sum = [&](const Operand<T>& part) {
        const double* row = x.numbers.all.data() + source[i / n] * k;
        return std::inner_product(row, row + k, part.numbers.all.data() + (group * n + i % n) * k,
                                  0.0);
      };
      first[i] = sum(parts[0]) - (trial.is_pair ? 2 * sum(parts[1]) : 0);
      if (trial.is_pair) second[i] = tagged(sum(parts[1]), {group, i / n, i % n});
    }
  }
  expect_result(results[0], first);
  if (trial.is_pair) expect_result(results[1], second);
}

/// The same elements in the same order, but for axis 1 and the last, as the library is told.
template <class T>
Tensor<T> as_given(const Tensor<T>& tensor, bool channels_first) {
  const auto turned = [&](const Dims& dims) {
    std::vector<std::size_t> all(dims.begin(), dims.end());
    if (channels_first) std::rotate(all.begin() + 1, all.end() - 1, all.end());
    return all;
  };
  return {tensor, turned(tensor.shape()), turned(tensor.strides())};
}

template <class T>
void try_convolution(const ConvolutionTrial& trial) {
  const products::Convolution& how = trial.convolution;
  const Numbers images = Numbers::random(trial.images, -3, 3),
                filters = Numbers::random(trial.filters, -3, 3);
  const std::size_t axes = images.shape.size() - 2, count = filters.shape[0],
                    channels = filters.shape[axes + 1];
  const auto along = [](const Dims& given, std::size_t axis, long usual) {
    return given.size() == 0 ? usual : long(given[std::min(axis, given.size() - 1)]);
  };
  std::vector<std::size_t> shape{images.shape[0]};
  std::size_t taps = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const long room = long(images.shape[1 + axis]) + along(how.padding, axis, 0) +
                      along(how.padding_after.value_or(how.padding), axis, 0) -
                      along(how.dilation, axis, 1) * long(filters.shape[1 + axis] - 1);
    shape.push_back((room - 1) / along(how.stride, axis, 1) + 1);
    taps *= filters.shape[1 + axis];
  }
  shape.push_back(count);

  std::vector<double> expected(cube::library::element_count(shape));
  const Dims strides = strides_for(images.shape, Order::Compact);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const std::size_t filter = i % count, group = filter / (count / how.groups);
    for (std::size_t tap = 0; tap < taps; ++tap) {
      std::size_t pixel = i / count, rest = tap, first = group * channels;
      bool is_inside = true;
      for (std::size_t axis = axes; axis-- > 0;
           pixel /= shape[1 + axis], rest /= filters.shape[1 + axis]) {
        const long at = long(pixel % shape[1 + axis]) * along(how.stride, axis, 1) -
                        along(how.padding, axis, 0) +
                        long(rest % filters.shape[1 + axis]) * along(how.dilation, axis, 1);
        is_inside &= at >= 0 && at < long(images.shape[1 + axis]);
        first += at * strides[1 + axis];
      }
      for (std::size_t channel = 0; is_inside && channel < channels; ++channel)
        expected[i] += images.all[first + pixel * strides[0] + channel] *
                       filters.all[(filter * taps + tap) * channels + channel];
    }
    if (trial.has_epilogue) expected[i] = tagged(expected[i], {group, i / count, filter});
  }

  const Order order = how.channels_first ? Order::Reversed : Order::Compact;
  const products::Results::One result = new_result(trial.output, shape, order);
  const auto turned = [&](const auto& tensor) {
    return products::Results(as_given(tensor, how.channels_first));
  };
  products::convolve(
      client(), as_given(upload<T>(images, order), how.channels_first),
      as_given(upload<T>(filters, order), how.channels_first), std::visit(turned, result), how,
      trial.has_epilogue
          ? products::Epilogue([](float sum, Position at) { return tagged(sum, at); })
          : products::Epilogue::none(),
      trial.options);
  expect_result(result, expected);
}

}  // namespace

Numbers Numbers::random(const Dims& shape, int least, int greatest, double unit) {
  static std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): the same on every run.
  Numbers numbers{shape, std::vector<double>(cube::library::element_count(shape))};
  for (double& number : numbers.all)
    number = (least + int(random() % (greatest - least + 1))) * unit;
  return numbers;
}

Dims strides_for(const Dims& shape, Order order) {
  std::vector<std::size_t> axes = iota<std::size_t>(shape.size()), strides(shape.size());
  if (order == Order::Reversed) std::swap(axes.back(), axes[axes.size() - 2]);
  std::size_t stride = order == Order::Gapped ? 3 : 1;
  for (std::size_t i = axes.size(); i-- > 0; stride *= shape[axes[i]]) strides[axes[i]] = stride;
  return strides;
}

std::vector<std::size_t> offsets_for(const Dims& shape, const Dims& strides) {
  std::vector<std::size_t> offsets(cube::library::element_count(shape));
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    for (std::size_t axis = shape.size(), rest = i; axis-- > 0; rest /= shape[axis])
      offsets[i] += rest % shape[axis] * strides[axis];
  }
  return offsets;
}

void expect_near(const std::vector<double>& found, const std::vector<double>& expected,
                 double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0, shown = 0; i < found.size() && shown < 3; ++i) {
    if (std::abs(found[i] - expected[i]) <= tolerance) continue;
    ADD_FAILURE() << "element " << i << " is " << found[i] << ", not " << expected[i];
    ++shown;
  }
}

void expect_right(const LinearTrial& trial) {
  with_type(trial.element, [&]<class T>(T) { try_linear<T>(trial); });
}

void expect_right(const ConvolutionTrial& trial) {
  with_type(trial.element, [&]<class T>(T) { try_convolution<T>(trial); });
}

}  // namespace test
