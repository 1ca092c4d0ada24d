#include "cube/client.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>

#include "client/environment.hpp"
#include "client/queue.hpp"
#include "cpu/cpu_device.hpp"
#include "cube/error.hpp"
#include "cuda/cuda_device.hpp"
#include "expand/limits.hpp"

namespace cube {
namespace detail {

BufferView BufferView::slice(std::size_t first, std::size_t last, std::size_t lane_size) const {
  if (first > last || last > len) {
    throw Error(
        fmt::format("the slice from {} to {} is out of range for length {}", first, last, len));
  }
  return {allocation, address + first * width * lane_size, last - first, width};
}

BufferView BufferView::with_width(std::size_t new_width, std::size_t lane_size) const {
  if (!std::has_single_bit(new_width) || new_width > limits::line_width) {
    throw Error(
        fmt::format("the width of lines in memory must be a power of two up to {}, and is {}",
                    limits::line_width, new_width));
  }
  const std::size_t lanes = len * width;
  const std::size_t offset =
      allocation == nullptr ? 0 : (address - allocation->address()) / lane_size;
  if (lanes % new_width != 0 || offset % new_width != 0) {
    throw Error(
        fmt::format("lines of width {} do not fit {} items at offset {}: both must be "
                    "multiples of the width",
                    new_width, lanes, offset));
  }
  return {allocation, address, lanes / new_width, static_cast<std::uint32_t>(new_width)};
}

namespace {

std::shared_ptr<Device> open_device(std::string_view name) {
  if (name == "cpu") return open_cpu_device();
  if (name == "cuda") return open_cuda_device(0);
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    unsigned ordinal = 0;
    const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), ordinal);
    if (error == std::errc{} && end == name.end()) return open_cuda_device(ordinal);
  }
  throw Error(fmt::format("unknown device '{}': expected cpu, cuda or cuda:N", name));
}

void require_own(const Queue& queue, const BufferView& view) {
  if (view.allocation != nullptr && view.allocation->device() != queue.device().get()) {
    throw Error("this array belongs to another client");
  }
}

}  // namespace
}  // namespace detail

Client Client::open() {
  if (const auto name = detail::environment("CUBE_DEVICE"); !name.empty()) return open(name);
  try {
    return open("cuda");
  } catch (const Error& error) {
    fmt::print(stderr, "cube: using the CPU device: {}\n", error.what());
    return open("cpu");
  }
}

Client Client::open(std::string_view device) {
  return Client(std::make_shared<detail::Queue>(detail::open_device(device)));
}

std::string Client::name() const { return queue_->device()->name(); }
const DeviceProperties& Client::properties() const { return queue_->device()->properties(); }
void* Client::native_stream() const { return queue_->device()->native_stream(); }
void Client::sync() const { queue_->device()->sync(); }

detail::BufferView Client::allocate(std::size_t len, std::size_t item_size) const {
  std::ptrdiff_t size = 0;
  if (__builtin_mul_overflow(len, item_size, &size)) {
    throw Error(fmt::format("cannot allocate {} items of {} bytes: too large", len, item_size));
  }
  auto allocation = std::make_shared<const detail::Allocation>(queue_->device(), size);
  const std::uint64_t address = allocation->address();
  return {std::move(allocation), address, len};
}

void Client::write_bytes(const detail::BufferView& target, const void* bytes,
                         std::size_t size) const {
  detail::require_own(*queue_, target);
  if (size != 0)
    queue_->device()->write(target.address, {static_cast<const std::byte*>(bytes), size});
}

void Client::read_bytes(const detail::BufferView& source, void* bytes, std::size_t size) const {
  detail::require_own(*queue_, source);
  if (size != 0) queue_->device()->read(source.address, {static_cast<std::byte*>(bytes), size});
  sync();
}

}  // namespace cube
