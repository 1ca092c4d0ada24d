// A Llama-family model, with every operation a Cube kernel.
#pragma once

#include <cmath>
#include <cube/algorithms.hpp>
#include <cube/attention.hpp>
#include <cube/products.hpp>
#include <cube/random.hpp>
#include <cube/rows.hpp>
#include <variant>
#include <vector>

namespace llama {

namespace products = cube::products;
using cube::Array, cube::bf16, cube::Client, cube::Line, cube::Tensor, cube::View, cube::ViewMut;

struct Config {
  std::size_t width, hidden, heads, key_heads, head_size, vocabulary;
  float epsilon;
};

/// Of a product: plain, or in 4 bits.
using Matrix = std::variant<Tensor<bf16>, products::Packed<bf16>>;

inline products::Weights<bf16> weights_of(const auto&... matrices) {
  return std::visit([](const auto&... each) { return products::Weights<bf16>(each...); },
                    matrices...);
}

struct Layer {
  Array<bf16> attention_norm, mlp_norm;
  /// The rows of the first make the queries, then the keys, and then the values.
  Matrix qkv, out, gate, up, down;
};

struct Model {
  Client client;
  Config config;
  Tensor<bf16> embeddings;
  /// How fast each pair of a head's numbers turns with the position.
  Array<float> frequencies;
  std::vector<Layer> layers;
  Array<bf16> final_norm;
  Matrix head;
};

/// The keys and values of some sequences, in pages of one pool.
struct Cache {
  static constexpr int page_size = 64;

  /// [layers, keys or values, pages, key heads, page size, head size]
  Tensor<bf16> pages;
  /// [sequences, pages of a sequence]
  Tensor<int> table;
  /// Of each sequence, with the tokens that are being run.
  Array<int> lengths;
};

/// The new tokens of all the sequences, end to end. Sequence `i` has those from `offsets[i]` on.
struct Batch {
  Array<int> tokens, sequence_of_token, offsets;
};

/// What each layer needs to know of a token's position.
struct Places {
  /// [tokens, its page or its row in that]
  Tensor<int> slots;
  /// [tokens, cosines or sines, half a head]
  Tensor<float> turns;
};

inline Places places_of(const Model& model, const Batch& batch, const Cache& cache) {
  const std::size_t tokens = batch.tokens.len(), half = model.frequencies.len();
  const Places places{model.client.empty_tensor<int>({tokens, 2}),
                      model.client.empty_tensor<float>({tokens, 2, half})};
  const View<int, cube::Coords2d> table = cache.table;
  const ViewMut<int, cube::Coords2d> slots = places.slots;
  const ViewMut<float, cube::Coords3d> turns = places.turns;
  const auto place = [=, lengths = cache.lengths, frequencies = model.frequencies](
                         std::size_t token, std::size_t i) {
    const std::size_t sequence = batch.sequence_of_token[token];
    const std::size_t position = lengths[sequence] + token - batch.offsets[sequence + 1];
    turns.write({token, 0, i}, std::cos(static_cast<float>(position) * frequencies[i]));
    turns.write({token, 1, i}, std::sin(static_cast<float>(position) * frequencies[i]));
    if (i != 0) return;
    slots.write({token, 0}, table.read({sequence, position / Cache::page_size}));
    slots.write({token, 1}, static_cast<int>(position % Cache::page_size));
  };
  cube::for_each(model.client, {tokens, half}, place);
  return places;
}

/// Turns the queries in place, and puts the turned keys and the values in their pages. A cube takes
/// some heads of one token, and a unit a line from each half of a head. It needs no checks, since
/// `places_of` has had them.
[[cube::kernel]] inline void rotate_and_keep(const ViewMut<Line<bf16>, cube::Coords3d>& qkv,
                                             const ViewMut<Line<bf16>, cube::Coords5d>& pages,
                                             const View<Line<float>, cube::Coords3d>& turns,
                                             const View<int, cube::Coords2d>& slots) {
  cube::overlap_launches();
  cube::admit_next_launch();
  const std::size_t token = cube::cube_pos_x(), head = cube::absolute_pos_y();
  const std::size_t i = cube::unit_pos_x() * qkv.vector_size(), half = qkv.shape()[2] / 2;
  const std::size_t key_heads = pages.shape()[2], heads = qkv.shape()[1] - 2 * key_heads;
  if (head >= qkv.shape()[1]) return;
  const Line<float> x(qkv.read({token, head, i})), y(qkv.read({token, head, i + half}));
  const Line<float> cos = turns.read({token, 0, i}), sin = turns.read({token, 1, i});
  const std::size_t page = slots.read({token, 0}), row = slots.read({token, 1});
  const bool is_value = head >= heads + key_heads;
  const auto put = [&](std::size_t column, const Line<float>& numbers) {
    if (head < heads) return qkv.write({token, head, column}, Line<bf16>(numbers));
    pages.write({is_value, page, head - heads - is_value * key_heads, row, column},
                Line<bf16>(numbers));
  };
  put(i, is_value ? x : x * cos - y * sin);
  put(i + half, is_value ? y : y * cos + x * sin);
}

/// Runs the batch, and gives the logits after each sequence's last token. Nothing here waits for
/// the device or reads from it, so one graph of it serves every step of decoding.
inline Tensor<float> forward(const Model& model, const Batch& batch, const Cache& cache) {
  const Client& client = model.client;
  const auto& [width, hidden, heads, key_heads, head_size, vocabulary, epsilon] = model.config;
  const std::size_t tokens = batch.tokens.len(), sequences = cache.lengths.len();
  const auto rows_of = [&](std::size_t columns) {
    return client.empty_tensor<bf16>({tokens, columns});
  };
  const auto stream = client.zeros<bf16>(tokens * width);
  const Tensor<bf16> x(stream, {tokens, width}), normed = rows_of(width), gated = rows_of(hidden);
  const auto mixed = rows_of(heads * head_size), qkv = rows_of((heads + 2 * key_heads) * head_size);
  const auto by_head = qkv.reshape({tokens, heads + 2 * key_heads, head_size});

  const Places places = places_of(model, batch, cache);

  // What each block gives joins the stream in the norm before the next.
  const auto update = cube::gather(client, model.embeddings, batch.tokens);
  const auto add_and_norm =
      [&, norm = cube::WithResidual{cube::RmsNorm{epsilon}}](const Array<bf16>& weight) {
        cube::map_rows_into(client, std::tuple(normed, x), norm, update, x, weight);
      };
  const cube::attention::Options attending{.mask = cube::attention::causal(),
                                           .query_offsets = batch.offsets,
                                           .key_lengths = cache.lengths,
                                           .page_table = cache.table};
  // Each product fetches its first weights while the small kernels before it run.
  const products::Options early{.constant_weights = true};
  for (std::size_t i = 0; i < model.layers.size(); ++i) {
    const Layer& layer = model.layers[i];
    const Tensor<bf16> pages = cache.pages.select(0, i);
    add_and_norm(layer.attention_norm);
    products::linear(client, normed, weights_of(layer.qkv), qkv, early);
    cube::launch_unchecked<rotate_and_keep>(
        client, {tokens, (by_head.shape(1) + 15) / 16}, {head_size / 8, 16}, by_head.as_lines(4),
        pages.as_lines(4), places.turns.as_lines(4), places.slots);
    cube::attention::forward(client, by_head.slice(1, 0, heads), pages.select(0, 0),
                             pages.select(0, 1), mixed.reshape({tokens, heads, head_size}),
                             attending);
    products::linear(client, mixed, weights_of(layer.out), update, early);
    add_and_norm(layer.mlp_norm);
    products::linear(client, normed, weights_of(layer.gate, layer.up), gated, products::swiglu(),
                     early);
    products::linear(client, gated, weights_of(layer.down), update, early);
  }
  add_and_norm(model.final_norm);

  const auto lasts =
      View(batch.offsets.slice(1, sequences + 1)).map([](int end) { return end - 1; });
  auto logits = client.empty_tensor<float>({sequences, vocabulary});
  products::linear(client, tokens == sequences ? normed : cube::gather(client, normed, lasts),
                   weights_of(model.head), logits, early);
  return logits;
}

struct Sampling {
  /// With 0, the likeliest token is taken.
  float temperature = 0;
  std::size_t top_k = 50;
  std::uint64_t seed = 0;
};

/// Draws the next token of each sequence into `tokens`, and counts it in the cache's lengths.
inline void sample(const Client& client, const Tensor<float>& logits, const Sampling& how,
                   Array<int> tokens, const Cache& cache) {
  const std::size_t k = how.temperature == 0 ? 1 : std::min(how.top_k, logits.shape(1));
  const cube::TopK<float> best = cube::top_k(client, logits, k);
  Array<int> lengths = cache.lengths;
  cube::for_each(client, tokens.len(), [&](std::size_t sequence) {
    const auto weight = [&](std::size_t i) {
      return std::exp((best.items[sequence * k + i] - best.items[sequence * k]) / how.temperature);
    };
    float total = 0;
    for (std::size_t i = 0; i < k; ++i) total += weight(i);
    // Each position of each sequence has a stream of its own, so a graph draws anew at each replay.
    cube::Random random(how.seed, sequence << 32 | lengths[sequence]);
    float left = cube::Uniform()(random) * total;
    std::size_t chosen = 0;
    while (chosen + 1 < k && (left -= weight(chosen)) >= 0) ++chosen;
    tokens[sequence] = static_cast<int>(best.indices[sequence * k + chosen]);
    ++lengths[sequence];
  });
}

}  // namespace llama
