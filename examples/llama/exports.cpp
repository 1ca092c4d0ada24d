// What llama.py calls. The model and the run that is under way stay here, on their device.
#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "model.hpp"

namespace llama {

using Numbers = std::span<const bf16>;

namespace {

struct Run {
  Cache cache;
  Batch prompts;
  std::vector<int> prompt_lengths;
  /// One token of each sequence.
  Batch step;
  Sampling sampling;
  std::optional<cube::Graph> graph;
};

std::optional<Model> model;
std::optional<Run> run;

Tensor<bf16> upload(const Client& client, Numbers numbers, std::size_t columns) {
  return {client.create(numbers), {numbers.size() / columns, columns}};
}

Matrix matrix_of(const Tensor<bf16>& weights, bool is_int4) {
  if (!is_int4) return weights;
  return products::quantize(model->client, weights,
                            products::Format<bf16>::integers({.run = 64, .has_zeros = true}));
}

Batch batch_of(const std::vector<std::vector<int>>& sequences) {
  std::vector<int> tokens, owners, offsets{0};
  for (const std::vector<int>& sequence : sequences) {
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    owners.resize(tokens.size(), static_cast<int>(offsets.size()) - 1);
    offsets.push_back(static_cast<int>(tokens.size()));
  }
  const Client& client = model->client;
  return {client.create(tokens), client.create(owners), client.create(offsets)};
}

/// Each sequence gets the pages for its prompt and `room` more tokens.
Cache cache_for(const std::vector<std::vector<int>>& prompts, std::size_t room) {
  const auto pages_for = [&](std::size_t len) { return (len + room) / Cache::page_size + 1; };
  const std::size_t most = pages_for(std::ranges::max(prompts, {}, &std::vector<int>::size).size());
  std::vector<int> table(prompts.size() * most), lengths;
  int used = 0;
  for (const std::vector<int>& prompt : prompts) {
    for (int& page : std::span(table).subspan(lengths.size() * most, pages_for(prompt.size())))
      page = used++;
    lengths.push_back(static_cast<int>(prompt.size()));
  }
  const Client& client = model->client;
  const Config& config = model->config;
  return {client.empty_tensor<bf16>({model->layers.size(), 2, used, config.key_heads,
                                     Cache::page_size, config.head_size}),
          {client.create(table), {prompts.size(), most}},
          client.create(lengths)};
}

Tensor<float> advance(const Batch& batch) {
  auto logits = forward(*model, batch, run->cache);
  sample(model->client, logits, run->sampling, run->step.tokens, run->cache);
  return logits;
}

}  // namespace

/// With no `device`, it takes a GPU if there is one. With no `head`, the embeddings serve. Gives
/// the device's name.
[[cube::export]] std::string start_model(const std::optional<std::string>& device,
                                         const Config& config,
                                         const std::vector<float>& frequencies, Numbers embeddings,
                                         Numbers final_norm, std::optional<Numbers> head) {
  run.reset();
  model.reset();
  const Client client = Client::open(device.value_or(Client::gpu_count() == 0 ? "host" : "cuda"));
  const Tensor<bf16> table = upload(client, embeddings, config.width);
  model = {client,
           config,
           table,
           client.create(frequencies),
           {},
           client.create(final_norm),
           head ? upload(client, *head, config.width) : table};
  return client.name();
}

[[cube::export]] void add_layer(Numbers attention_norm, Numbers mlp_norm, Numbers qkv, Numbers out,
                                Numbers gate, Numbers up, Numbers down, bool is_int4) {
  const Client& client = model.value().client;
  const Config& config = model->config;
  const auto matrix = [&](Numbers numbers, std::size_t columns) {
    return matrix_of(upload(client, numbers, columns), is_int4);
  };
  model->layers.push_back({client.create(attention_norm), client.create(mlp_norm),
                           matrix(qkv, config.width), matrix(out, config.heads * config.head_size),
                           matrix(gate, config.width), matrix(up, config.width),
                           matrix(down, config.hidden)});
}

/// Sets up a run of up to `room` steps, and compiles its kernels side by side.
[[cube::export]] void start_run(const std::vector<std::vector<int>>& prompts, std::size_t room,
                                const Sampling& sampling) {
  const Client& client = model.value().client;
  const Cache cache = cache_for(prompts, room);
  run = {cache,
         batch_of(prompts),
         client.read(cache.lengths),
         batch_of({prompts.size(), std::vector{0}}),
         sampling,
         {}};
  client.prepare([] {
    advance(run->prompts);
    advance(run->step);
  });
  run->graph = client.capture([] { advance(run->step); });
  // The weights are constant from here on.
  client.sync();
}

/// Runs the prompts, and gives the logits after each. It forgets any tokens that followed them.
[[cube::export]] void prefill(std::span<float> logits) {
  const Client& client = model.value().client;
  client.write(run.value().cache.lengths, run->prompt_lengths);
  std::ranges::copy(client.read(advance(run->prompts)), logits.begin());
}

/// Queues so many steps of decoding.
[[cube::export]] void decode(std::size_t steps) {
  for (std::size_t step = 0; step < steps; ++step) model.value().client.replay(*run.value().graph);
}

/// Waits, and gives each sequence's.
[[cube::export]] std::vector<int> latest_tokens() {
  return model.value().client.read(run.value().step.tokens);
}

}  // namespace llama
