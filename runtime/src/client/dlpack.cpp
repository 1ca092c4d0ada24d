#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>

#include "client/device.hpp"
#include "cube/client/error.hpp"
#include "cube/detail/dlpack_layout.hpp"
#include "ir/ir.hpp"

namespace cube::detail {
namespace {

// The numbers of dlpack.h.
enum Code : unsigned {
  Int = 0,
  Unsigned = 1,
  Float = 2,
  Bfloat = 4,
  Boolean = 6,
  E4m3 = 10,
  E5m2 = 12
};
enum DeviceType : int { Cpu = 1, Cuda = 2, CudaHost = 3, CudaManaged = 13 };

Dims dims_of(std::span<const std::int64_t> numbers, std::string_view what) {
  if (std::ranges::any_of(numbers, [](std::int64_t number) { return number < 0; })) {
    throw Error(fmt::format("the DLPack tensor has a negative number in its {} [{}]", what,
                            fmt::join(numbers, ", ")));
  }
  return std::vector<std::size_t>(numbers.begin(), numbers.end());
}

}  // namespace

DlpackType dlpack_type(Scalar scalar) {
  const unsigned bits = 8 * ir::size_of(scalar);
  if (ir::is_integer(scalar)) return {ir::is_signed(scalar) ? Int : Unsigned, bits, 1};
  switch (scalar) {
    case Scalar::Bool: return {Boolean, bits, 1};
    case Scalar::E4M3: return {E4m3, bits, 1};
    case Scalar::E5M2: return {E5m2, bits, 1};
    case Scalar::BF16: return {Bfloat, bits, 1};
    case Scalar::F16:
    case Scalar::F32:
    case Scalar::F64: return {Float, bits, 1};
    default: throw Error(fmt::format("{} has no DLPack type", ir::name_of(scalar)));
  }
}

std::string dlpack_name(DlpackType type) {
  constexpr std::array names{"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
  const std::string lanes = type.lanes == 1 ? "" : fmt::format("x{}", type.lanes);
  if (type.code == Boolean && type.bits == 8) return "bool" + lanes;
  if (type.code == E4m3) return "float8_e4m3fn" + lanes;
  if (type.code == E5m2) return "float8_e5m2" + lanes;
  return type.code < names.size()
             ? fmt::format("{}{}{}", names[type.code], type.bits, lanes)
             : fmt::format("type {} of {}{} bits", type.code, type.bits, lanes);
}

void require_dlpack_type(DlpackType found, Scalar wanted) {
  if (found == dlpack_type(wanted)) return;
  throw Error(fmt::format("the DLPack tensor holds {}, and {} was asked for", dlpack_name(found),
                          dlpack_name(dlpack_type(wanted))));
}

void require_dlpack_device(const Client& client, int type, int id) {
  const int gpu = client.gpu_index();
  const bool is_own = gpu < 0 ? type == Cpu : type == Cuda && id == gpu;
  if (is_own || type == CudaHost || type == CudaManaged) return;
  const auto name = [](int index) { return index < 0 ? "cpu" : fmt::format("cuda:{}", index); };
  const bool is_known = type == Cpu || type == Cuda;
  throw Error(fmt::format("the DLPack tensor is on another device ({}) than the client ({})",
                          is_known ? name(type == Cpu ? -1 : id) : fmt::format("type {}", type),
                          name(gpu)));
}

DlpackLayout dlpack_layout(int rank, const std::int64_t* shape, const std::int64_t* strides) {
  const auto axes = static_cast<std::size_t>(rank);
  if (axes > max_rank) {
    throw Error(fmt::format("the DLPack tensor has {} axes, and the limit is {}", rank, max_rank));
  }
  DlpackLayout layout{.shape = dims_of({shape, axes}, "shape")};
  layout.strides =
      strides == nullptr ? compact_strides(layout.shape) : dims_of({strides, axes}, "strides");
  require_within(layout.shape, layout.strides, std::numeric_limits<std::ptrdiff_t>::max());
  layout.len = span_of(layout.shape, layout.strides);
  return layout;
}

void make_read_only(const BufferView& view) {
  if (view.allocation != nullptr) view.allocation->make_read_only();
}

bool is_read_only(const BufferView& view) {
  return view.allocation != nullptr && view.allocation->is_read_only();
}

}  // namespace cube::detail
