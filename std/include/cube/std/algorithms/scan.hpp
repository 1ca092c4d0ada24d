// Running totals, and the totals of runs of equal keys. On one device, the same input gives the
// same bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/std/algorithms/chain.hpp"
#include "cube/std/algorithms/segments.hpp"

namespace cube {
namespace detail {

/// What totals that are stored as `T` are computed in.
template <class T>
using Running = std::conditional_t<is_narrow_float<T>, float, T>;

/// The user's operator, with its result as a `T`.
template <class T, class Operator>
struct Typed {
  static_assert(
      std::is_invocable_v<const Operator&, const T&, const T&>,
      "the operator must take two totals. It comes before the axis, as in std::plus<>(), 0");

  T operator()(const T& a, const T& b) const { return static_cast<T>(op(a, b)); }

  Operator op;
};

/// The total of a stretch of items since the last start of a segment, and how many start in it.
template <class T, class Count>
struct SinceStart {
  Count starts;
  T total;
};

template <class Operator>
struct Restarting {
  template <class T, class Count>
  SinceStart<T, Count> operator()(const SinceStart<T, Count>& a,
                                  const SinceStart<T, Count>& b) const {
    return {a.starts + b.starts, b.starts != 0 ? b.total : op(a.total, b.total)};
  }

  Operator op;
};

/// For each of a unit's items, the total of all in the launch up to it, or else before it. The very
/// first item has none before it, and then gets any.
template <class T, class Operator>
class ScannedTile {
 public:
  /// The whole cube makes one. `item(k)` gives the items.
  template <class Item>
  ScannedTile(const Tiling& tiling, const Chain<T>& chain, const Operator& op,
              [[cube::comptime]] bool is_exclusive, const Item& item)
      : op_(op), is_exclusive_(is_exclusive), in_plane_(tiling.each) {
    const std::uint32_t run = tiling.run;
    T carried{};
    for (const std::uint32_t step : Counting(tiling.each / run)) {
      LocalArray<T> items(run);
      for (const std::uint32_t i : unroll(run)) items[i] = item(step * run + i);
      if (step != 0 && leads()) items[0] = op(carried, items[0]);
      for (const std::uint32_t i : unroll(1U, run)) items[i] = op(items[i - 1], items[i]);
      const T upto = plane_inclusive_scan(items[run - 1], op);
      // The first unit gets the plane's total, which it carries to the next step.
      const T before = plane_shuffle(upto, unit_pos_plane() + plane_dim() - 1);
      T* const totals = &in_plane_[step * run];
      for (const std::uint32_t i : unroll(run - 1))
        totals[is_exclusive ? i + 1 : i] = leads() ? items[i] : op(before, items[i]);
      totals[is_exclusive ? 0 : run - 1] = is_exclusive ? (leads() ? carried : before) : upto;
      carried = before;
    }
    before_ = chain.before_plane(plane_broadcast(carried), op);
  }

  T operator[](std::uint32_t k) const {
    if (cube_pos_x() == 0 && plane_pos() == 0) return in_plane_[k];
    return is_exclusive_ && k == 0 && leads() ? before_ : op_(before_, in_plane_[k]);
  }

 private:
  static bool leads() { return unit_pos_plane() == 0; }

  const Operator& op_;
  [[cube::comptime]] bool is_exclusive_;
  LocalArray<T> in_plane_;
  /// Of the planes before this one.
  T before_{};
};

template <class T, class Operator>
struct Scan {
  /// The total up to an item that starts a segment.
  [[nodiscard]] T opening(const T& item) const { return is_exclusive ? op(start, item) : item; }

  Typed<T, Operator> op;
  T start;
  [[cube::comptime]] bool is_exclusive;
};

/// `Carried` is `T`, or where there are segments, a `SinceStart`.
template <class Carried, class T, class Operator, class Out, class In>
[[cube::kernel]] void scan_tiles(const Tiling& tiling, const Scan<T, Operator>& scan,
                                 const Box<Cutter>& cutter, const Chain<Carried>& chain,
                                 const ItemList<Out>& output, const ItemList<In>& input) {
  overlap_launches();
  const Tile tile(tiling, cube_pos() * tiling.size(), input.len());
  const auto items = tile.reader(input);
  cutter->check(input.len());
  const TileCuts cuts(*cutter, tile.first(), tile.count());
  const auto is_first = [](std::uint32_t k) {
    return k == 0 && cube_pos_x() == 0 && unit_pos() == 0;
  };
  const auto lifted = [&](std::uint32_t k, bool starts) {
    const auto item = static_cast<T>(items(k));
    return starts ? scan.opening(item) : item;
  };
  if constexpr (std::is_same_v<Carried, T>) {
    const ScannedTile totals(tiling, chain, scan.op, scan.is_exclusive,
                             [&](std::uint32_t k) { return lifted(k, is_first(k)); });
    tile.store(output, [&](std::uint32_t k) {
      return scan.is_exclusive && is_first(k) ? scan.start : totals[k];
    });
  } else {
    LocalArray<bool> starts(tiling.each);
    for (const std::uint32_t k : tile.own()) starts[k] = is_first(k) || cuts.starts(tile.offset(k));
    const Restarting<Typed<T, Operator>> op{scan.op};
    const ScannedTile totals(tiling, chain, op, scan.is_exclusive, [&](std::uint32_t k) {
      return Carried{starts[k], lifted(k, starts[k])};
    });
    tile.store(output, [&](std::uint32_t k) {
      return scan.is_exclusive && starts[k] ? scan.start : totals[k].total;
    });
  }
}

/// Where many scans lie side by side, a unit takes one, and its neighbours read beside it.
template <class T, class Operator, class Out, class In>
[[cube::kernel]] void scan_columns(const Axis& axis, const Scan<T, Operator>& scan,
                                   const ItemList<Out>& output, const ItemList<In>& input) {
  constexpr std::size_t batch = std::clamp<std::size_t>(64 / sizeof(T), 1, 16);
  if (absolute_pos() >= axis.rows()) return;
  const std::size_t first =
      absolute_pos() / axis.inner * axis.inner * axis.len + absolute_pos() % axis.inner;
  T total = scan.start;
  for (std::size_t done = 0; done < axis.len; done += batch) {
    const auto index = [&](std::size_t i) {
      return first + std::min(done + i, axis.len - 1) * axis.inner;
    };
    LocalArray<T> items(batch);
    for (const std::size_t i : unroll(batch)) items[i] = static_cast<T>(input.read(index(i)));
    for (const std::size_t i : unroll(batch)) {
      if (done + i >= axis.len) continue;
      const T before = total;
      total = done + i == 0 ? scan.opening(items[i]) : scan.op(total, items[i]);
      output.write(index(i), static_cast<Out>(scan.is_exclusive ? before : total));
    }
  }
}

template <class Output, class Input, class T, class Operator>
void scan_operands(const Client& client, const Output& output, const Input& input,
                   const Scan<T, Operator>& scan, const Along& along) {
  using In = ElementOf<Input>;
  using Out = ElementOf<Output>;
  static_assert(is_passable<Operator>());
  const Dims shape = shape_of(operand(input));
  const Course course(along, shape);
  const Axis axis(shape, course.axis);
  constexpr std::size_t enough_columns = 2048, enough_neighbours = 8;
  const bool by_columns = axis.inner >= enough_neighbours && axis.rows() >= enough_columns;
  const ItemList<Out> results = output_items<Out>(output, shape, by_columns ? -1 : course.axis);
  const ItemList<In> items = items_of<In>(operand(input), shape, by_columns ? -1 : course.axis);
  require_no_hazard(target(output), operand(input));
  if (course.len == 0) return;
  course.require_apart_from(results);
  if (by_columns) {
    constexpr std::size_t units = 64;
    return cube::launch<scan_columns<T, Operator, Out, In>>(client, divide_up(axis.rows(), units),
                                                            units, axis, scan, results, items);
  }
  const auto run = [&]<class Carried>(std::type_identity<Carried> /*carried*/) {
    const Tiling tiling = scan_tiling(course.len, std::max(sizeof(In), sizeof(Out)),
                                      sizeof(Carried), client.properties());
    const Temporaries temporaries(client);
    const Chain<Carried> chain(client, tiling.tiles(course.len));
    cube::launch<scan_tiles<Carried, T, Operator, Out, In>>(client, tiling.tiles(course.len),
                                                            tiling.units, tiling, scan,
                                                            course.cutter(), chain, results, items);
  };
  course.is_cut() ? run(std::type_identity<SinceStart<T, std::uint32_t>>())
                  : run(std::type_identity<T>());
}

template <class Key, class Equal, class Operator, class Out, class In>
[[cube::kernel]] void reduce_runs(const Tiling& tiling, const Equal& equal,
                                  const Restarting<Typed<Running<Out>, Operator>>& op,
                                  const Chain<SinceStart<Running<Out>, std::size_t>>& chain,
                                  const ItemList<Key>& first_keys, const ItemList<Out>& totals,
                                  Array<std::size_t>& count, const ItemList<Key>& keys,
                                  const ItemList<In>& values) {
  using Carried = SinceStart<Running<Out>, std::size_t>;
  overlap_launches();
  const Tile tile(tiling, cube_pos() * tiling.size(), keys.len());
  const auto items = tile.reader(values);
  const auto starts = [&](std::size_t i) {
    return i == 0 || !equal(keys.read(i - 1), keys.read(i));
  };
  LocalArray<bool> is_first(tiling.each);
  for (const std::uint32_t k : tile.own()) is_first[k] = tile.has(k) && starts(tile.index(k));
  const ScannedTile scanned(tiling, chain, op, false, [&](std::uint32_t k) {
    return Carried{is_first[k], static_cast<Running<Out>>(items(k))};
  });
  for (const std::uint32_t k : tile.own()) {
    if (!tile.has(k)) continue;
    const Carried upto = scanned[k];
    const std::size_t run = upto.starts - 1, next = tile.index(k) + 1;
    if (next == keys.len()) count[0] = run + 1;
    require_that(run < totals.len(), "there are more runs than the {} that the output has room for",
                 totals.len());
    if (run >= totals.len()) continue;
    if (is_first[k]) first_keys.write(run, keys.read(tile.index(k)));
    if (next == keys.len() || starts(next)) totals.write(run, static_cast<Out>(upto.total));
  }
}

inline void require_one_count(const Array<std::size_t>& count) {
  require_that(count.len() == 1, "a count is an array of one number, and this has {}", count.len());
}

}  // namespace detail

/// Sets each item of `output` to the total of those of `input` up to it. `op` is associative, and
/// works in the output's type, or in `float` for a narrow one. `output` may be `input` itself.
template <KernelOutput Output, KernelInput Input, class Operator = std::plus<>>
void inclusive_scan_into(const detail::Caller& client, const Output& output, const Input& input,
                         const Operator& op = {}, const Along& along = {}) {
  using T = detail::Running<detail::ElementOf<Output>>;
  detail::scan_operands(client, output, input, detail::Scan<T, Operator>{{op}, {}, false}, along);
}

/// The same with the total of `start` and the items before each.
template <KernelOutput Output, KernelInput Input, class Operator = std::plus<>>
void exclusive_scan_into(const detail::Caller& client, const Output& output, const Input& input,
                         const detail::Running<detail::ElementOf<Output>>& start = {},
                         const Operator& op = {}, const Along& along = {}) {
  using T = detail::Running<detail::ElementOf<Output>>;
  detail::scan_operands(client, output, input, detail::Scan<T, Operator>{{op}, start, true}, along);
}

/// The same into a new tensor of the input's type.
template <KernelInput Input, class Operator = std::plus<>>
auto inclusive_scan(const detail::Caller& client, const Input& input, const Operator& op = {},
                    const Along& along = {}) {
  auto output = detail::empty_like(client, input);
  inclusive_scan_into(client, output, input, op, along);
  return output;
}

/// For plain numbers, the new tensor has the type that the input and `start` have in common.
template <KernelInput Input, class Start = detail::ElementOf<Input>, class Operator = std::plus<>>
auto exclusive_scan(const detail::Caller& client, const Input& input, const Start& start = {},
                    const Operator& op = {}, const Along& along = {}) {
  using In = detail::ElementOf<Input>;
  using T = std::common_type_t<
      In, std::conditional_t<std::is_arithmetic_v<In> && std::is_arithmetic_v<Start>, Start, In>>;
  auto output = client.empty_tensor<T>(detail::shape_of(detail::operand(input)));
  exclusive_scan_into(client, output, input, static_cast<detail::Running<T>>(start), op, along);
  return output;
}

/// For each run of equal keys, writes the first of them and the total of their values. `count[0]`
/// becomes the number of runs, and the outputs must have room for that many.
template <KernelOutput FirstKeys, KernelOutput Totals, KernelInput Keys, KernelInput Values,
          class Operator = std::plus<>, class Equal = std::equal_to<>>
  requires std::is_same_v<detail::ElementOf<FirstKeys>, detail::ElementOf<Keys>>
void reduce_by_key_into(const detail::Caller& client, const FirstKeys& first_keys,
                        const Totals& totals, const Array<std::size_t>& count, const Keys& keys,
                        const Values& values, const Operator& op = {}, const Equal& equal = {}) {
  using namespace detail;
  using Key = ElementOf<Keys>;
  using Out = ElementOf<Totals>;
  using Carried = SinceStart<Running<Out>, std::size_t>;
  static_assert(is_passable<Operator>() && is_passable<Equal>());
  require_same_shape("keys", shape_of(operand(keys)), "values", shape_of(operand(values)));
  require_one_count(count);
  const Dims room = shape_of(target(totals));
  const auto to_keys = output_items<Key>(first_keys, room), from_keys = items_in(keys);
  const auto to_totals = output_items<Out>(totals, room);
  const auto from_values = items_in(values);
  if (from_keys.len() == 0) return client.clear(count);
  require_apart(to_keys.starts_with(from_keys) || to_totals.starts_with(from_values),
                "reduce_by_key");
  const Tiling tiling = scan_tiling(from_keys.len(), sizeof(ElementOf<Values>), sizeof(Carried) / 2,
                                    client.properties());
  const Temporaries temporaries(client);
  const Chain<Carried> chain(client, tiling.tiles(from_keys.len()));
  cube::launch<reduce_runs<Key, Equal, Operator, Out, ElementOf<Values>>>(
      client, tiling.tiles(from_keys.len()), tiling.units, tiling, equal, {{op}}, chain, to_keys,
      to_totals, count, from_keys, from_values);
}

/// Only the first `count[0]` keys and totals have values.
template <class Key, class T>
struct Runs {
  Array<Key> keys;
  Array<T> totals;
  Array<std::size_t> count;
};

template <KernelInput Keys, KernelInput Values, class Operator = std::plus<>,
          class Equal = std::equal_to<>>
auto reduce_by_key(const detail::Caller& client, const Keys& keys, const Values& values,
                   const Operator& op = {}, const Equal& equal = {}) {
  Runs<detail::ElementOf<Keys>, detail::ElementOf<Values>> runs{detail::empty_like(client, keys),
                                                                detail::empty_like(client, values),
                                                                client.empty<std::size_t>(1)};
  reduce_by_key_into(client, runs.keys, runs.totals, runs.count, keys, values, op, equal);
  return runs;
}

}  // namespace cube
