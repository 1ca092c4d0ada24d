// A kernel in a shared library, behind a C interface that takes DLPack tensors and a stream.
// swiglu.py calls it from PyTorch.
#include <cmath>
#include <cube/cube.hpp>
#include <cube/dlpack.hpp>
#include <map>
#include <mutex>

namespace {

using Matrix = cube::Tensor<float>;

[[cube::kernel]] void swiglu(const Matrix& gate, const Matrix& up, Matrix& out) {
  const std::size_t row = cube::absolute_pos() / out.shape(1);
  const std::size_t column = cube::absolute_pos() % out.shape(1);
  if (row >= out.shape(0)) return;
  const auto at = [&](const Matrix& matrix) {
    return row * matrix.stride(0) + column * matrix.stride(1);
  };
  const float z = gate[at(gate)];
  out[at(out)] = z / (1 + std::exp(-z)) * up[at(up)];
}

void launch_swiglu(const cube::Client& client, const Matrix& gate, const Matrix& up,
                   const Matrix& out) {
  if (gate.rank() != 2 || up.shape() != gate.shape() || out.shape() != gate.shape()) {
    throw cube::Error("swiglu takes matrices of one shape, and was given " +
                      gate.shape().to_string() + ", " + up.shape().to_string() + " and " +
                      out.shape().to_string());
  }
  cube::launch<swiglu>(client, (out.element_count() + 255) / 256, 256, gate, up, out);
}

/// A client holds the compiled kernels, so there is one for each GPU, and it is kept.
cube::Client client_for(const DLTensor& tensor, void* stream) {
  static std::mutex mutex;
  static std::map<int, cube::Client> clients;
  const std::scoped_lock lock(mutex);
  const int gpu = tensor.device.device_id;
  if (!clients.contains(gpu))
    clients.emplace(gpu, cube::Client::open("cuda:" + std::to_string(gpu)));
  return clients.at(gpu).on_stream(stream);
}

/// An exception must not reach the caller, which gets its message. Null means success.
template <class Action>
const char* message_from(const Action& action) {
  thread_local std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

}  // namespace

#pragma GCC visibility push(default)

/// Writes to the caller's matrix.
extern "C" const char* swiglu_into(const DLTensor* gate, const DLTensor* up, const DLTensor* out,
                                   void* stream) {
  return message_from([&] {
    const cube::Client client = client_for(*gate, stream);
    launch_swiglu(client, cube::from_dlpack<float>(client, *gate),
                  cube::from_dlpack<float>(client, *up), cube::from_dlpack<float>(client, *out));
  });
}

/// Hands over a matrix that Cube allocates.
extern "C" const char* swiglu_new(const DLTensor* gate, const DLTensor* up, DLManagedTensor** out,
                                  void* stream) {
  return message_from([&] {
    const cube::Client client = client_for(*gate, stream);
    const Matrix gates = cube::from_dlpack<float>(client, *gate);
    const Matrix result = client.empty_tensor<float>(gates.shape());
    launch_swiglu(client, gates, cube::from_dlpack<float>(client, *up), result);
    *out = cube::to_dlpack(client, result);
  });
}

#pragma GCC visibility pop
