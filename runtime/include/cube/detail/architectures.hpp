// The one table of what each architecture has, holds and does in a cycle.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace cube {

/// What only some devices have. The other built-ins work on all of them.
enum class Feature : std::uint8_t {
  /// `mma::execute` on `e4m3` and `e5m2`.
  Fp8Mma,
  /// `TensorMap`, and barriers that expect bytes.
  TensorMaps,
  StoreMatrices,
  Clusters,
  Wgmma,
  /// `grow_registers` and `shrink_registers`.
  RegisterHandover,
  InlinePtx,
  /// `mma::execute` keeps sums of fp8 to a float's precision. Without it, to 13 bits.
  PreciseFp8Mma,
  /// `overlap_launches` has an effect.
  OverlappingLaunches,
  /// `cmma`, `mma::execute` and `mma::load_matrices`. Only the host device lacks them.
  TensorCores,
};

/// What one multiprocessor does in a cycle while all are busy. They are for ranking kernels.
struct DeviceRates {
  /// Of the device's main memory.
  double memory_bytes = 0;
  /// Multiply-adds: of 16-bit floats in tensor cores, and of floats outside them.
  double tensor_core_products = 0;
  double float_products = 0;

  bool operator==(const DeviceRates&) const = default;
};

namespace detail {

/// A bit for each `Feature`.
using Features = std::uint32_t;

template <class... Each>
constexpr Features features(Each... feature) {
  return ((Features{1} << static_cast<unsigned>(feature)) | ...);
}

inline constexpr Features needs_a_gpu = features(Feature::InlinePtx, Feature::OverlappingLaunches);

/// An architecture, and the GPU that stands for it where no real one is at hand.
struct Architecture {
  unsigned number;
  Features features;
  unsigned multiprocessors, shared_kib, resident_units, resident_cubes;
  DeviceRates rates;
};

/// In rising order. The H100's rate of memory is measured, at 0.86 of its peak. The other rates are
/// from data sheets, with memory scaled likewise.
inline constexpr auto architectures = [] {
  using enum Feature;
  constexpr Features ampere = features(InlinePtx, TensorCores);
  constexpr Features ada = ampere | features(Fp8Mma);
  constexpr Features blackwell =
      ada | features(PreciseFp8Mma, TensorMaps, StoreMatrices, Clusters, OverlappingLaunches);
  constexpr Features hopper = blackwell | features(Wgmma, RegisterHandover);
  // clang-format off
  return std::to_array<Architecture>({
      {  0, ampere,      0,   0, 2048, 32, {12.5, 2048, 128}},  // Any that is not listed
      { 80, ampere,    108, 163, 2048, 32, {11.6, 1024,  64}},  // A100
      { 86, ampere,     84,  99, 1536, 16, { 4.1,  512, 128}},  // A40
      { 87, ampere,     16, 163, 1536, 16, { 8.5, 1024, 128}},  // Jetson AGX Orin
      { 88, ampere,     84,  99, 1536, 16, { 4.1,  512, 128}},  // As sm_86
      { 89, ada,       128,  99, 1536, 24, { 2.7,  512, 128}},  // RTX 4090
      { 90, hopper,    132, 227, 2048, 32, {12.5, 2048, 128}},  // H100 SXM
      {100, blackwell, 148, 227, 2048, 32, {24.0, 2048, 128}},  // B200
      {101, blackwell,  20, 227, 1536, 24, { 7.5, 2048, 128}},  // sm_110, before CUDA 13
      {103, blackwell, 148, 227, 2048, 32, {24.0, 2048, 128}},  // As sm_100
      {107, blackwell, 148, 227, 1024, 16, {24.0, 2048, 128}},  // As sm_100, but for what it holds
      {110, blackwell,  20, 227, 1536, 24, { 7.5, 2048, 128}},  // Jetson Thor
      {120, blackwell, 170,  99, 1536, 24, { 3.8,  512, 128}},  // RTX 5090
      {121, blackwell,  48,  99, 1536, 24, { 2.0,  512, 128}},  // DGX Spark
  });
  // clang-format on
}();

/// An architecture with no row is like the one before it. This recurses, where a loop would not be
/// comptime in a kernel.
constexpr const Architecture& architecture_row(unsigned number,
                                               std::size_t row = architectures.size() - 1) {
  return row == 0 || architectures[row].number <= number ? architectures[row]
                                                         : architecture_row(number, row - 1);
}

}  // namespace detail
}  // namespace cube
