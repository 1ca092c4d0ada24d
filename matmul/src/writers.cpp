// How sums reach a result of each type.
#include <numeric>

#include "cube/std/tiles/writer.hpp"
#include "kernels.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

class LineWriter final : public Writer {
 public:
  LineWriter(Output::Sink sink, bool transposes)
      : sink_(std::move(sink)), transposes_(transposes) {}

  void write(const Sequence<Run>& runs, std::uint32_t slot) const override {
    const std::uint32_t width = sink_.vector_size();
    for (const Run& run : runs) {
      for (const std::uint32_t part : unroll(run.sums.width() / width)) {
        const std::uint32_t column = run.column + part * width;
        const Coords3d pos =
            transposes_ ? Coords3d{slot, column, run.row} : Coords3d{slot, run.row, column};
        sink_.write_checked(pos, mma::part(run.sums, part * width, width));
      }
    }
  }

 private:
  Output::Sink sink_;
  [[cube::comptime]] bool transposes_;
};

/// Each team cuts its sums into slabs. It lays one out in shared memory
/// while a tensor map stores the one before.
template <class T>
class BoxWriter final : public Writer {
 public:
  BoxWriter(const Array<T>& items, const Geometry& geometry, const Plan& plan)
      : teams_(plan.blueprint.teams()),
        transposes_(plan.transposes),
        slab_rows_(transposes_ ? transposed_box_rows(plan.blueprint) : wgmma::rows),
        slab_columns_(transposes_ ? wgmma::rows
                                  : std::gcd(plan.blueprint.tile.n, MatrixMap<T>::box_columns)),
        matrices_(items, geometry, geometry.batch_shape(), slab_rows_, slab_columns_) {}

  void write(const Sequence<Run>& runs, std::uint32_t slot) const override {
    const tiles::Outbox<T> outbox(teams_,
                                  tiles::TileLayout::of<T>(engine, slab_rows_, slab_columns_));
    const std::uint32_t columns = transposes_ ? slab_rows_ : slab_columns_;
    const tiles::Spread spread{engine, tiles::group_rows, columns};
    const std::uint32_t slab_runs = spread.width() / 2;
    const auto lay_out = [&](std::uint32_t slab, const tiles::SharedTile<T>& box) {
      const auto sum = [&](std::uint32_t row, std::uint32_t column) {
        return runs[slab * slab_runs + spread.lane(row, column) / 2].sums[column % 2];
      };
      const tiles::RegisterTile<T> rounded(tiles::RegisterTile<float>::by_slots(spread, sum));
      tiles::store(rounded, transposes_ ? box.transposed() : box);
    };
    const auto start = [&](std::uint32_t slab, const tiles::SharedTile<T>& box) {
      const Run& corner = runs[slab * slab_runs];
      matrices_.map().store(box.box(0), transposes_
                                            ? matrices_.at(slot, corner.column, corner.row)
                                            : matrices_.at(slot, corner.row, corner.column));
    };
    for (const std::size_t slab : unroll(runs.len() / slab_runs))
      outbox.send_part(team(), slab, 1, lay_out, start);
  }

  void finish() const override { tiles::Outbox<T>::finish(team()); }

 private:
  static constexpr tiles::Engine engine = tiles::Engine::Wgmma;

  static tiles::Group team() { return {engine, unit_pos() / wgmma::group_units}; }

  [[cube::comptime]] std::uint32_t teams_;
  [[cube::comptime]] bool transposes_;
  [[cube::comptime]] std::uint32_t slab_rows_, slab_columns_;
  MatrixMap<T> matrices_;
};

/// Adds `beta` times what the result held.
template <class T>
Epilogue adding_old(const Array<T>& items, const Geometry& geometry, float beta) {
  const auto old = matrix_view(items, geometry, geometry.batch_shape(), 1);
  const auto add = [=](float sum, const Coords3d& stored) {
    return sum + beta * old.read(stored)[0];
  };
  if (geometry.is_row_major())
    return [=](float sum, Position at) { return add(sum, {at.batch, at.row, at.column}); };
  return [=](float sum, Position at) { return add(sum, {at.batch, at.column, at.row}); };
}

constexpr std::uint32_t adding_units = 128;

/// One unit for each line of the result. The order of the sum is fixed, and so then is the result.
[[cube::kernel]] void add_partials(const Tensor<Line<float>>& partials,
                                   const Destination& destination) {
  overlap_launches();
  const std::uint32_t width = partials.line_width();
  const std::uint32_t per_row = destination.columns / width;
  const std::size_t all_rows = absolute_pos() / per_row;
  if (all_rows >= partials.shape(1) * destination.rows) return;
  const auto line = static_cast<std::uint32_t>(absolute_pos() - all_rows * per_row);

  const std::size_t first = all_rows * (partials.stride(2) / width) + line;
  const auto splits = static_cast<std::uint32_t>(partials.shape(0));
  auto sums = Line<float>::filled(width, 0);
#pragma unroll 8
  for (std::uint32_t split = 0; split < splits; ++split) {
    sums += partials[first + split * (partials.stride(0) / width)];
  }
  const auto batch = static_cast<std::uint32_t>(all_rows / destination.rows);
  const auto row = static_cast<std::uint32_t>(all_rows % destination.rows);
  Sequence<Run> runs;
  runs.push({sums, row, line * width});
  destination.write(std::move(runs), batch);
}

}  // namespace

Box<Writer> line_writer(const Output& out, std::uint32_t run_width, bool transposes) {
  const Geometry& geometry = out.geometry();
  if (geometry.storage.is_view) return LineWriter(std::get<Output::Sink>(out.target()), transposes);
  const std::uint32_t width = transposes ? 1 : std::min(run_width, geometry.storage.line_width);
  return with_items(out, [&]<class T>(const Array<T>& items) -> Box<Writer> {
    const auto narrow = [](const Line<float>& sums) { return Line<T>(sums); };
    return LineWriter(matrix_view(items, geometry, geometry.batch_shape(), width)
                          .template map_writes<Line<float>>(narrow),
                      transposes);
  });
}

Box<Writer> box_writer(const Output& out, const Plan& plan) {
  return with_items(out, [&]<class T>(const Array<T>& items) -> Box<Writer> {
    return BoxWriter<T>(items, out.geometry(), plan);
  });
}

Sequence<Epilogue> epilogues_for(const Request& request) {
  const float alpha = request.options.alpha;
  const float beta = request.options.beta;
  Sequence<Epilogue> epilogues;
  if (alpha != 1) epilogues.push([alpha](float sum) { return alpha * sum; });
  if (beta != 0) {
    epilogues.push(with_items(request.out, [&](const auto& items) {
      return adding_old(items, request.out.geometry(), beta);
    }));
  }
  if (request.epilogue != nullptr) epilogues.push(*request.epilogue);
  return epilogues;
}

void add_splits(const Client& client, const Tensor<float>& partials, const Request& request,
                bool checked) {
  const Geometry& geometry = request.out.geometry();
  const Storage& storage = geometry.storage;
  const std::uint32_t width =
      storage.is_view ? storage.line_width : std::min(storage.line_width, 4U);
  const Destination destination{.epilogues = epilogues_for(request),
                                .writer = line_writer(request.out, width, false),
                                .rows = static_cast<std::uint32_t>(geometry.stored_rows()),
                                .columns = static_cast<std::uint32_t>(geometry.stored_columns()),
                                .is_transposed = !geometry.is_row_major(),
                                .is_ragged = false};
  const CubeCount count(divide_up(library::element_count(geometry.shape) / width, adding_units));
  launch_checked_if<add_partials>(checked, client, count, adding_units, partials.as_lines(width),
                                  destination);
}

}  // namespace cube::matmul::detail
