// A kernel of the backward pass: a cube keeps a block of keys and values while queries and their
// results' gradients stream past, or the reverse.
//
// Either way each side has two tensors. The product of the first two gives the scores, and that of
// the second two the gradient of their weights.
#pragma once

#include <numbers>
#include <optional>

#include "blocks.hpp"
#include "scoring.hpp"

namespace cube::attention::detail {

template <class T>
struct Side {
  /// The queries and the result's gradient, or the keys and the values.
  tiles::Source<T> first, second;
  Sequences sequences;
  [[cube::comptime]] bool may_overrun;
};

template <class T>
struct BackwardJob {
  Side<T> own, other;
  /// The gradients of the own side's tensors.
  tiles::Target<T> first, second;
  /// Where blocks of keys add up the gradient of the queries, without the scale.
  tiles::Target<float> query_sums;
  /// `overlaps` has the dot product of each result with its gradient.
  Statistics log_sum_exp, overlaps;
  Scoring scoring;
  library::Divisor heads_per_key;
};

template <class T>
class Backward {
  using Tile = tiles::SharedTile<T>;
  using Numbers = tiles::RegisterTile<T>;

 public:
  Backward(const BackwardJob<T>& job, [[cube::comptime]] const Pass& pass)
      : job_(job),
        pass_(pass),
        own_first_(pass.crew, job.own.first, 1),
        own_second_(pass.crew, job.own.second, 1),
        other_first_(pass.crew, job.other.first, pass.stages),
        other_second_(pass.crew, job.other.second, pass.stages),
        work_(1),
        steps_(pass.stages),
        statistics_(pass.keeps_keys ? 2 * pass.stages * pass.step : 1, AlignedTo{16}) {
    if (!adds_queries()) return;
    const std::uint32_t planes = pass.crew.group_planes();
    exchange_.emplace(Tile(tiles::TileLayout::of<T>(pass.crew.engine, pass.block(), pass.step), 2),
                      tiles::Ring(2, planes, planes));
  }

  void load(const Blocks& blocks) {
    blocks.for_each(pass_.crew, [&](const Work& work) { load(work); });
    steps_.write(pass_.crew, other_first_, {.starts_block = true, .is_end = true});
    other_first_.skip();
  }

  void compute(const tiles::Group& group) {
    const tiles::Writer<T> first(pass_.crew, job_.first, pass_.keeps_keys ? 1 : 2),
        second(pass_.crew, job_.second, 1);
    const tiles::Writer<float> query_sums(pass_.crew, job_.query_sums);
    for (Step step = next_step(); !step.is_end;) {
      const Tile own_first = own_first_.take();
      const Work work = work_.read(0);
      Visit visit{group,
                  work,
                  job_.own.sequences.of(work.batch),
                  job_.other.sequences.of(work.batch),
                  own_first,
                  own_second_.take(),
                  {group, pass_.key_columns},
                  {group, pass_.value_columns}};
      const RowStatistics of_rows = statistics_of_rows(visit);
      do {
        take_step(visit, step, of_rows, query_sums);
        step = next_step();
      } while (!step.starts_block);
      own_first_.release();
      own_second_.release();

      const RowPlaces places{visit.own.matrix, work.head, visit.own.first,
                             work.first_row + group.first_row()};
      const std::uint32_t count =
          rows_to_move(job_.own.sequences, visit.own.room, places.first_row);
      if (pass_.for_values) second.store(group, Numbers(visit.second_sums.read()), count, places);
      if (!needs_slopes()) continue;
      const auto scaled = [&](float sum) { return sum * job_.scoring.scale; };
      first.store(group, Numbers(tiles::map(scaled, visit.first_sums.read())), count, places);
    }
    first.finish(group);
    second.finish(group);
    query_sums.finish(group);
  }

 private:
  /// A group's work on one block.
  struct Visit {
    tiles::Group group;
    Work work;
    Span own, other;
    Tile first, second;
    tiles::Accumulator first_sums, second_sums;
  };

  struct RowStatistics {
    Floats bases, overlaps;
  };

  /// Through these the groups share the gradient of the scores.
  struct Exchange {
    Exchange(const Tile& buffers, const tiles::Ring& barriers) : tiles(buffers), ring(barriers) {}

    Tile tiles;
    tiles::Ring ring;
  };

  [[nodiscard]] bool adds_queries() const { return pass_.keeps_keys && pass_.for_queries; }
  /// Whether the gradient of the scores is needed.
  [[nodiscard]] bool needs_slopes() const { return pass_.for_queries || pass_.for_keys; }

  /// What a query's scores are measured from. With infinity, none has any weight.
  [[nodiscard]] float base_of(const Span& span, std::uint32_t head, std::uint32_t query) const {
    if (query >= span.len) return infinity;
    const float sum = job_.log_sum_exp.read(span.matrix, head, span.first + query);
    if (sum == -infinity) return infinity;
    return job_.scoring.is_scaled_first ? sum : sum * std::numbers::log2e_v<float>;
  }
  [[nodiscard]] float overlap_of(const Span& span, std::uint32_t head, std::uint32_t query) const {
    return query < span.len ? job_.overlaps.read(span.matrix, head, span.first + query) : 0;
  }

  [[nodiscard]] RowStatistics statistics_of_rows(const Visit& visit) const {
    const Ints rows =
        tiles::row_numbers(visit.group, visit.work.first_row + visit.group.first_row());
    const auto base = [&](int row) {
      return pass_.keeps_keys || visit.work.is_empty ? infinity
                                                     : base_of(visit.own, visit.work.head, row);
    };
    const auto overlap = [&](int row) {
      return pass_.keeps_keys ? 0 : overlap_of(visit.own, visit.work.head, row);
    };
    return {tiles::map(base, rows), tiles::map(overlap, rows)};
  }

  /// A stage has the bases of its queries, and then their overlaps.
  float& statistic(std::uint32_t stage, std::uint32_t kind, std::uint32_t column) {
    library::drop_checks();
    return statistics_[(2 * stage + kind) * pass_.step + column];
  }
  Floats statistics_of_columns(std::uint32_t kind) {
    const tiles::Spread spread{pass_.crew.engine, 1, pass_.step};
    library::drop_checks();
    const std::uint32_t own = spread.column(0);
    const std::uint32_t width = spread.is_plain() ? 1 : 2;
    const std::size_t first =
        library::opaque((2 * other_first_.taken() * pass_.step + own) / width);
    return Floats::by_slots(spread, [&](std::uint32_t /*row*/, std::uint32_t slot) {
      const std::uint32_t passed = (kind * pass_.step + spread.column_step(slot)) / width;
      return statistics_.as_lines(width)[first + passed][width == 1 ? 0 : slot % width];
    });
  }

  Step next_step() {
    other_first_.take();
    return steps_.read(other_first_.taken());
  }

  static void load_rows(tiles::Pipeline<T>& pipeline, const Side<T>& side, const Span& span,
                        std::uint32_t head, std::uint32_t first_row) {
    pipeline.load(rows_to_move(side.sequences, span.len, first_row),
                  RowPlaces{span.matrix, head, span.first, first_row});
  }

  /// A block of keys meets the queries of each head that shares it.
  void load(Work work) {
    const Span own = job_.own.sequences.of(work.batch), other = job_.other.sequences.of(work.batch);
    if (work.first_row >= own.room) return;
    const auto heads =
        static_cast<std::uint32_t>(pass_.keeps_keys ? job_.heads_per_key.value() : 1);
    const auto step_of = [&](std::uint32_t i) {
      if (!pass_.keeps_keys) return Step{i * pass_.step, work.head};
      const auto [index, head] = job_.heads_per_key.split(i);
      return Step{index * pass_.step, work.head * heads + head};
    };
    const auto position = [&](const Step& step, std::uint32_t own_row, std::uint32_t other_row) {
      const int kept = int(std::min(work.first_row + own_row, own.len - 1));
      const int met = int(std::min(step.first_row + other_row, other.len - 1));
      const int more = int(own.len - other.len);
      return pass_.keeps_keys ? Position{int(work.batch), int(step.head), met, kept, more}
                              : Position{int(work.batch), int(step.head), kept, met, -more};
    };
    const auto coverage_of = [&](std::uint32_t i) {
      const Step step = step_of(i);
      return job_.scoring.coverage(
          {position(step, 0, 0), position(step, pass_.block() - 1, pass_.step - 1)},
          work.first_row + pass_.block() > own.len || step.first_row + pass_.step > other.len);
    };
    const std::uint32_t steps =
        work.first_row < own.len ? divide_up(other.len, pass_.step) * heads : 0;
    sweep(steps, coverage_of, [&](std::uint32_t i, Coverage coverage, bool is_first) {
      Step step = step_of(coverage == Coverage::None ? 0 : i);
      // Past the end, there are zeros.
      if (coverage == Coverage::None) step.first_row = other.len;
      step.coverage = coverage;
      step.starts_block = is_first;
      load_step(step, other, pass_.keeps_keys ? step.head : job_.heads_per_key.divide(work.head));
      if (!is_first) return;
      work.is_empty = coverage == Coverage::None;
      work_.write(pass_.crew, own_first_, work);
      load_rows(own_first_, job_.own, own, work.head, work.first_row);
      load_rows(own_second_, job_.own, own, work.head, work.first_row);
    });
  }

  void load_step(const Step& step, const Span& span, std::uint32_t head) {
    library::drop_checks();
    // These are on their way while the stage is still in use.
    Sequence<std::pair<float, float>> statistics;
    const std::uint32_t loaders = pass_.crew.loaders;
    for (const std::uint32_t turn : unroll(pass_.keeps_keys ? divide_up(pass_.step, loaders) : 0)) {
      const std::uint32_t query = step.first_row + turn * loaders + pass_.crew.loader();
      statistics.push({base_of(span, head, query), overlap_of(span, head, query)});
    }
    const std::uint32_t stage = other_first_.reserve();
    steps_.write(pass_.crew, other_first_, step);
    for (const std::uint32_t turn : unroll(statistics.len())) {
      const std::uint32_t column = turn * loaders + pass_.crew.loader();
      if (column >= pass_.step) continue;
      statistic(stage, 0, column) = statistics[turn].first;
      statistic(stage, 1, column) = statistics[turn].second;
    }
    load_rows(other_first_, job_.other, span, head, step.first_row);
    load_rows(other_second_, job_.other, span, head, step.first_row);
  }

  [[nodiscard]] Positions positions_of(const Visit& visit, const Step& step) const {
    const tiles::Group& group = visit.group;
    const Indices own{tiles::row_numbers(group, visit.work.first_row + group.first_row()),
                      int(visit.own.len), job_.own.may_overrun};
    const Indices other{tiles::column_numbers(group, pass_.step, step.first_row),
                        int(visit.other.len), job_.other.may_overrun};
    return {int(visit.work.batch), Ints::filled({group.engine, 1, 1}, int(step.head)),
            pass_.keeps_keys ? other : own, pass_.keeps_keys ? own : other};
  }

  [[nodiscard]] Floats weights_of(const Floats& scores, const Floats& bases) const {
    const float factor = job_.scoring.remaining_scale() * std::numbers::log2e_v<float>;
    const auto weight = [&](float x, float base) {
      return fast::exp2(job_.scoring.is_scaled_first ? (x - base) * factor
                                                     : std::fma(x, factor, -base));
    };
    return tiles::map(weight, scores, bases);
  }

  void take_step(Visit& visit, const Step& step, const RowStatistics& of_rows,
                 const tiles::Writer<float>& query_sums) {
    const tiles::Group& group = visit.group;
    const auto start_product = [&](tiles::Accumulator& product, const Tile& own, const Tile& other,
                                   std::uint32_t depth) {
      product.assign(own.rows(group).columns(0, depth), other.columns(0, depth).transposed());
    };
    const Tile first = other_first_.last(), second = other_second_.take();
    // Shared memory answers slowly once the products are reading it.
    const Floats bases = pass_.keeps_keys ? statistics_of_columns(0) : of_rows.bases;
    tiles::Accumulator products(group, pass_.step), weight_gradients(group, pass_.step);
    pass_.crew.in_turn(group, [&] {
      start_product(products, visit.first, first, pass_.key_depth);
      if (needs_slopes()) start_product(weight_gradients, visit.second, second, pass_.value_depth);
    });

    group.wait(needs_slopes() ? 1 : 0);
    const Positions positions = positions_of(visit, step);
    const Floats raw = products.read();
    const Floats weights = weights_of(job_.scoring.scores(raw, positions, step.coverage), bases);
    const Numbers rounded(weights);
    Numbers slopes = rounded;
    if (needs_slopes()) {
      const Floats sloped = job_.scoring.sloped(weights, raw, positions, step.coverage);
      const Floats overlaps = pass_.keeps_keys ? statistics_of_columns(1) : of_rows.overlaps;
      group.wait();
      slopes = Numbers(sloped * (weight_gradients.read() - overlaps));
    }
    if (exchange_) share(*exchange_, group, slopes);

    tiles::Accumulator of_queries(group, tiles::group_rows);
    pass_.crew.in_turn(group, [&] {
      if (pass_.for_values) visit.second_sums.add(rounded, second);
      if (exchange_) start_queries(*exchange_, visit, of_queries);
      if (needs_slopes()) visit.first_sums.add(slopes, first);
    });
    // The queries' sums leave while the last product runs.
    group.wait(exchange_ ? 1 : 0);
    other_second_.release();
    if (exchange_) {
      exchange_->ring.release(exchange_->ring.taken());
      const tiles::Position corner = corner_of(group);
      const RowPlaces places{visit.other.matrix, step.head, visit.other.first,
                             step.first_row + corner.row};
      query_sums.add(group, of_queries.read(),
                     rows_to_move(job_.other.sequences, visit.other.len, places.first_row), places,
                     corner.column);
      group.wait();
    }
    other_first_.release();
  }

  /// Of the 64 by 64 that the group takes of a step's gradient of the queries.
  [[nodiscard]] tiles::Position corner_of(const tiles::Group& group) const {
    return pass_.step == tiles::group_rows ? tiles::Position{0, group.first_row()}
                                           : tiles::Position{group.first_row(), 0};
  }

  static void share(Exchange& exchange, const tiles::Group& group, const Numbers& slopes) {
    library::drop_checks();
    tiles::store(slopes, exchange.tiles.buffer(exchange.ring.reserve()).rows(group));
    fence_async_shared();
    exchange.ring.publish();
  }

  void start_queries(Exchange& exchange, const Visit& visit, tiles::Accumulator& sums) const {
    library::drop_checks();
    const tiles::Position corner = corner_of(visit.group);
    const Tile slopes = exchange.tiles.buffer(exchange.ring.take()).transposed();
    sums.assign(slopes.rows(corner.row, tiles::group_rows),
                visit.first.columns(corner.column, tiles::group_rows));
  }

  const BackwardJob<T>& job_;
  [[cube::comptime]] Pass pass_;
  tiles::Pipeline<T> own_first_, own_second_, other_first_, other_second_;
  std::optional<Exchange> exchange_;
  Notes<Work> work_;
  Notes<Step> steps_;
  SharedMemory<float> statistics_;
};

template <class T>
[[cube::kernel]] void differentiate(const BackwardJob<T>& job, const Blocks& blocks,
                                    [[cube::comptime]] const Pass& pass) {
  overlap_launches();
  Backward<T> backward(job, pass);
  pass.crew.run([&] { backward.load(blocks); },
                [&](const tiles::Group& group) { backward.compute(group); });
}

}  // namespace cube::attention::detail
