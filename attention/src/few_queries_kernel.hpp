// The forward pass with no tensor cores, for queries too few to fill a tile's rows.
#pragma once

#include "forward_job.hpp"

namespace cube::attention::detail {

/// A plane takes one query of some heads that share their keys, and meets 32 keys at a time. Its
/// units share the columns of each row, and each keeps the score of one key.
template <class T>
class FewQueries {
  static constexpr std::uint32_t units = tiles::plane_units;
  /// A unit's part of a row: every 32nd number.
  using Part = Line<float>;

  struct Head {
    Part query, sums;
    /// Weights are relative to the greatest score so far. Each unit totals its own.
    float top = -infinity, total = 0;
    /// The product of the query with this unit's key, and then that key's weight.
    float own = 0;
  };

 public:
  FewQueries(const ForwardJob<T>& job, const Work& work,
             [[cube::comptime]] const ForwardBlueprint& blueprint)
      : job_(job),
        work_(work),
        queries_(job.queries.of(work.batch)),
        keys_(job.keys.of(work.batch)),
        query_(work.first_row / blueprint.packed_heads),
        blueprint_(blueprint) {}

  void run() {
    if (query_ >= queries_.len) return;
    Sequence<Head> heads;
    for (const std::uint32_t i : unroll(blueprint_.packed_heads)) {
      heads.push({part_of(job_.q, job_.q.index().offset(place_of_query(i, 0))),
                  Part::filled(blueprint_.value_columns / units, 0)});
    }
    for (std::uint32_t first = work_.split * units; first < keys_.len;
         first += job_.splits * units) {
      const Block block{position(0, first), position(heads.len() - 1, first + units - 1)};
      if (job_.scoring.mask.covers(block) != Coverage::None) meet(heads, first);
    }
    for (const std::uint32_t i : unroll(heads.len())) store(heads[i], i);
  }

 private:
  void meet(Sequence<Head>& heads, std::uint32_t first) const {
    const std::uint32_t count = std::min(units, keys_.len - first);
    const BoxPosition place = job_.place_of_key(work_, keys_, job_.sharers.divide(work_.head),
                                                first + std::min(unit_pos(), count - 1));
    const auto for_each_row = [&](const tiles::Source<T>& source, const auto& visit) {
      const std::size_t offset = source.index().offset(place);
      for (std::uint32_t key = 0; key < count; ++key) {
        const Part part = part_of(source, plane_shuffle(offset, key));
        for (const std::uint32_t i : unroll(heads.len())) visit(heads[i], key, part);
      }
    };
    for_each_row(job_.k, [](Head& head, std::uint32_t key, const Part& part) {
      float dot = 0;
      for (const std::uint32_t lane : unroll(part.width()))
        dot = std::fma(head.query[lane], part[lane], dot);
      dot = plane_sum(dot);
      head.own = unit_pos() == key ? dot : head.own;
    });
    for (const std::uint32_t i : unroll(heads.len()))
      weigh(heads[i], position(i, first + unit_pos()), unit_pos() < count);
    for_each_row(job_.v, [](Head& head, std::uint32_t key, const Part& part) {
      head.sums = fma(part, plane_shuffle(head.own, key), head.sums);
    });
  }

  void weigh(Head& head, const Position& at, bool exists) const {
    const Scoring& scoring = job_.scoring;
    const float scored = scoring.score(head.own * scoring.scale, at);
    const float score = scoring.mask(at) && exists ? scored : -infinity;
    const float top = std::fmax(head.top, plane_max(score));
    const float base = top == -infinity ? 0 : top, shrink = fast::exp(head.top - base);
    head.top = top;
    head.own = fast::exp(score - base);
    head.total = head.total * shrink + head.own;
    head.sums *= shrink;
  }

  void store(const Head& head, std::uint32_t i) const {
    const BoxPosition place = place_of_query(i, work_.split);
    const std::int32_t* at = place.data();
    const float total = plane_sum(head.total);
    float log_sum = head.top + fast::log(total);
    const float share = job_.add_sink(work_, at[1], log_sum);
    if (job_.log_sum_exp.exists && unit_pos() == 0)
      job_.log_sum_exp.at(at[0], at[1], at[2]) = log_sum;
    const Part result = head.sums * (total == 0 ? 0 : share * job_.value_scale / total);
    job_.is_split ? put(job_.parts, place, result) : put(job_.out, place, result);
  }

  static Part part_of(const tiles::Source<T>& source, std::size_t offset) {
    auto part = Part::filled(source.layout().columns / units, 0);
    for (const std::uint32_t lane : unroll(part.width())) {
      const std::uint32_t column = lane * units + unit_pos();
      if (offset != tiles::RowIndex::absent && column < source.index().columns())
        part[lane] = source.view().read(offset + column)[0];
    }
    return part;
  }

  template <class Out>
  static void put(const tiles::Target<Out>& target, const BoxPosition& place, const Part& part) {
    for (const std::uint32_t lane : unroll(part.width())) {
      const std::uint32_t column = lane * units + unit_pos();
      if (column < target.index().columns())
        target.lines().as_scalars()[target.index().offset(place) + column] = Out(part[lane]);
    }
  }

  [[nodiscard]] BoxPosition place_of_query(std::uint32_t head, std::uint32_t split) const {
    return {queries_.matrix + split * job_.matrices, work_.head * blueprint_.packed_heads + head,
            queries_.first + query_};
  }

  /// A key past the last repeats that one.
  [[nodiscard]] Position position(std::uint32_t head, std::uint32_t key) const {
    return {int(work_.batch), int(work_.head * blueprint_.packed_heads + head), int(query_),
            int(std::min(key, keys_.len - 1)), int(keys_.len - queries_.len)};
  }

  const ForwardJob<T>& job_;
  Work work_;
  Span queries_, keys_;
  std::uint32_t query_;
  [[cube::comptime]] ForwardBlueprint blueprint_;
};

template <class T>
[[cube::kernel]] void attend_few(const ForwardJob<T>& job, const Blocks& blocks,
                                 [[cube::comptime]] const ForwardBlueprint& blueprint) {
  constexpr tiles::Crew one_plane{tiles::Engine::Plain, 0};
  blocks.for_each(one_plane, [&](const Work& work) { FewQueries<T>(job, work, blueprint).run(); });
}

}  // namespace cube::attention::detail
