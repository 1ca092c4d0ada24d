// The libraries' kernels, as each GPU chooses them, through the real NVRTC. None runs.
#include <cube/algorithms.hpp>
#include <cube/attention.hpp>
#include <cube/matmul.hpp>
#include <cube/products.hpp>
#include <cube/std.hpp>

#include "support.hpp"

namespace {

using cube::Client;
using stand_in::Gpu;

template <class T, class Result>
void multiply(const Client& client, std::size_t m, std::size_t n, std::size_t k,
              const cube::matmul::Options& options = {}) {
  cube::matmul::launch(client, client.empty_tensor<T>({m, k}),
                       cube::matmul::transposed(client.empty_tensor<T>({n, k})),
                       client.empty_tensor<Result>({m, n}), options);
}

void attend(const Client& client, std::size_t size) {
  const auto heads = [&] { return client.empty_tensor<cube::bf16>({8, 8, 1024, size}); };
  const cube::attention::Options options{.mask = cube::attention::causal(),
                                         .log_sum_exp = client.empty_tensor<float>({8, 8, 1024})};
  const auto x = heads(), out = heads();
  cube::attention::forward(client, x, x, x, out, options);
  cube::attention::backward(client, x, x, x, out, x, {heads(), heads(), heads()}, options);
}

void decode(const Client& client) {
  const auto q = client.empty_tensor<cube::f16>({1, 8, 1, 256});
  const auto pages = client.empty_tensor<cube::e4m3>({64, 2, 16, 256});
  cube::attention::forward(
      client, q, pages, pages, q,
      {.key_lengths = client.empty<int>(1), .page_table = client.empty_tensor<int>({1, 64})});
}

void serve(const Client& client) {
  namespace products = cube::products;
  using cube::bf16;
  const auto x = client.empty_tensor<bf16>({512, 512}), y = client.empty_tensor<bf16>({512, 512});
  const auto experts = products::quantize(client, client.empty_tensor<bf16>({4, 512, 512}),
                                          products::Format<bf16>::mxfp4());
  products::linear(client, x, {experts, experts}, y, products::swiglu(),
                   {.offsets = client.empty<int>(5), .gather = client.empty<int>(512)});
  const auto bytes = products::quantize<cube::e4m3>(client, x, products::Block::Of1x128);
  products::linear(client, bytes, bytes, y);
  const auto images = client.empty_tensor<std::int8_t>({8, 9, 9, 32});
  products::convolve(client, images, images, client.empty_tensor<int>({8, 1, 1, 8}));
}

[[cube::kernel]] void load_box(const cube::TensorMap<float>& map, cube::Array<float>& out) {
  cube::SharedMemory<cube::Barrier> barrier(1);
  cube::SharedMemory<float> box(map.box_len(), cube::AlignedTo{128});
  barrier[0].init(1);
  barrier[0].expect_and_arrive(map.box_bytes());
  map.load(barrier[0], box.as_slice_mut(), {0, 0});
  barrier[0].wait(0);
  out[0] = box[0];
}

void launch_all(const Client& client) {
  multiply<cube::bf16, cube::bf16>(client, 4096, 4096, 4096);
  multiply<cube::e4m3, cube::bf16>(client, 512, 512, 512);
  multiply<cube::e5m2, cube::e5m2>(client, 128, 128, 128, {.fast_accumulation = true});
  // These split k, and copy rows that are not aligned.
  multiply<cube::f16, float>(client, 16, 64, 100'000);
  multiply<float, float>(client, 1001, 1001, 1001, {.allow_tf32 = true});
  multiply<float, float>(client, 64, 64, 64);
  attend(client, 128);
  attend(client, 256);
  decode(client);
  serve(client);

  const auto matrix = client.empty_tensor<float>({1024, 1024});
  (void)cube::cast<cube::e4m3>(client, cube::transpose(matrix));
  (void)cube::sum(client, matrix, 0);
  (void)cube::softmax(client, matrix);
  const auto row = client.empty<float>(100'000);
  (void)cube::softmax(client, row);
  (void)cube::inclusive_scan(client, row);
  (void)cube::sort_pairs(client, row, row);
  if (client.properties().has(cube::Feature::TensorMaps))
    cube::launch<load_box>(client, 1, 1, {matrix, {8, 32}}, client.empty<float>(1));
}

class LibraryKernels : public testing::TestWithParam<Gpu> {};

TEST_P(LibraryKernels, Compile) {
  test::on_machine({{GetParam()}}, [] {
    const Client client = Client::open("cuda");
    client.prepare([&] { launch_all(client); });
    EXPECT_GE(test::machine().images.size(), 10);
    // Such calls into the driver reserve gigabytes for their stacks.
    for (const std::string& image : test::machine().images)
      EXPECT_EQ(image.find("__cuda_syscall"), std::string::npos);
  });
}

INSTANTIATE_TEST_SUITE_P(On, LibraryKernels,
                         testing::Values(Gpu{80, 108, 163}, Gpu{89, 128, 99}, Gpu{90, 132, 227},
                                         Gpu{100, 148, 227}, Gpu{120, 170, 99}),
                         [](const auto& gpu) {
                           return "sm_" + std::to_string(gpu.param.architecture);
                         });

}  // namespace
