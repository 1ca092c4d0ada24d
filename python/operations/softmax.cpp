#include "support.hpp"

using Floats = TensorOf<float, double, cube::f16, cube::bf16, cube::e4m3, cube::e5m2>;

[[cube::export]] Floats softmax(const cube::Client& client, const Floats& x, int axis) {
  const auto along_axis = [&]<class T>(const cube::Tensor<T>& input) -> Floats {
    const auto index = static_cast<int>(axis_of("softmax", input.shape(), axis));
    auto result = client.empty_tensor<T>(input.shape());
    cube::softmax_into(client, cube::transpose(result, index, -1),
                       cube::transpose(input, index, -1));
    return result;
  };
  return std::visit(along_axis, x);
}
