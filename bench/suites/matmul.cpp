#include <charconv>
#include <cube/matmul.hpp>
#include <random>
#include <sstream>

#include "bench.hpp"
#include "cublas_matmul.hpp"
#include "data.hpp"
#include "options.hpp"
#include "timing.hpp"

namespace bench {
namespace {

namespace matmul = cube::matmul;
using cube::bf16;

struct Variant {
  matmul::Options options;
  bool is_fused = false;
  bool sustained = false;
};

/// z·sigmoid(1.702z), by way of tanh, which is one instruction.
float quick_gelu(float z) { return 0.5F * z * cube::fast::tanh(0.851F * z) + 0.5F * z; }

matmul::Epilogue bias_and_gelu(const cube::Array<float>& bias) {
  return [bias](float sum, matmul::Position at) { return quick_gelu(sum + bias[at.column]); };
}

/// Sets `wrong[0]` to one more than the index of some item that differs. With a `bias`, it first
/// puts `bare` through the epilogue, in its precise form.
template <class T>
[[cube::kernel]] void compare(const cube::Array<T>& actual, const cube::Array<T>& bare,
                              const cube::Array<float>& bias, float tolerance,
                              cube::Array<std::size_t>& wrong) {
  const std::size_t i = cube::absolute_pos();
  if (i >= actual.len()) return;
  float wanted = bare[i];
  if (bias.len() != 0) {
    const float z = wanted + bias[i % bias.len()];
    wanted = z / (1 + std::exp(-1.702F * z));
  }
  const float error = std::fabs(static_cast<float>(actual[i]) - wanted);
  if (!(error <= tolerance * (1 + std::fabs(wanted)))) wrong[0] = i + 1;
}

/// Inputs whose products have a standard deviation of about 1. Where memory and not arithmetic is
/// the limit, they are taken in turn from more copies than the cache holds.
template <class T>
class Inputs {
 public:
  Inputs(const cube::Client& client, const Shape& shape) {
    const auto& [m, n, k, batches, layout] = shape;
    const std::size_t bytes = batches * (m + n) * k * sizeof(T);
    const bool is_bound_by_memory = m * n < 300 * (m + n);
    const std::size_t copies =
        is_bound_by_memory ? std::min<std::size_t>(200'000'000 / bytes, 63) + 1 : 1;
    const auto scale = static_cast<float>(std::sqrt(3 / std::sqrt(k)));
    const auto matrices = [&](std::size_t rows, std::size_t columns, char order) {
      const auto items =
          random_array<T>(client, shape.batches * rows * columns, all_.size() + 1, scale);
      const bool is_row_major = order == 'n';
      return cube::Tensor<T>(items, {shape.batches, rows, columns},
                             {rows * columns, is_row_major ? columns : 1, is_row_major ? 1 : rows});
    };
    while (all_.size() < 2 * copies) {
      all_.push_back(matrices(m, k, layout[0]));
      all_.push_back(matrices(k, n, layout[1]));
    }
  }

  void advance() { current_ = (current_ + 2) % all_.size(); }
  [[nodiscard]] const cube::Tensor<T>& a() const { return all_[current_]; }
  [[nodiscard]] const cube::Tensor<T>& b() const { return all_[current_ + 1]; }

 private:
  std::vector<cube::Tensor<T>> all_;
  std::size_t current_ = 0;
};

/// The options for each plan that `--plans` asks for, in the order in which they are ranked.
std::vector<matmul::Options> first_plans(Bench& bench, const matmul::Problem& problem,
                                         matmul::Options options) {
  const std::size_t count = std::stoul(bench.option("plans").value_or("0"));
  std::vector<matmul::Options> all;
  for (const matmul::Plan& plan : matmul::plans_for(problem, bench.client().properties())) {
    options.plan = plan;
    if (all.size() < count && (!options.family || plan.blueprint.family == *options.family))
      all.push_back(options);
  }
  return all;
}

template <class T, class Out = T>
void contest(Bench& bench, const std::string& group, const Shape& shape,
             const Variant& variant = {}) {
  const cube::Client& client = bench.client();
  Inputs<T> inputs(client, shape);
  const std::size_t len = shape.batches * shape.m * shape.n;
  const GuardedOutput<Out> guarded(client, len);
  const cube::Tensor<Out> out(guarded.items(), {shape.batches, shape.m, shape.n});
  const auto reference = client.empty<Out>(len);
  const auto bias = random_array<float>(client, variant.is_fused ? shape.n : 0, 0);
  const CublasMatmul peer(client, shape,
                          {cuda_type<T>, cuda_type<Out>, variant.options.allow_tf32,
                           variant.options.fast_accumulation});

  const auto run_ours = [&](const matmul::Options& options) {
    if (variant.is_fused) {
      matmul::launch(client, inputs.a(), inputs.b(), out, bias_and_gelu(bias), options);
    } else {
      matmul::launch(client, inputs.a(), inputs.b(), out, options);
    }
  };
  const auto run_peer = [&] {
    peer.run(pointer_to(inputs.a()), pointer_to(inputs.b()), pointer_to(reference));
  };
  const Work verify = [&] {
    run_ours(variant.options);
    run_peer();
    const bool is_exact = std::is_same_v<T, float> && !variant.options.allow_tf32;
    const auto wrong = client.zeros<std::size_t>(1);
    cube::launch<compare<Out>>(client, (len + 255) / 256, 256, guarded.items(), reference, bias,
                               is_exact ? 1e-4F : 2e-2F, wrong);
    const std::size_t found = client.read(wrong)[0];
    if (found != 0) throw cube::Error(fmt::format("item {} differs from cuBLAS's", found - 1));
    guarded.require_guards();
  };
  const auto in_turn = [&](const auto& work) {
    return [&inputs, work](const auto&... arguments) {
      inputs.advance();
      work(arguments...);
    };
  };
  const matmul::Problem problem = matmul::describe(inputs.a(), inputs.b(), out, variant.options);
  std::vector<matmul::Options> plans = first_plans(bench, problem, variant.options);
  client.prepare([&] { std::ranges::for_each(plans, run_ours); });
  bench.run({fmt::format("matmul/{}/{}", group, shape.name()), "cuBLAS",
             in_turn([&] { run_ours(variant.options); }), in_turn(run_peer), verify,
             variant.sustained, positive_option(bench, "rounds", Contest().rounds)});

  for (const matmul::Options& options : plans) {
    fmt::print("  {:>10.2f} us  {}\n", time_briefly(client, in_turn([&] { run_ours(options); })),
               options.plan.value_or(matmul::Plan()).to_string());
  }
}

Shape parse_shape(const std::string& text, const std::string& layout) {
  std::vector<std::size_t> sizes;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, 'x');) {
    int size = 0;
    const char* end = part.data() + part.size();
    sizes.push_back(std::from_chars(part.data(), end, size).ptr == end && size > 0 ? size : 0);
  }
  if (sizes.size() == 3) sizes.insert(sizes.begin(), 1);
  if (sizes.size() != 4 || std::ranges::count(sizes, 0) != 0) {
    throw cube::Error(fmt::format("--shape takes MxNxK or BxMxNxK, all above 0, not '{}'", text));
  }
  if (layout.size() != 2 || layout.find_first_not_of("nt") != layout.npos) {
    throw cube::Error(fmt::format("--layout takes nn, nt, tn or tt, not '{}'", layout));
  }
  return {sizes[1], sizes[2], sizes[3], sizes[0], layout};
}

void run_type(Bench& bench, const std::string& group, const std::string& type, const Shape& shape,
              Variant variant = {}) {
  variant.options.allow_tf32 = type == "tf32";
  variant.options.fast_accumulation = type == "fp8-fast";
  if (type == "bf16") {
    contest<bf16>(bench, group, shape, variant);
  } else if (type == "f16") {
    contest<cube::f16>(bench, group, shape, variant);
  } else if (type == "f32" || type == "tf32") {
    contest<float>(bench, group, shape, variant);
  } else if (type == "fp8" || type == "fp8-fast") {
    contest<cube::e4m3, bf16>(bench, group, shape, variant);
  } else {
    throw cube::Error(
        fmt::format("--dtype takes bf16, f16, f32, tf32, fp8 or fp8-fast, not '{}'", type));
  }
}

void run_table(Bench& bench) {
  const Shape usual{4096, 4096, 4096};
  const Shape by_k{4096, 4096, 4096, 1, "nt"};
  const auto only = bench.option("group");
  const auto run = [&](const std::string& group, const std::string& type, const Shape& shape,
                       const Variant& variant = {}) {
    if (only && group != *only) return;
    run_type(bench, group == type ? group : group + "/" + type, type, shape, variant);
  };
  for (const char* type : {"bf16", "f16"}) {
    run("large", type, {2048, 2048, 2048});
    run("large", type, usual, {.sustained = true});
    for (const char* layout : {"nt", "tn", "tt"}) run("large", type, {4096, 4096, 4096, 1, layout});
    run("large", type, {8192, 8192, 8192}, {.sustained = true});
    run("large", type, {4096, 14336, 4096});
    run("large", type, {4096, 4096, 14336});
    bench.print_mean(fmt::format("matmul/large/{}/", type));
  }
  for (const Shape& shape :
       {Shape{1024, 1024, 1024}, Shape{1, 14336, 4096}, Shape{16, 4096, 4096},
        Shape{128, 14336, 4096}, Shape{512, 512, 32768}, Shape{512, 512, 512, 64}}) {
    run("small", "bf16", shape);
  }
  bench.print_mean("matmul/small/");
  run("unaligned", "bf16", {4095, 4097, 4099});
  run("fused", "bf16", usual, {.is_fused = true});
  run("tf32", "tf32", by_k);
  run("fp8", "fp8", by_k);
  run("fp8", "fp8-fast", by_k);
  run("f32", "f32", usual);
  run("ampere", "bf16", usual, {.options = {.family = matmul::Family::Ampere}});
}

/// Layers of published models, in any mixture, against as many rows as a batch may have.
void run_sweep(Bench& bench) {
  constexpr std::array<std::size_t, 24> widths{320,  640,  768,  1024,  1280,  1536,  2048,  2304,
                                               2560, 3072, 3584, 4096,  5120,  5632,  6144,  7168,
                                               8192, 8960, 9216, 11008, 12288, 13824, 14336, 18944};
  std::mt19937 random(std::stoul(bench.option("seed").value_or("1")));
  std::vector<Shape> shapes;
  while (shapes.size() < 100) {
    const std::size_t least = std::size_t{1} << random() % 14;
    const std::size_t m = least + random() % least;
    const std::size_t n = widths[random() % widths.size()], k = widths[random() % widths.size()];
    shapes.push_back({m, n, k, 1, "nt"});
  }
  const cube::Client& client = bench.client();
  client.prepare([&] {
    for (const Shape& shape : shapes) {
      const auto a = client.empty_tensor<bf16>({shape.m, shape.k});
      const auto b = matmul::transposed(client.empty_tensor<bf16>({shape.n, shape.k}));
      const auto out = client.empty_tensor<bf16>({shape.m, shape.n});
      matmul::launch(client, a, b, out);
      for (const matmul::Options& options : first_plans(bench, matmul::describe(a, b, out), {}))
        matmul::launch(client, a, b, out, options);
    }
  });
  for (const Shape& shape : shapes) contest<bf16>(bench, "sweep", shape);
  bench.print_mean("matmul/sweep/");
}

void run_matmul(Bench& bench) {
  if (bench.option("group") == "sweep") return run_sweep(bench);
  const auto shapes = bench.option("shape");
  if (!shapes && !bench.option("dtype") && !bench.option("layout")) {
    run_table(bench);
    if (bench.rows().empty()) throw cube::Error("--group names no group of the table");
    return;
  }
  const std::string type = bench.option("dtype").value_or("bf16");
  const std::string layout = bench.option("layout").value_or(type.starts_with("fp8") ? "nt" : "nn");
  std::istringstream list(shapes.value_or("4096x4096x4096"));
  for (std::string shape; std::getline(list, shape, ',');) {
    run_type(bench, type, type, parse_shape(shape, layout));
  }
}

const Suite matmul_suite("matmul", run_matmul);

}  // namespace
}  // namespace bench
