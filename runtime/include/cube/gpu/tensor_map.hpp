// The tensor memory accelerator (TMA), which copies boxes between a tensor and shared memory.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <span>

#include "cube/data/narrow_float.hpp"
#include "cube/data/tensor.hpp"
#include "cube/detail/forms.hpp"
#include "cube/gpu/barrier.hpp"
#include "cube/gpu/swizzle_mode.hpp"

namespace cube {

/// Where a box starts in a tensor, outermost axis first: `{row, column}`.
class BoxPosition {
 public:
  template <std::integral... Coordinates>
    requires(sizeof...(Coordinates) <= max_tensor_map_rank)
  BoxPosition(Coordinates... coordinates)
      : coordinates_{static_cast<std::int32_t>(coordinates)...}, rank_(sizeof...(coordinates)) {}

  /// Adds the next axis, for code that works at any rank.
  void push_back(std::int32_t coordinate) {
    comptime_check(rank_ < max_tensor_map_rank, "a tensor map has at most 5 axes");
    coordinates_[rank_++] = coordinate;
  }

  [[nodiscard]] std::uint32_t rank() const { return rank_; }
  [[nodiscard]] const std::int32_t* data() const { return coordinates_.data(); }

 private:
  std::array<std::int32_t, max_tensor_map_rank> coordinates_;
  std::uint32_t rank_;
};

namespace detail {

/// A launch passes these fields like any others, and the device builds its own form from them.
struct TensorMapFields {
  Slice<std::byte> bytes;
  std::array<std::uint64_t, max_tensor_map_rank> shape{};
  /// In bytes.
  std::array<std::uint64_t, max_tensor_map_rank - 1> strides{};
  [[cube::comptime]] std::array<std::uint32_t, max_tensor_map_rank> box{};
  [[cube::comptime]] std::uint32_t rank = 0;
  [[cube::comptime]] Scalar element = Scalar::U8;
  [[cube::comptime]] SwizzleMode swizzle = SwizzleMode::None;
};

TensorMapFields map_tensor(const BufferView& items, Scalar element, const Dims& shape,
                           const Dims& strides, const Dims& box, SwizzleMode swizzle);

void tensor_load(const TensorMapFields* map, Barrier* barrier, void* shared,
                 const std::int32_t* position, std::uint32_t rank, std::uint32_t cubes);
void __expand_tensor_load(Scope& scope, Value map, Value barrier, Value shared, Value position,
                          Value rank, Value cubes);
void tensor_store(Op op, const TensorMapFields* map, const void* shared,
                  const std::int32_t* position, std::uint32_t rank);
void __expand_tensor_store(Scope& scope, Value op, Value map, Value shared, Value position,
                           Value rank);
void tensor_prefetch(const TensorMapFields* map);
void __expand_tensor_prefetch(Scope& scope, Value map);

/// Shared memory or a mutable slice, of `T` or of lines of it.
template <class Items, class T>
concept WritableNumbers = requires(Items& items) {
  { items.begin() } -> std::convertible_to<void*>;
  requires std::same_as<Lane<std::remove_reference_t<decltype(*items.begin())>>, T>;
};

}  // namespace detail

/// A tensor, with the shape of the boxes that are copied from and to it. It is made on the host,
/// and is a launch argument or any part of one. One unit starts each copy.
///
/// In shared memory a box is row-major with no gaps, and then swizzled. It starts at a multiple of
/// `swizzle_period`. In the tensor, its last coordinate must be a multiple of 16 bytes.
template <Number T>
class TensorMap {
 public:
  using value_type = T;

  /// Describes nothing, for a kernel that does not use it.
  TensorMap() = default;

  /// Throws `Error` unless the tensor has 1 to 5 axes, none of them empty; its last axis is
  /// contiguous; its address, its other strides and the box's rows are multiples of 16 bytes; no
  /// side of the box is over 256; and a swizzled box's rows are exactly `swizzle_span` bytes.
  ///
  /// A map of `tf32` can be made from floats, which loads then round.
  template <class Stored>
    requires std::same_as<Stored, T> || (std::same_as<Stored, float> && std::same_as<T, tf32>)
  TensorMap(const Tensor<Stored>& tensor, const Dims& box, SwizzleMode swizzle = SwizzleMode::None)
      : fields_(detail::map_tensor(tensor.__cube_view(), scalar_of<T>(), tensor.shape(),
                                   tensor.strides(), box, swizzle)) {}

  [[nodiscard]] std::size_t shape(std::size_t axis) const {
    detail::require_index(axis, rank());
    return fields_.shape[axis];
  }

  // These are comptime.
  [[nodiscard]] std::uint32_t rank() const { return fields_.rank; }
  [[nodiscard]] SwizzleMode swizzle() const { return fields_.swizzle; }
  [[nodiscard]] std::uint32_t box(std::size_t axis) const {
    detail::require_index(axis, rank());
    return fields_.box[axis];
  }
  [[nodiscard]] std::uint32_t box_len() const {
    std::uint32_t len = 1;
    for (const std::uint32_t axis : unroll(rank())) len *= fields_.box[axis];
    return len;
  }
  [[nodiscard]] std::uint32_t box_bytes() const { return box_len() * sizeof(T); }

  /// Starts to copy a box to the start of `shared`, with zeros for what lies outside the tensor.
  /// `barrier` must be told to expect `box_bytes()` for it.
  template <detail::WritableNumbers<T> Shared>
  void load(Barrier& barrier, Shared&& shared, const BoxPosition& position) const {
    load_multicast(barrier, shared, position, 0);
  }

  /// The same, to that memory and barrier in each cube of the cluster whose bit is set in `cubes`.
  template <detail::WritableNumbers<T> Shared>
  void load_multicast(Barrier& barrier, Shared&& shared, const BoxPosition& position,
                      std::uint16_t cubes) const {
    detail::tensor_load(&fields_, &barrier, shared.begin(), position.data(), position.rank(),
                        cubes);
  }

  /// Starts to copy a box from the start of `shared`. No coordinate may be negative. What lies
  /// outside the tensor is dropped, but for the rest of the 16 bytes in which a row ends.
  template <class Item>
    requires std::same_as<Lane<Item>, T>
  void store(const Slice<Item>& shared, const BoxPosition& position) const {
    detail::tensor_store(Op::TensorStore, &fields_, shared.begin(), position.data(),
                         position.rank());
  }

  /// As `store`, but adds each float to the tensor's, atomically.
  template <class Item>
    requires std::same_as<Lane<Item>, T> && std::same_as<T, float>
  void add(const Slice<Item>& shared, const BoxPosition& position) const {
    detail::tensor_store(Op::TensorAdd, &fields_, shared.begin(), position.data(), position.rank());
  }

  /// Brings the map itself into the cache, so that the first copy starts sooner.
  void prefetch() const { detail::tensor_prefetch(&fields_); }

 private:
  detail::TensorMapFields fields_;
};

/// Makes one group of this unit's tensor map stores since the last commit.
void commit_stores();
void __expand_commit_stores(Scope& scope);

/// Waits until all but the latest `pending` groups of this unit have read their shared memory,
/// which may then be reused, or the cube end. `pending` is comptime.
void wait_stores_read(std::uint32_t pending = 0);
void __expand_wait_stores_read(Scope& scope, ExpandElement pending);

/// The same, until they have written to their tensors too.
void wait_stores(std::uint32_t pending = 0);
void __expand_wait_stores(Scope& scope, ExpandElement pending);

/// Lets tensor maps and `wgmma` see what this unit has written in any other way.
/// It goes before the barrier that hands the memory over.
void fence_async();
void __expand_fence_async(Scope& scope);

/// The same for shared memory alone. In a kernel that writes global memory, it is much faster.
void fence_async_shared();
void __expand_fence_async_shared(Scope& scope);

}  // namespace cube
