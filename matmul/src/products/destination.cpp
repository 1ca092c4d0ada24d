#include "destination.hpp"

#include "cube/kernel/fast.hpp"

namespace cube::products {
namespace detail {
namespace {

template <class T>
T converted(float number) {
  if constexpr (std::is_same_v<T, int>) {
    return std::bit_cast<int>(number);
  } else {
    return static_cast<T>(number);
  }
}

template <class T>
class TensorSink final : public Sink {
 public:
  TensorSink(const Tensor<T>& tensor, const Problem& problem, const Blueprint* blueprint)
      : numbers_(tensor.as_slice_mut_unsafe()),
        strides_{tensor.stride(0), tensor.stride(1), tensor.stride(2)},
        ends_early_(problem.has_offsets) {
    const bool has_clean_edges =
        tensor.shape(2) == problem.features || problem.features % tiles::group_rows == 0;
    if (blueprint == nullptr || blueprint->outboxes == 0 || !has_clean_edges) return;
    is_turned_ = problem.is_exchanged && !tiles::Matrices<T>::suits(tensor);
    const Tensor<T> stored = is_turned_ ? turned(tensor) : tensor;
    if (!tiles::Matrices<T>::suits(stored) || (is_turned_ && blueprint->slab * sizeof(T) < 32))
      return;
    groups_ = blueprint->crew.groups;
    buffers_ = blueprint->outboxes;
    layout_ = is_turned_
                  ? tiles::TileLayout::of<T>(Engine::Wgmma, tiles::group_rows, blueprint->slab)
                  : tiles::TileLayout::of<T>(Engine::Wgmma, blueprint->slab, tiles::group_rows);
    map_ = {stored,
            {1, layout_.rows, layout_.box_columns},
            tiles::TileLayout::mode_for(layout_.box_columns * sizeof(T))};
  }

  [[nodiscard]] Box<Outlet> open() const override { return Opened(*this); }

  void set(std::uint32_t row, std::uint32_t column, float number) const override {
    write(0, row, column, number);
  }

 private:
  class Opened final : public Outlet {
   public:
    explicit Opened(const TensorSink& sink) : sink_(sink) {
      if (sink.buffers_ != 0) outbox_.push({sink.groups_, sink.layout_, sink.buffers_});
    }

    void store(const tiles::Group& group, const Floats& numbers, const Slab& slab,
               std::uint32_t turn) const override {
      if (outbox_.len() != 0 && (!sink_.ends_early_ || slab.rows >= numbers.columns()))
        return send(group, numbers, slab, turn);
      numbers.for_each([&](float number, tiles::Position at) {
        if (at.column < slab.rows && at.row < slab.columns)
          sink_.write(slab.layer, slab.first_row + at.column, slab.first_column + at.row, number);
      });
    }

    void finish(const tiles::Group& group) const override {
      if (outbox_.len() != 0) tiles::Outbox<T>::finish(group);
    }

   private:
    void send(const tiles::Group& group, const Floats& numbers, const Slab& slab,
              std::uint32_t turn) const {
      const bool is_turned = sink_.is_turned_;
      const auto lay_out = [&](std::uint32_t /*i*/, const tiles::SharedTile<T>& tile) {
        const tiles::SharedTile<T> target = is_turned ? tile : tile.transposed();
        if constexpr (std::is_same_v<T, int>) {
          tiles::store(tiles::map([](float x) { return converted<T>(x); }, numbers), target);
        } else {
          tiles::store(tiles::RegisterTile<T>(numbers), target);
        }
      };
      const auto start = [&](std::uint32_t /*i*/, const tiles::SharedTile<T>& tile) {
        const std::uint32_t down = is_turned ? slab.first_column : slab.first_row;
        const std::uint32_t across = is_turned ? slab.first_row : slab.first_column;
        for (const std::uint32_t box : unroll(tile.layout().boxes()))
          sink_.map_.store(tile.box(box),
                           {slab.layer, down, across + box * tile.layout().box_columns});
      };
      outbox_[0].send_part(group, turn, 1, lay_out, start);
    }

    const TensorSink& sink_;
    Sequence<tiles::Outbox<T>> outbox_;
  };

  void write(std::uint32_t layer, std::uint32_t row, std::uint32_t column, float number) const {
    library::drop_checks();
    numbers_[layer * strides_[0] + row * strides_[1] + column * strides_[2]] = converted<T>(number);
  }

  SliceMut<T> numbers_;
  std::array<std::size_t, 3> strides_;
  TensorMap<T> map_;
  [[cube::comptime]] tiles::TileLayout layout_{};
  [[cube::comptime]] std::uint32_t groups_ = 0, buffers_ = 0;
  /// Whether a block may end before the tensor does, where a tensor map would go on.
  [[cube::comptime]] bool ends_early_;
  /// Whether the map is of the transpose.
  [[cube::comptime]] bool is_turned_ = false;
};

constexpr std::uint32_t finishing_units = 256;

[[cube::kernel]] void finish_elements(const Destination& destination, const SumAt& sum_at,
                                      const Divisor& columns, const Divisor& features,
                                      std::uint32_t first_row, std::uint32_t len) {
  overlap_launches();
  const std::uint32_t index = cube_pos_x() * finishing_units + unit_pos();
  if (index >= len) return;
  const auto [down, column] = columns.split(index);
  const std::uint32_t row = first_row + down;
  const float first = sum_at(0, row, column);
  const float second = destination.epilogue.inputs() == 2 ? sum_at(1, row, column) : 0;
  destination.finish(features.divide(column), row, column, first, second);
}

}  // namespace

Destination::Destination(const Results& results, const Epilogue& function, const Problem& problem,
                         const Blueprint* blueprint, bool exact)
    : epilogue(function),
      rows(problem.rows),
      features(problem.features),
      columns(problem.features * (problem.has_offsets ? 1 : problem.matrices)),
      are_side_by_side(columns != features),
      has_whole_tiles(!problem.is_exchanged && features % tiles::group_rows == 0),
      is_exchanged(problem.is_exchanged),
      is_exact(exact) {
  for (const Results::One& result : results.all()) {
    std::visit(
        [&](const auto& tensor) { sinks.push(TensorSink(stacked(tensor), problem, blueprint)); },
        result);
  }
}

void finish_each(const Client& client, const Destination& destination, const SumAt& sum_at,
                 bool checked) {
  const std::size_t most = max_extent / destination.columns;
  for (std::size_t row = 0; row < destination.rows; row += most) {
    const std::uint32_t len = std::min(most, destination.rows - row) * destination.columns;
    library::launch_checked_if<finish_elements>(
        checked, client, CubeCount{divide_up(len, finishing_units)}, CubeDim{finishing_units},
        destination, sum_at, Divisor(destination.columns), Divisor(destination.features),
        static_cast<std::uint32_t>(row), len);
  }
}

}  // namespace detail

Epilogue Epilogue::none() {
  Epilogue same = [](float sum) { return sum; };
  same.is_none_ = true;
  return same;
}

Epilogue swiglu() {
  return [](float gate, float up) { return fast::divide(gate * up, 1 + fast::exp(-gate)); };
}

Epilogue geglu() {
  return [](float gate, float up) {
    const float twice_inner = gate * (1.5957691F + 0.07135482F * gate * gate);
    return fast::divide(gate * up, 1 + fast::exp(-twice_inner));
  };
}

}  // namespace cube::products
