#include "cube/gpu/wgmma.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

#include "builtins/operands.hpp"
#include "ir/forms.hpp"

namespace cube {
namespace detail {
namespace {

/// Every tile is made of blocks with this many rows.
constexpr unsigned core_rows = 8;
constexpr unsigned depth_bytes = 32;
constexpr unsigned max_columns = 256;

void require_groups(Scope& scope) {
  require_feature(scope, Feature::Wgmma, "wgmma");
  require_teams(scope, wgmma::group_units, "wgmma");
}

/// The operand at a pointer to a `GroupOperand`, which reaches `extent` along M or N.
class TileOperand {
 public:
  TileOperand(Scope& scope, std::string_view name, Scalar element, Value fields, unsigned extent)
      : scope_(scope), fields_(fields), size_(ir::size_of(element)) {
    using wgmma::TileLayout;
    const auto known_field = [&](std::size_t offset, const TypeInfo& type) {
      return static_cast<std::uint32_t>(require_known(
          scope, field(offsetof(GroupOperand, layout) + offset, type), "the layout of a tile"));
    };
    const TileLayout layout{
        known_field(offsetof(TileLayout, mn), type::u32),
        known_field(offsetof(TileLayout, k), type::u32),
        static_cast<wgmma::Major>(known_field(offsetof(TileLayout, major), type::u8)),
        static_cast<SwizzleMode>(known_field(offsetof(TileLayout, swizzle), type::u8))};
    const bool by_k = layout.major == wgmma::Major::K;
    const std::uint32_t box_rows = by_k ? layout.mn : layout.k;
    const std::uint32_t span = swizzle_span(layout.swizzle);
    if (!by_k && size_ != 2) twin::refuse(scope, "only a tile of 16-bit numbers can be Major::MN");
    if (box_rows % core_rows != 0 || (by_k ? layout.k : layout.mn) * size_ % span != 0 ||
        layout.mn < extent || layout.k < depth_bytes / size_) {
      twin::refuse(scope,
                   fmt::format("a tile of {}x{} cannot hold the {}x{} of {} in whole boxes, "
                               "which have rows of {} bytes, 8 at a time",
                               layout.mn, layout.k, extent, depth_bytes / size_, name, span));
    }
    form = {element, layout.major, layout.swizzle, static_cast<std::uint16_t>(box_rows)};
    footprint_ = {"the tile", ir::Space::Shared, std::uint64_t{layout.mn} * layout.k * size_,
                  swizzle_period(layout.swizzle)};
    locate(layout, extent);
  }

  /// Expands `use` with the memory, byte and guard of the operand's start.
  Value with_access(FunctionRef<Value(const ir::Ids&)> use) const {
    return branch_on_place(
        scope_, field(offsetof(GroupOperand, tile), type::pointer), [&](Place tile) {
          const Value valid = both(scope_, valid_, check_footprint(scope_, tile, footprint_));
          tile.base = add(scope_, tile.base, twin::cast(scope_, offset_, Scalar::U64));
          return use(byte_operands(scope_, tile, valid));
        });
  }

  ir::TileForm form{};

 private:
  [[nodiscard]] Value field(std::size_t offset, const TypeInfo& type) const {
    return load(scope_, member(fields_, static_cast<std::ptrdiff_t>(offset)), type);
  }

  void locate(const wgmma::TileLayout& layout, unsigned extent) {
    const Value mn = field(offsetof(GroupOperand, mn), type::u32);
    const Value k = field(offsetof(GroupOperand, k), type::u32);
    const bool by_k = layout.major == wgmma::Major::K;
    const unsigned depth = depth_bytes / size_;
    const unsigned span = swizzle_span(layout.swizzle);
    const Value along = multiply(scope_, by_k ? k : mn, lit(size_));
    const Value within = twin::apply(scope_, Op::Rem, along, lit(span));
    const Value box = twin::apply(scope_, Op::Div, along, lit(span));
    offset_ = add(scope_,
                  add(scope_, multiply(scope_, box, lit(form.box_bytes())),
                      multiply(scope_, by_k ? mn : k, lit(span))),
                  within);

    Value fits = both(scope_, less(scope_, mn, lit(layout.mn - extent + 1)),
                      less(scope_, k, lit(layout.k - depth + 1)));
    fits = demand(scope_, fits, "the operand at ({}, {}) reaches beyond its tile", mn, k);
    Value aligned = both(scope_, is_multiple(scope_, mn, core_rows), is_multiple(scope_, k, depth));
    if (!by_k) {
      const unsigned room = span - std::min(span, extent * size_);
      aligned = both(scope_, aligned, less(scope_, within, lit(room + 1)));
    }
    valid_ = both(scope_, fits, demand(scope_, aligned, "no operand can start at ({}, {})", mn, k));
  }

  Scope& scope_;
  Value fields_;
  unsigned size_;
  Footprint footprint_{};
  Value offset_;
  Value valid_;
};

}  // namespace

Value group_zeros(Scope& scope, Value zero, Value columns) {
  require_groups(scope);
  const std::uint64_t n = require_known(scope, columns, "the columns of an accumulator");
  const unsigned step = zero.scalar == Scalar::I32 && n > 32 ? 16 : core_rows;
  if (n == 0 || n > max_columns || n % step != 0) {
    twin::refuse(scope, fmt::format("this accumulator's columns must be a multiple of {} up to {}, "
                                    "and are {}",
                                    step, max_columns, n));
  }
  return broadcast(scope, zero, static_cast<unsigned>(n / 2));
}

Value group_settle(Scope& scope, Value line) {
  return perform(scope, Op::Settle, type_of(scope, line), {to_ir(scope, line)});
}

Value group_product(Scope& scope, Scalar a_type, Scalar b_type, Value a, Value b, Value sums,
                    Value accumulate) {
  const ir::Type type = type_of(scope, sums);
  const TileOperand right(scope, "B", b_type, b, 2U * type.lanes);
  const auto multiply_by = [&](ir::TileForm left, const ir::Ids& left_operands) {
    return right.with_access([&](const ir::Ids& access) {
      ir::Ids operands = access;
      operands.append(ir::Ids{to_ir(scope, sums), to_ir(scope, accumulate)});
      operands.append(left_operands);
      return perform(scope, Op::GroupMma, type, std::move(operands),
                     ir::pack(ir::GroupForm{left, right.form}));
    });
  };
  if (is_pointer(a)) {
    const TileOperand left(scope, "A", a_type, a, wgmma::rows);
    return left.with_access(
        [&](const ir::Ids& operands) { return multiply_by(left.form, operands); });
  }
  const unsigned width = 16 / ir::size_of(a_type);
  if (type_of(scope, a).lanes != width) {
    twin::refuse(scope, fmt::format("a unit holds {} lanes of A, and this line has {}", width,
                                    type_of(scope, a).lanes));
  }
  return multiply_by({.element = a_type}, {to_ir(scope, a)});
}

void group_fence() { device_only("wgmma::fence"); }
void __expand_group_fence(Scope& scope) {
  require_groups(scope);
  perform(scope, Op::GroupFence);
}

}  // namespace detail

void wgmma::commit() { detail::device_only("wgmma::commit"); }
void wgmma::__expand_commit(Scope& scope) {
  detail::require_groups(scope);
  detail::perform(scope, Op::GroupCommit);
}

void wgmma::wait(std::uint32_t /*pending*/) { detail::device_only("wgmma::wait"); }
void wgmma::__expand_wait(Scope& scope, ExpandElement pending) {
  detail::require_groups(scope);
  detail::perform_wait(scope, Op::GroupWait, pending);
}

}  // namespace cube
