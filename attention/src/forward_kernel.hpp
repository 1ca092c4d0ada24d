// The forward pass: a cube keeps a block of queries, while keys and values stream past.
#pragma once

#include "blocks.hpp"
#include "scoring.hpp"

namespace cube::attention::detail {

/// Where the keys of a sequence are, if they are in pages.
struct Pages {
  [[nodiscard]] BoxPosition place(std::uint32_t batch, std::uint32_t head, std::uint32_t key) const {
    const auto page = static_cast<std::uint32_t>(table[batch * strides[0] + key / size * strides[1]]);
    library::require_that(page < count, "the page table names page {}, and there are {}", page, count);
    return {page, head, key % size};
  }

  Slice<int> table;
  std::size_t strides[2]{};
  std::uint32_t count = 0;
  [[cube::comptime]] std::uint32_t size = 0;
};

template <class T>
struct ForwardJob {
  tiles::Source<T> q, k, v;
  tiles::Target<T> out;
  /// With splits, each has its own matrices here and in `log_sum_exp`, and `out` is not used.
  tiles::Target<float> parts;
  Statistics log_sum_exp;
  Sequences queries, keys;
  Pages pages;
  Scoring scoring;
  Slice<float> sinks;
  float value_scale;
  /// How many blocks' heads there are for each head of the keys.
  library::Divisor sharers;
  std::uint32_t splits, matrices;
  [[cube::comptime]] bool is_split, has_sinks, keys_may_overrun;
};

template <class T>
class Forward {
 public:
  Forward(const ForwardJob<T>& job, [[cube::comptime]] const ForwardBlueprint& blueprint)
      : job_(job),
        blueprint_(blueprint),
        queries_(blueprint.crew, job.q, 1),
        keys_(blueprint.crew, job.k, blueprint.stages),
        values_(blueprint.crew, job.v, blueprint.stages),
        work_(1),
        steps_(blueprint.stages) {}

  void load(const Blocks& blocks) {
    blocks.for_each(blueprint_.crew, [&](const Work& work) { load(work); });
    announce({.steps = Work::none_left});
    queries_.skip();
  }

  void compute(const tiles::Group& group) {
    const tiles::Writer<T> out(blueprint_.crew, job_.out);
    const tiles::Writer<float> parts(blueprint_.crew, job_.parts);
    while (true) {
      const auto queries = queries_.take().rows(group).columns(0, blueprint_.key_depth);
      const Work work = work_[0];
      if (work.steps == Work::none_left) break;
      const Span span = job_.queries.of(work.batch);
      tiles::OnlineSoftmax softmax(group, job_.scoring.remaining_scale(), job_.scoring.is_scaled_first);
      tiles::Accumulator sums(group, blueprint_.value_columns);
      if (work.steps == 0) {
        queries_.release();
      } else {
        accumulate(group, queries, work.steps, positions_of(group, work, span), softmax, sums);
      }

      const RowPlaces places = places_of(work, span, work.first_row + group.first_row(),
                                         work.split * job_.matrices);
      const Floats result = sums.read() * finish_rows(group, work, span, places, softmax);
      const std::uint32_t count = rows_of(span, places);
      if (job_.is_split) {
        parts.store(group, result, count, places);
      } else {
        out.store(group, tiles::RegisterTile<T>(result), count, places);
      }
    }
    out.finish(group);
    parts.finish(group);
  }

 private:
  [[nodiscard]] std::uint32_t packed() const { return blueprint_.packed_heads; }

  [[nodiscard]] RowPlaces places_of(const Work& work, const Span& span, std::uint32_t first_row,
                                    std::uint32_t matrices_before = 0) const {
    return {span.matrix + (job_.is_split ? matrices_before : 0), work.head * packed(), span.first, first_row, packed()};
  }
  [[nodiscard]] std::uint32_t rows_of(const Span& span, const RowPlaces& places) const {
    return rows_to_move(job_.queries, span.len * packed(), places.first_row);
  }

  void announce(const Work& work) {
    queries_.reserve();
    if (blueprint_.crew.loader() == 0) work_[0] = work;
  }

  /// Splits take the steps in turn, so each gets its share of whatever the mask keeps.
  void load(Work work) {
    const Span queries = job_.queries.of(work.batch), keys = job_.keys.of(work.batch);
    if (work.first_row >= queries.len * packed()) return;
    const std::uint32_t splits = job_.is_split ? job_.splits : 1;
    const std::uint32_t split = job_.is_split ? work.split : 0;
    const auto first_key = [&](std::uint32_t i) { return (i * splits + split) * blueprint_.step; };
    const auto position = [&](std::uint32_t head, std::uint32_t row, std::uint32_t key) {
      return Position{int(work.batch), int(work.head * packed() + head),
                      int(std::min(row / packed(), queries.len - 1)), int(std::min(key, keys.len - 1)),
                      int(keys.len - queries.len)};
    };
    const auto coverage = [&](std::uint32_t i) {
      const std::uint32_t end = first_key(i) + blueprint_.step;
      return job_.scoring.coverage({position(0, work.first_row, first_key(i)),
                                    position(packed() - 1, work.first_row + blueprint_.block() - 1, end - 1)},
                                   end > keys.len);
    };
    const Sweep sweep{(divide_up(keys.len, blueprint_.step) + splits - 1 - split) / splits, coverage};
    work.steps = sweep.count();

    const std::uint32_t head = job_.sharers.divide(work.head);
    const auto load_keys = [&](tiles::Pipeline<T>& pipeline, std::uint32_t first) {
      pipeline.load(rows_to_move(job_.keys, keys.len, first), [&](std::uint32_t row) {
        return job_.pages.size != 0 ? job_.pages.place(work.batch, head, first + row)
                                    : BoxPosition{keys.matrix, head, keys.first + first + row};
      });
    };
    // Tiles leave in the order in which they are needed: values a step after their keys.
    constexpr std::uint32_t none = ~0U;
    std::uint32_t previous = none;
    sweep.for_each([&](std::uint32_t i, bool is_whole) {
      const std::uint32_t stage = keys_.reserve();
      if (blueprint_.crew.loader() == 0) step_at(stage) = {first_key(i), 0, is_whole};
      load_keys(keys_, first_key(i));
      if (previous == none) {
        announce(work);
        const RowPlaces places = places_of(work, queries, work.first_row);
        queries_.load(rows_of(queries, places), places);
      } else {
        load_keys(values_, previous);
      }
      previous = first_key(i);
    });
    if (previous != none) return load_keys(values_, previous);
    announce(work);
    queries_.skip();
  }

  Step& step_at(std::uint32_t stage) {
    library::drop_checks();
    return steps_[stage];
  }

  /// A row past the last query repeats that one, and is not stored.
  [[nodiscard]] Positions positions_of(const tiles::Group& group, const Work& work, const Span& span) const {
    const Ints rows = tiles::row_numbers(group, int(work.first_row + group.first_row()));
    const auto head_of = [&](int row) { return int(work.head * packed() + row % packed()); };
    const auto query_of = [&](int row) { return int(std::min(row / packed(), span.len - 1)); };
    return {int(work.batch), tiles::map(head_of, rows),
            {tiles::map(query_of, rows), int(span.len), false},
            {rows, int(job_.keys.of(work.batch).len), job_.keys_may_overrun}};
  }

  /// The softmax of one step runs beside the product of the last step's values.
  void accumulate(const tiles::Group& group, const tiles::SharedTile<T>& shared, std::uint32_t steps,
                  const Positions& rows, tiles::OnlineSoftmax& softmax, tiles::Accumulator& sums) {
    const auto queries = blueprint_.holds_block ? tiles::Operand<T>(tiles::load(group, shared)) : tiles::Operand<T>(shared);
    if (blueprint_.holds_block) queries_.release();
    tiles::Accumulator products(group, blueprint_.step);
    const auto multiply = [&](const tiles::SharedTile<T>& keys) {
      products.assign(queries, keys.columns(0, blueprint_.key_depth).transposed());
    };
    const auto weigh = [&](const Step& step) {
      keys_.release();
      Positions positions = rows;
      positions.keys.numbers = tiles::column_numbers(group, blueprint_.step, int(step.first_row));
      return softmax.add(job_.scoring.scores(products.read(), positions, step.is_whole));
    };

    multiply(keys_.take());
    const Step first = step_at(keys_.taken());
    group.wait();
    tiles::RegisterTile<T> weights(weigh(first));
#pragma nounroll
    for (std::uint32_t i = 1; i < steps; ++i) {
      const tiles::SharedTile<T> keys = keys_.take();
      const Step step = step_at(keys_.taken());
      blueprint_.crew.in_turn(group, [&] {
        multiply(keys);
        if (blueprint_.variant & 4) softmax.correct(sums);
        sums.add(weights, values_.take());
      });
      group.wait(1);
      const Floats next = weigh(step);
      group.wait();
      values_.release();
      weights = tiles::RegisterTile<T>(next);
      if (!(blueprint_.variant & 4)) softmax.correct(sums);
    }
    if (!blueprint_.holds_block) queries_.release();
    if (blueprint_.variant & 4) softmax.correct(sums);
    sums.add(weights, values_.take());
    group.wait();
    values_.release();
  }

  /// Stores the log-sum-exp, and gives what each row's sums are to be multiplied by.
  [[nodiscard]] Floats finish_rows(const tiles::Group& group, const Work& work, const Span& span,
                                   const RowPlaces& places, const tiles::OnlineSoftmax& softmax) const {
    const bool stores = group.engine == tiles::Engine::Plain || unit_pos_plane() % 4 == 0;
    const auto finish = [&](float normaliser, float log_sum, int row) {
      const BoxPosition place = places(row);
      const std::int32_t* at = place.data();
      float share = 1;
      if (job_.has_sinks && work.split == 0) {
        const float sink = job_.sinks[at[1]];
        const float top = std::fmax(log_sum, sink);
        const float all = top + fast::log(fast::exp(log_sum - top) + fast::exp(sink - top));
        share = top == -infinity ? 0 : fast::exp(log_sum - all);
        log_sum = top == -infinity ? top : all;
      }
      if (job_.log_sum_exp.exists && stores && places.first_row + row < span.len * packed())
        job_.log_sum_exp.at(at[0], at[1], at[2]) = log_sum;
      return normaliser * share * job_.value_scale;
    };
    return tiles::map(finish, softmax.normaliser(), softmax.log_sum_exp(), tiles::row_numbers(group));
  }

  const ForwardJob<T>& job_;
  [[cube::comptime]] ForwardBlueprint blueprint_;
  tiles::Pipeline<T> queries_, keys_, values_;
  SharedMemory<Work> work_;
  SharedMemory<Step> steps_;
};

template <class T>
[[cube::kernel]] void attend(const ForwardJob<T>& job, const Blocks& blocks,
                             [[cube::comptime]] const ForwardBlueprint& blueprint) {
  overlap_launches();
  Forward<T> forward(job, blueprint);
  blueprint.crew.run([&] { forward.load(blocks); },
                     [&](const tiles::Group& group) { forward.compute(group); });
}

}  // namespace cube::attention::detail
