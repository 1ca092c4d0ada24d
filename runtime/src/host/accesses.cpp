// Loads and stores. Each is one scalar or one vector where its index allows, and else a gather.
#include <fmt/format.h>

#include "host/effects.hpp"

namespace cube::detail::host {
namespace {

constexpr unsigned cache_line = 64;

class Access {
 public:
  Access(Gang& gang, ir::Id id)
      : gang_(gang),
        id_(id),
        item_(item_of(gang.kernel, gang.kernel[id])),
        memory_(gang.kernel[id].operands[0]),
        tag_(memory_tag(gang.kernel, memory_)),
        is_woven_(gang.lanes != 0 && gang.layout.woven.contains(memory_)) {
    if (is_store()) {
      for (const Term& number : gang.line(id, 3))
        stored_.push_back(item_.scalar == Scalar::Bool ? code_.resize(number, "i8", false)
                                                       : number);
    } else {
      while (loaded_.size() < item_.lanes)
        loaded_.push_back(code_.slot({number_.element, gang.kind_of(id).lanes}));
    }
  }

  void make() {
    for (const Slot& slot : loaded_) code_.set(slot, constant(slot.kind, 0));
    const Term guard = gang_.number(id_, 2);
    mask_ = guard.is_vector() ? code_.both(gang_.active(), guard) : gang_.active();
    code_.when(
        guard.is_vector() ? code_.any(mask_) : guard, [&] { make_unguarded(); }, Odds::Usually);
    if (is_store()) return;
    Terms numbers;
    for (const Slot& slot : loaded_) {
      Term number = code_.get(slot);
      if (guard.is_vector()) number = code_.select(guard, number, constant(number.kind, 0));
      numbers.push_back(item_.scalar == Scalar::Bool ? code_.resize(number, "i1", false) : number);
    }
    gang_.define(id_, numbers);
  }

 private:
  [[nodiscard]] bool is_store() const { return gang_.kernel[id_].op == Op::Store; }
  [[nodiscard]] bool has_masks() const { return gang_.layout.processor.set.has_masks; }
  [[nodiscard]] bool index_is_signed() const {
    return ir::is_signed(gang_.kernel[gang_.kernel[id_].operands[1]].type.scalar);
  }

  void make_unguarded() {
    const bool is_anywhere = gang_.kernel.memory(memory_).space == ir::Space::Anywhere;
    const bool is_own = gang_.divergence[memory_].varies;
    const auto step = gang_.divergence.step_for(id_, 1);
    const bool is_one_place = step == 0 && (!is_own || is_woven_);
    if (!is_one_place && (is_own || step != (is_anywhere ? item_.size() : 1))) return scatter();

    const Progression index = gang_.widened(*gang_.progression(id_, 1), "i64", index_is_signed());
    const auto directly = [&] {
      const std::uint64_t stride = item_.size() * (is_woven_ ? gang_.lanes : 1);
      const Term pointer = is_anywhere ? code_.convert("inttoptr", index.first, "ptr")
                                       : code_.offset(gang_.start_of(memory_), index.first, stride);
      if (is_woven_) return across_lanes(pointer);
      is_one_place ? at_one_place(pointer) : side_by_side(pointer);
    };
    const bool needs_all = !is_one_place && !has_masks();
    code_.when(
        needs_all ? code_.both(index.holds, code_.all(mask_)) : index.holds, directly,
        [&] { scatter(); }, Odds::Usually);
  }

  /// Of the lanes that store there, the last has its way.
  void at_one_place(const Term& pointer) {
    for (unsigned i = 0; i < item_.lanes; ++i) {
      const Term place = code_.offset(pointer, i64(i), size_);
      if (!is_store()) {
        code_.set(loaded_[i], code_.load(number_, place, tag_));
      } else if (stored_[i].is_vector()) {
        code_.store(code_.lane(stored_[i], code_.last_lane(mask_)), place, tag_);
      } else {
        code_.store(stored_[i], place, tag_);
      }
    }
  }

  /// No other thread sees a local memory, so idle lanes can be written back.
  void across_lanes(const Term& pointer) {
    for (unsigned i = 0; i < item_.lanes; ++i) {
      const Term place = code_.offset(pointer, i64(i), size_ * gang_.lanes);
      const Term held = code_.load({number_.element, gang_.lanes}, place, tag_);
      is_store() ? code_.store(code_.select(mask_, stored_[i], held), place, tag_)
                 : code_.set(loaded_[i], held);
    }
  }

  /// A mask costs something even where it is full: AMD's processors do not prefetch for such loads.
  void side_by_side(const Term& pointer) {
    const unsigned count = item_.lanes;
    const Kind all{number_.element, gang_.lanes * count};
    const auto in_whole_or_part = [&](Body whole, FunctionRef<void(const Term&)> part) {
      const auto masked = [&] {
        part(code_.shuffle({mask_}, all.lanes, [&](unsigned i) { return i / count; }));
      };
      has_masks() ? code_.when(code_.all(mask_), whole, masked, Odds::Usually) : whole();
    };
    if (is_store()) {
      Terms vectors;
      for (const Term& number : stored_) vectors.push_back(code_.spread(number, gang_.lanes));
      const Term items = code_.shuffle(
          vectors, all.lanes, [&](unsigned i) { return i % count * gang_.lanes + i / count; });
      in_whole_or_part([&] { store_whole(items, pointer); },
                       [&](const Term& mask) {
                         code_.call({}, fmt::format("llvm.masked.store.{}.p0", all.suffix()),
                                    {items, pointer, i32(size_), mask}, "", tag_);
                       });
      return;
    }
    const auto deal = [&](const Term& items) {
      for (unsigned i = 0; i < count; ++i) {
        const auto source = [&](unsigned lane) { return lane * count + i; };
        code_.set(loaded_[i], code_.shuffle({items}, gang_.lanes, source));
      }
    };
    in_whole_or_part([&] { deal(load_whole(all, pointer)); },
                     [&](const Term& mask) {
                       deal(code_.call(all, fmt::format("llvm.masked.load.{}.p0", all.suffix()),
                                       {pointer, i32(size_), mask, constant(all, 0)}, "", tag_));
                     });
  }

  /// A kernel that is written for a GPU walks many rows at once, and leaves the rest of each to
  /// later gangs. The processor does not foresee that by itself.
  Term load_whole(Kind kind, const Term& pointer) {
    constexpr unsigned ahead = 2048, to_second_level = 2;
    if (gang_.kernel.memory(memory_).space == ir::Space::Global) {
      for (unsigned byte = 0; byte < kind.lanes * size_; byte += cache_line) {
        code_.call(
            {}, "llvm.prefetch.p0",
            {code_.offset(pointer, i64(ahead + byte)), i32(0), i32(to_second_level), i32(1)});
      }
    }
    return code_.load(kind, pointer, tag_);
  }

  /// What lies far into an output will have left the caches before anyone reads it. Writing whole
  /// cache lines of it straight to memory saves reading them first.
  void store_whole(const Term& items, const Term& pointer) {
    constexpr unsigned cached_bytes = 16 << 20;
    const auto as_usual = [&] { code_.store(items, pointer, tag_); };
    if (!gang_.layout.outputs.contains(memory_) || gang_.lanes * item_.size() % cache_line != 0)
      return as_usual();
    const Term address = code_.convert("ptrtoint", pointer, "i64");
    const Term start = code_.convert("ptrtoint", gang_.start_of(memory_), "i64");
    const Term is_far = code_.compare("uge", code_.apply("sub", address, start), cached_bytes);
    const Term is_aligned = code_.compare("eq", code_.apply("urem", address, cache_line), 0);
    code_.when(
        code_.both(is_far, is_aligned), [&] { code_.store_past_caches(items, pointer, tag_); },
        as_usual);
    gang_.module.passes_caches = true;
  }

  Term woven_pointers() {
    const Term index = code_.resize(gang_.number(id_, 1), "i32", index_is_signed());
    const Term first = code_.apply("mul", index, item_.lanes * gang_.lanes);
    return code_.offset(gang_.start_of(memory_),
                        code_.apply("add", first, steps({"i32", gang_.lanes})), size_);
  }

  void scatter() {
    const Term items = is_woven_ ? woven_pointers() : pointer_for(gang_, id_, 0, item_.size());
    const Kind kind{number_.element, gang_.lanes};
    // Elsewhere a mask would take a branch for each lane, so idle lanes go to a place of no
    // account.
    const bool takes_mask = has_masks() && size_ >= 4;
    const Term spare = takes_mask ? Term{} : code_.allocate(size_, size_);
    const Term mask = takes_mask ? mask_ : constant(mask_.kind, 1);
    const std::string types = kind.suffix() + '.' + items.kind.suffix();
    for (unsigned i = 0; i < item_.lanes; ++i) {
      Term places = code_.offset(items, i64(i), is_woven_ ? size_ * gang_.lanes : size_);
      if (!takes_mask) places = code_.select(mask_, places, spare);
      if (is_store()) {
        code_.call({}, "llvm.masked.scatter." + types,
                   {code_.spread(stored_[i], gang_.lanes), places, i32(size_), mask}, "", tag_);
      } else {
        code_.set(loaded_[i], code_.call(kind, "llvm.masked.gather." + types,
                                         {places, i32(size_), mask, constant(kind, 0)}, "", tag_));
      }
    }
  }

  Gang& gang_;
  Code& code_ = gang_.code;
  ir::Id id_;
  ir::Type item_;
  /// One number, as memory holds it.
  Kind number_{item_.scalar == Scalar::Bool ? "i8" : element_of(item_.scalar)};
  unsigned size_ = ir::size_of(item_.scalar);
  ir::Id memory_;
  std::string tag_;
  bool is_woven_;
  Term mask_;
  Terms stored_;
  std::vector<Slot> loaded_;
};

}  // namespace

Term pointer_for(Gang& gang, ir::Id id, std::size_t operand, std::uint64_t item_size) {
  const ir::Ids& operands = gang.kernel[id].operands;
  const bool is_signed = ir::is_signed(gang.kernel[operands[operand + 1]].type.scalar);
  const Term index = gang.code.resize(gang.number(id, operand + 1), "i64", is_signed);
  if (gang.kernel.memory(operands[operand]).space == ir::Space::Anywhere)
    return gang.code.convert("inttoptr", index, "ptr");
  return gang.code.offset(gang.own_start_of(operands[operand]), index, item_size);
}

void load(Gang& gang, ir::Id id) { Access(gang, id).make(); }
void store(Gang& gang, ir::Id id) { Access(gang, id).make(); }

}  // namespace cube::detail::host
