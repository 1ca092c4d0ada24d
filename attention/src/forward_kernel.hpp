// The forward pass: a cube keeps a block of queries, while keys and values stream past.
#pragma once

#include "forward_job.hpp"

namespace cube::attention::detail {

template <class T>
class Forward {
 public:
  Forward(const ForwardJob<T>& job, [[cube::comptime]] const ForwardBlueprint& blueprint)
      : job_(job),
        blueprint_(blueprint),
        queries_(blueprint.crew, job.q, blueprint.block_stages),
        keys_(blueprint.crew, job.k, blueprint.stages),
        values_(blueprint.crew, job.v, blueprint.value_stages),
        work_(blueprint.block_stages),
        steps_(blueprint.stages) {}

  void load(const Blocks& blocks) {
    // Each step multiplies the values of the one before. The first has none.
    values_.skip();
    blocks.for_each(blueprint_.crew, [&](const Work& work) { load(work); });
    steps_.write(blueprint_.crew, keys_, {.is_end = true});
    keys_.skip();
  }

  /// A step starts two products: of its keys, and of the last step's values, which may be another
  /// block's. So the tensor cores do not wait between blocks.
  void compute(const tiles::Group& group) {
    const Writers writers{{blueprint_.crew, job_.out}, {blueprint_.crew, job_.parts}};
    tiles::Accumulator products(group, blueprint_.step), sums(group, blueprint_.value_columns);
    tiles::OnlineSoftmax softmax(group, job_.scoring.remaining_scale());
    auto weights = tiles::RegisterTile<T>::filled(products.spread(), T{});
    auto held = tiles::RegisterTile<T>::filled(
        {group.engine, tiles::group_rows, blueprint_.key_depth}, T{});
    const auto columns = [&](const tiles::SharedTile<T>& tile) {
      return tile.columns(0, blueprint_.key_depth);
    };
    Work work{};
    std::uint32_t query_len = job_.queries.rows, key_len = job_.keys.rows;
    bool has_block = false;
    const auto add_values = [&] {
      const tiles::SharedTile<T> values = values_.take();
      if (has_block || group.engine == tiles::Engine::Wgmma) sums.add(weights, values);
    };
    const auto release_values = [&] {
      group.wait();
      values_.release();
    };
    const bool is_alone = blueprint_.crew.groups == 1;

    for (Step step = next_step(); !step.is_end;) {
      Work next = work;
      if (step.starts_block) {
        if (has_block && !blueprint_.holds_block) queries_.release();
        queries_.take();
        next = work_.read(queries_.taken());
        if (blueprint_.holds_block) {
          held = tiles::load(group, columns(queries_.last().rows(group)));
          queries_.release();
        }
      }
      blueprint_.crew.in_turn(group, [&] {
        using Operand = tiles::Operand<T>;
        products.assign(
            blueprint_.holds_block ? Operand(held) : Operand(columns(queries_.last().rows(group))),
            columns(keys_.last()).transposed());
        add_values();
      });
      group.wait(1);
      keys_.release();
      // A lone group is limited by memory, and should keep its loads going.
      if (is_alone) release_values();
      if (step.starts_block) {
        group.wait();
        if (has_block) store(group, writers, work, softmax, sums);
        has_block = true;
        work = next;
        query_len = job_.queries.of(work.batch).len;
        key_len = job_.keys.of(work.batch).len;
        softmax.reset(sums);
      }
      const Positions positions = positions_of(group, work, query_len, key_len, step);
      const Floats exact =
          softmax.weigh(job_.scoring.scores(products.read(), positions, step.coverage));
      // The compiler moves nothing across this wait. So the exponentials run beside the product of
      // the values, and nothing that needs one stands close behind it.
      step = next_step();
      if (!is_alone) release_values();
      weights = softmax.template settle<T>(exact, sums);
    }
    add_values();
    group.wait();
    if (has_block) store(group, writers, work, softmax, sums);
    writers.out.finish(group);
    writers.parts.finish(group);
  }

 private:
  struct Writers {
    tiles::Writer<T> out;
    tiles::Writer<float> parts;
  };

  Step next_step() {
    keys_.take();
    return steps_.read(keys_.taken());
  }

  /// Otherwise the groups give back a block's queries only once they see the next one's keys.
  [[nodiscard]] bool has_room_for_queries() const {
    return blueprint_.holds_block || blueprint_.block_stages > 1;
  }

  [[nodiscard]] std::uint32_t packed() const { return blueprint_.packed_heads; }

  [[nodiscard]] RowPlaces places_of(const Work& work, const Span& span, std::uint32_t first_row,
                                    std::uint32_t matrices_before = 0) const {
    return {span.matrix + (job_.is_split ? matrices_before : 0), work.head * packed(), span.first,
            first_row, packed()};
  }
  [[nodiscard]] std::uint32_t rows_of(const Span& span, const RowPlaces& places) const {
    return rows_to_move(job_.queries, span.len * packed(), places.first_row);
  }

  /// Splits take the steps in turn, so each gets its share of whatever the mask keeps. The last
  /// keys come first, as they tend to have the greatest scores.
  void load(Work work) {
    const Span queries = job_.queries.of(work.batch), keys = job_.keys.of(work.batch);
    if (work.first_row >= queries.len * packed()) return;
    const std::uint32_t splits = job_.is_split ? job_.splits : 1;
    const std::uint32_t split = job_.is_split ? work.split : 0;
    const std::uint32_t steps =
        (divide_up(keys.len, blueprint_.step) + splits - 1 - split) / splits;
    const auto first_key = [&](std::uint32_t i) {
      return ((steps - 1 - i) * splits + split) * blueprint_.step;
    };
    const auto position = [&](std::uint32_t head, std::uint32_t row, std::uint32_t key) {
      return Position{int(work.batch), int(work.head * packed() + head),
                      int(std::min(row / packed(), queries.len - 1)),
                      int(std::min(key, keys.len - 1)), int(keys.len - queries.len)};
    };
    const auto coverage_of = [&](std::uint32_t i) {
      const std::uint32_t end = first_key(i) + blueprint_.step;
      return job_.scoring.coverage(
          {position(0, work.first_row, first_key(i)),
           position(packed() - 1, work.first_row + blueprint_.block() - 1, end - 1)},
          end > keys.len);
    };
    const std::uint32_t head = job_.sharers.divide(work.head);
    sweep(steps, coverage_of, [&](std::uint32_t i, Coverage coverage, bool is_first) {
      // Past the end, there are zeros.
      const std::uint32_t first = coverage == Coverage::None ? keys.len : first_key(i);
      const std::uint32_t count = rows_to_move(job_.keys, keys.len, first);
      const auto place = [&](std::uint32_t row) {
        return job_.place_of_key(work, keys, head, first + row);
      };
      const auto load_queries = [&] {
        work.is_empty = coverage == Coverage::None;
        work_.write(blueprint_.crew, queries_, work);
        const RowPlaces places = places_of(work, queries, work.first_row);
        queries_.load(rows_of(queries, places), places);
      };
      // Reading the next step's pages now brings them into the cache.
      const bool looks_ahead = job_.pages.size != 0 && i + 1 < steps;
      const std::uint32_t spaced =
          blueprint_.crew.loader() * blueprint_.step / blueprint_.crew.loaders;
      const std::uint32_t page =
          looks_ahead ? job_.pages.of(work.batch, first_key(i + 1) + spaced) : 0;

      if (is_first && has_room_for_queries()) load_queries();
      steps_.write(blueprint_.crew, keys_, {first, 0, coverage, is_first});
      keys_.load(count, place);
      if (is_first && !has_room_for_queries()) load_queries();
      values_.load(count, place);
      if (looks_ahead) job_.pages.require(page);
    });
  }

  /// A row past the last query repeats that one, and is not stored.
  [[nodiscard]] Positions positions_of(const tiles::Group& group, const Work& work,
                                       std::uint32_t query_len, std::uint32_t key_len,
                                       const Step& step) const {
    const Ints rows = tiles::row_numbers(group, work.first_row + group.first_row());
    const auto head_of = [&](std::uint32_t row) {
      return int(work.head * packed() + row % packed());
    };
    const auto query_of = [&](std::uint32_t row) {
      return int(job_.rows_are_queries ? row : std::min(row / packed(), query_len - 1));
    };
    return {int(work.batch),
            packed() == 1 ? Ints::filled({group.engine, 1, 1}, int(work.head))
                          : tiles::map(head_of, rows),
            {tiles::map(query_of, rows), int(query_len), false},
            {tiles::column_numbers(group, blueprint_.step, step.first_row), int(key_len),
             job_.keys_may_overrun},
            job_.rows_are_queries};
  }

  void store(const tiles::Group& group, const Writers& writers, const Work& work,
             const tiles::OnlineSoftmax& softmax, const tiles::Accumulator& sums) const {
    const Span span = job_.queries.of(work.batch);
    const RowPlaces places =
        places_of(work, span, work.first_row + group.first_row(), work.split * job_.matrices);
    const Floats result = sums.read() * finish_rows(group, work, span, places, softmax);
    if (job_.is_split) {
      writers.parts.store(group, result, rows_of(span, places), places);
    } else {
      writers.out.store(group, tiles::RegisterTile<T>(result), rows_of(span, places), places);
    }
  }

  /// Stores the log-sum-exp, and gives what each row's sums are to be multiplied by.
  [[nodiscard]] Floats finish_rows(const tiles::Group& group, const Work& work, const Span& span,
                                   const RowPlaces& places,
                                   const tiles::OnlineSoftmax& softmax) const {
    const bool stores = group.engine == tiles::Engine::Plain || unit_pos_plane() % 4 == 0;
    const auto finish = [&](float normaliser, float log_sum, int row) {
      const BoxPosition place = places(row);
      const std::int32_t* at = place.data();
      if (work.is_empty) log_sum = -infinity;
      const float share = job_.add_sink(work, at[1], log_sum);
      if (job_.log_sum_exp.exists && stores && places.first_row + row < span.len * packed())
        job_.log_sum_exp.at(at[0], at[1], at[2]) = log_sum;
      return normaliser * share * job_.value_scale;
    };
    return tiles::map(finish, softmax.normaliser(), softmax.log_sum_exp(),
                      tiles::row_numbers(group));
  }

  const ForwardJob<T>& job_;
  [[cube::comptime]] ForwardBlueprint blueprint_;
  tiles::Pipeline<T> queries_, keys_, values_;
  Notes<Work> work_;
  Notes<Step> steps_;
};

template <class T>
[[cube::kernel]] void attend(const ForwardJob<T>& job, const Blocks& blocks,
                             [[cube::comptime]] const ForwardBlueprint& blueprint) {
  overlap_launches();
  // A few blocks leave room for the next kernel to start in.
  if (cube_count_x() <= 64) admit_next_launch();
  Forward<T> forward(job, blueprint);
  blueprint.crew.run([&] { forward.load(blocks); },
                     [&](const tiles::Group& group) { forward.compute(group); });
}

}  // namespace cube::attention::detail
