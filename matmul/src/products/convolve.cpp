// A convolution, as a product whose rows are gathered windows.
#include "run.hpp"

namespace cube::products {
namespace detail {
namespace {

using Extents = std::vector<std::size_t>;

/// With fewer channels and filters in a group, tiles would be nearly all padding.
constexpr std::size_t least_for_tiles = 16;

Extents channels_last(const Dims& dims, const Convolution& convolution) {
  Extents all(dims.begin(), dims.end());
  if (convolution.channels_first) std::rotate(all.begin() + 1, all.begin() + 2, all.end());
  return all;
}

template <class T>
Tensor<T> channels_last(const Tensor<T>& tensor, const Convolution& convolution) {
  return {tensor, channels_last(tensor.shape(), convolution),
          channels_last(tensor.strides(), convolution)};
}

struct Axis {
  std::uint32_t extent, step, padding, dilation;
  Divisor results, taps;
  /// Of the images, in whatever a `Spot` counts.
  std::size_t stride = 0;
};

/// Which pixel each pair of a result and a tap stands for.
struct Windows {
  Windows(const Dims& images, const Dims& filters, const Convolution& convolution) {
    const auto need = [&](bool holds, std::string_view what) {
      require(holds, "convolve cannot take images of {} and filters of {}: {}", images, filters,
              what);
    };
    need(images.size() >= 3 && images.size() <= 2 + max_axes && filters.size() == images.size(),
         "both must have a batch or a filter, 1 to 3 axes, and channels");
    const Extents image = channels_last(images, convolution),
                  filter = channels_last(filters, convolution);
    const std::size_t groups = convolution.groups, count = image.size() - 2;
    need(groups != 0 && filter[0] % groups == 0, "the groups must divide the filters");
    need(image.back() == filter.back() * groups,
         convolution.channels_first ? "each filter must have one group's channels, as axis 1"
                                    : "each filter must have one group's channels, as the last "
                                      "axis unless channels_first is set");
    for (std::size_t i = 0; i < count; ++i) {
      const auto own = [&](const Dims& given, std::size_t usual) {
        need(given.size() <= 1 || given.size() == count,
             "a stride, padding or dilation has one number, or one for each axis");
        const std::size_t number = given.size() == 0 ? usual : given[given.size() == 1 ? 0 : i];
        need(number >= usual && number <= max_extent,
             "a stride or dilation must be from 1 on, and each number under 2^31 - 2^16");
        return static_cast<std::uint32_t>(number);
      };
      const std::uint32_t step = own(convolution.stride, 1),
                          dilation = own(convolution.dilation, 1);
      const std::uint32_t before = own(convolution.padding, 0);
      const std::size_t padded =
          image[1 + i] + before + own(convolution.padding_after.value_or(convolution.padding), 0);
      const std::size_t taps = filter[1 + i];
      need(padded <= max_extent && taps != 0 && taps <= padded && (taps - 1) * dilation < padded,
           "a dilated filter must lie within a padded image");
      axes.push({static_cast<std::uint32_t>(image[1 + i]), step, before, dilation,
                 Divisor((padded - (taps - 1) * dilation - 1) / step + 1), Divisor(taps)});
    }
  }

  /// Calls `visit(axis, coordinate)` for the corner of a window, and gives its image.
  template <class Visit>
  std::uint32_t corner_of(std::uint32_t pixel, const Visit& visit) const {
    for (const std::uint32_t i : unroll(axes.len())) {
      const std::uint32_t axis = axes.len() - 1 - i;
      const auto [rest, own] = axes[axis].results.split(pixel);
      visit(axis, own * axes[axis].step - axes[axis].padding);
      pixel = rest;
    }
    return pixel;
  }

  /// The same for how far a tap lies from the corner.
  template <class Visit>
  void reach_of(std::uint32_t tap, const Visit& visit) const {
    for (const std::uint32_t i : unroll(axes.len())) {
      const std::uint32_t axis = axes.len() - 1 - i;
      const auto [rest, own] = axes[axis].taps.split(tap);
      visit(axis, own * axes[axis].dilation);
      tap = rest;
    }
  }

  Sequence<Axis> axes;
};

/// `images` is [batch, axes..., groups, channels], in lines.
template <class T>
Gather gather_of(Windows windows, const Tensor<T>& images) {
  constexpr std::uint32_t width = tiles::Source<T>::line_width;
  const std::size_t rank = images.rank();
  std::array<std::uint32_t, max_axes> extents{};
  for (std::size_t i = 0; i < windows.axes.len(); ++i) {
    windows.axes[i].stride = images.stride(1 + i) / width;
    extents[i] = windows.axes[i].extent;
  }
  const auto moving = [](const Windows& all, Spot& spot) {
    return [&](std::uint32_t axis, std::uint32_t distance) {
      spot.at[axis] = distance;
      spot.line += distance * static_cast<std::uint32_t>(all.axes[axis].stride);
    };
  };
  const auto row = [=, pitch = std::uint32_t(images.stride(0) / width)](std::uint32_t pixel) {
    Spot spot;
    const std::uint32_t image = windows.corner_of(pixel, moving(windows, spot));
    spot.line += image * pitch;
    return spot;
  };
  const auto column = [=, lines = Divisor(images.shape(rank - 1) / width),
                       pitch = std::uint32_t(images.stride(rank - 2) / width)](
                          std::uint32_t k, std::uint32_t group) {
    const auto [tap, line] = lines.split(k / width);
    Spot spot{group * pitch + line};
    windows.reach_of(tap, moving(windows, spot));
    return spot;
  };
  return {row, column, extents, static_cast<std::uint32_t>(windows.axes.len())};
}

/// One unit adds up a result. `filters` is [filters, taps, channels], with no gaps.
template <class T, bool IsExact>
SumAt direct_sums(const Windows& windows, const Tensor<T>& images, const Tensor<T>& filters,
                  const Divisor& features) {
  return [=](std::uint32_t /*input*/, std::uint32_t pixel, std::uint32_t filter) {
    library::drop_checks();
    const std::size_t rank = images.rank();
    const auto taps = static_cast<std::uint32_t>(filters.shape(1)),
               channels = static_cast<std::uint32_t>(filters.shape(2));
    Spot corner;
    const std::size_t first = windows.corner_of(pixel, [&](std::uint32_t axis, std::uint32_t at) {
      corner.at[axis] = at;
    }) * images.stride(0) + features.divide(filter) * channels * images.stride(rank - 1);
    using Sum = std::conditional_t<std::is_integral_v<T>, std::uint32_t, float>;
    Sum sum = 0;
    for (std::uint32_t tap = 0; tap < taps; ++tap) {
      std::size_t offset = first;
      bool exists = true;
      windows.reach_of(tap, [&](std::uint32_t axis, std::uint32_t distance) {
        const std::uint32_t at = corner.at[axis] + distance;
        exists &= at < windows.axes[axis].extent;
        offset += at * images.stride(1 + axis);
      });
      for (std::uint32_t channel = 0; channel < channels; ++channel) {
        const T number = exists ? images[offset + channel * images.stride(rank - 1)] : T{};
        sum += number * filters[filter * filters.stride(0) + tap * channels + channel];
      }
    }
    if constexpr (IsExact) return std::bit_cast<float>(sum);
    return static_cast<float>(static_cast<tiles::SumOf<T>>(sum));
  };
}

/// The same numbers as [rows, columns], if all axes but the last can be counted as one.
template <class T>
std::optional<Tensor<T>> as_matrix(const Tensor<T>& tensor) {
  const std::size_t last = tensor.rank() - 1;
  std::size_t rows = 1, pitch = tensor.shape(last);
  for (std::size_t axis = last; axis-- > 0;) {
    if (tensor.shape(axis) == 1) continue;
    if (rows == 1) pitch = tensor.stride(axis);
    if (tensor.stride(axis) != rows * pitch) return {};
    rows *= tensor.shape(axis);
  }
  return Tensor<T>(tensor, {rows, tensor.shape(last)}, {pitch, tensor.stride(last)});
}

template <class T>
Tensor<T> by_groups(const Tensor<T>& images, std::size_t groups) {
  Extents shape(images.shape().begin(), images.shape().end());
  Extents strides(images.strides().begin(), images.strides().end());
  shape.back() /= groups;
  strides.insert(strides.end() - 1, shape.back() * strides.back());
  shape.insert(shape.end() - 1, groups);
  return {images, shape, strides};
}

/// Everything has its channels last, and the results are matrices.
template <class T>
void convolve_matrices(const Client& client, const Tensor<T>& images, const Tensor<T>& filters,
                       const Windows& windows, Problem problem, const Request& request,
                       bool is_exact) {
  const std::size_t channels = filters.shape(filters.rank() - 1);
  const std::size_t taps =
      library::element_count(std::span(filters.shape().begin() + 1, windows.axes.len()));
  require(library::element_count({taps, round_up(channels, library::line_bytes)}) <= max_extent,
          "a filter may have up to {} numbers", max_extent);
  if (channels * problem.features < least_for_tiles || images.element_count() == 0) {
    const Tensor<T> compact(into_contiguous(client, filters), {filters.shape(0), taps, channels});
    const Divisor features(problem.features);
    const SumAt sums =
        is_exact ? direct_sums<T, std::is_integral_v<T>>(windows, images, compact, features)
                 : direct_sums<T, false>(windows, images, compact, features);
    return finish_each(client, {request.results, request.epilogue, problem, nullptr, is_exact},
                       sums, request.options.checked);
  }
  const Tensor<T> padded = into_contiguous(client, in_lines(client, filters));
  problem.depth = padded.element_count() / filters.shape(0);
  const Tensor<T> lines = in_lines(client, by_groups(images, problem.matrices));
  const Tensor<T> weights(padded, {problem.matrices, problem.features, problem.depth});
  const Operands<T> operands{lines, gather_of(windows, lines), {}, {weights}};
  // A block's rows come in finer sizes than its features, which may suit the filters better.
  const Problem exchanged{.rows = problem.features,
                          .features = problem.rows,
                          .depth = problem.depth,
                          .is_exchanged = true};
  const Options& options = request.options;
  if (problem.matrices == 1 && options.plan == Plan() && !options.batch_invariant &&
      !options.few_kernels &&
      cycles_of(client, exchanged, operands, request) <
          cycles_of(client, problem, operands, request)) {
    return run<T>(client, exchanged, {weights, operands.gather, {}, {lines}},
                  {turned(request.results), request.epilogue, options}, is_exact);
  }
  run<T>(client, problem, operands, request, is_exact);
}

}  // namespace

template <class T>
void convolve(const Client& client, const Tensor<T>& images, const Tensor<T>& filters,
              const Convolution& convolution, const Request& request) {
  const Dims shape = convolution.result_shape(images.shape(), filters.shape());
  const bool is_exact = check_results(request, shape, 1, std::is_integral_v<T>,
                                      {images.device_address(), filters.device_address()});
  require(!request.options.offsets && !request.options.gather,
          "a convolution takes no offsets, and gathers no rows");
  if (library::element_count(shape) == 0) return;
  const std::size_t pixels = library::element_count(shape) / filters.shape(0);
  require(std::max(pixels, filters.shape(0)) <= max_extent,
          "a convolution has up to {} pixels and filters", max_extent);

  const Temporaries temporaries(client);
  std::vector<Results::One> matrices;
  for (const Results::One& result : request.results.all()) {
    std::visit(
        [&]<class Out>(const Tensor<Out>& given) {
          const auto matrix = as_matrix(channels_last(given, convolution));
          matrices.emplace_back(matrix ? *matrix
                                       : client.empty_tensor<Out>({pixels, filters.shape(0)}));
        },
        result);
  }
  convolve_matrices(client, channels_last(images, convolution), channels_last(filters, convolution),
                    Windows(images.shape(), filters.shape(), convolution),
                    {pixels, filters.shape(0) / convolution.groups, 0, convolution.groups},
                    {Results(matrices), request.epilogue, request.options}, is_exact);
  for (std::size_t i = 0; i < matrices.size(); ++i) {
    std::visit(
        [&]<class Out>(const Tensor<Out>& matrix) {
          const auto given =
              channels_last(std::get<Tensor<Out>>(request.results.all()[i]), convolution);
          if (given.device_address() != matrix.device_address())
            copy_into(client, given, Tensor<Out>(matrix, given.shape()));
        },
        matrices[i]);
  }
}

#define CUBE_INSTANTIATE(T)                                                                        \
  template void convolve<T>(const Client&, const Tensor<T>&, const Tensor<T>&, const Convolution&, \
                            const Request&);
CUBE_PRODUCTS_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace detail

Dims Convolution::result_shape(const Dims& images, const Dims& filters) const {
  const detail::Windows windows(images, filters, *this);
  detail::Extents shape{images[0]};
  for (const detail::Axis& axis : windows.axes) shape.push_back(axis.results.value());
  shape.insert(channels_first ? shape.begin() + 1 : shape.end(), filters[0]);
  return shape;
}

}  // namespace cube::products
