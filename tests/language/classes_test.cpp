// Classes, their lifetimes, lambdas and templates.
#include <compare>
#include <functional>

#include "support/native.hpp"

// A user's functions and macros may have any name that twins use.
namespace rivals {
struct Operand {
  test::u64 type, scope, result, bits;
};
template <class... Any>
void load(Any...) = delete;
template <class... Any>
void member(Any...) = delete;
template <class... Any>
void store(Any...) = delete;
}  // namespace rivals

namespace {

using test::mix;
using test::u64;

/// Records each step of its life in a log.
class Traced {
 public:
  Traced(u64& log, u64 id) : log_(log), id_(id) { note(1); }
  Traced(const Traced& other) : log_(other.log_), id_(other.id_ + 100) { note(2); }
  Traced(Traced&& other) noexcept : log_(other.log_), id_(std::exchange(other.id_, 0)) { note(3); }
  Traced& operator=(const Traced& other) {
    if (this != &other) id_ = other.id_ + 1000;
    note(4);
    return *this;
  }
  ~Traced() { note(5); }
  [[nodiscard]] u64 id() const { return id_; }

 private:
  void note(u64 step) { log_ = mix(log_, step, id_); }

  u64& log_;
  u64 id_;
};

u64 id_of(Traced copy) { return copy.id(); }  // NOLINT(performance-unnecessary-value-param)

Traced named_result(u64& log, u64 id) {
  Traced result(log, id);
  const Traced other(log, 50);
  if (id % 2 == 0) result = other;
  return result;
}

Traced one_of_two(u64& log, bool first) {
  Traced a(log, 60);
  Traced b(log, 61);
  if (first) return a;
  return b;
}

TEST_AGAINST_NATIVE(Lifetimes, LocalsEndInReverseOnEveryExit) {
  u64 log = 0;
  [&] {
    const Traced outer(log, 1);
    for (unsigned i = 0; i < 4; ++i) {
      const Traced each(log, i);
      if (i == x % 5) continue;
      const Traced pair[2] = {{log, 10}, {log, 11}};
      if (i == y % 7) break;
      if (i == (x + y) % 9) return;
    }
    if (const Traced tested(log, 20); tested.id() > x) log += 1;
  }();
  return log;
}

TEST_AGAINST_NATIVE(Lifetimes, TemporariesEndWithTheirExpressionUnlessBound) {
  u64 log = 0;
  {
    const u64 sum = Traced(log, 1).id() + (x % 2 == 0 ? Traced(log, 2).id() : 0);
    const bool both = y % 2 == 0 && Traced(log, 3).id() == 3;
    const Traced& bound = Traced(log, sum);
    const Traced chosen = x % 3 == 0 ? Traced(log, 4) : bound;
    const u64 passed = id_of(chosen);
    Traced(log, passed + both);  // NOLINT(bugprone-unused-raii)
    while (Traced(log, y %= 4).id() != 0) --y;
  }
  return log;
}

TEST_AGAINST_NATIVE(Lifetimes, ABoundTemporaryEndsOnlyIfItsArmRan) {
  struct Bound {
    const Traced& traced;
  };
  u64 log = 0;
  {
    const Bound bound = x % 2 == 0 ? Bound{Traced(log, 1)} : Bound{Traced(log, y)};
    log = mix(log, bound.traced.id());
  }
  return log;
}

TEST_AGAINST_NATIVE(Lifetimes, TemporariesEndWithinAStatementExpression) {
  u64 log = 0;
  const std::array both{__extension__({ Traced(log, x).id(); }), log};
  return mix(both[0], both[1]);
}

struct Arena {
  alignas(u64) unsigned char bytes[sizeof(u64)];
  bool is_full;
};
struct Placed {
  static void* operator new(std::size_t size, Arena& arena) noexcept {
    return arena.is_full || size > sizeof arena.bytes ? nullptr : arena.bytes;
  }
  u64 number;
};

TEST_AGAINST_NATIVE(Lifetimes, StartWhereAnyPlacementNewSays) {
  Arena arena{{}, x % 2 == 0};
  const Placed* placed = new (arena) Placed{++y};
  return mix(placed != nullptr ? placed->number : 0, y);
}

TEST_AGAINST_NATIVE(Lifetimes, ResultsAreBuiltInPlace) {
  u64 log = 0;
  {
    const Traced first = named_result(log, x);
    const Traced second = one_of_two(log, y % 2 == 0);
  }
  return log;
}

struct Base {
  Base(u64& log, u64 id) : part(log, id) {}
  explicit Base(u64& log) : Base(log, 7) {}
  Traced part;
};

struct Derived : Base {
  using Base::Base;
  Derived(const Derived&) = default;
  Derived& operator=(const Derived&) = default;
  ~Derived() {
    if (part.id() % 2 == 0) return;
    items[0] = part;
  }
  Traced items[2] = {part, part};
};

TEST_AGAINST_NATIVE(Lifetimes, BasesAndMembersFollowTheirObject) {
  u64 log = 0;
  {
    Derived first(log, x);
    const Derived second(log);
    const Derived copy = first;  // NOLINT(performance-unnecessary-copy-initialization)
    if (y % 2 == 0) first = second;
    alignas(Traced) unsigned char storage[sizeof(Traced)];
    std::destroy_at(::new (storage) Traced(log, y));
  }
  return log;
}

struct Version {
  int major = 1;
  float minor = static_cast<float>(major) / 2;
  unsigned parts[2] = {};
  auto operator<=>(const Version&) const = default;
};

TEST_AGAINST_NATIVE(Classes, DefaultedComparisonsAndInitialisers) {
  const Version a{.major = static_cast<int>(x % 3)};
  const Version b(static_cast<int>(y % 3), x % 4 == 0 ? std::nanf("") : 0.5F, {1, 2});
  return mix(a < b, a >= b, a == b, a != Version{}, (a <=> b) == std::partial_ordering::unordered,
             std::is_gt(x <=> y), a.minor * 2);
}

struct Shape {
  virtual ~Shape() = default;
  [[nodiscard]] virtual u64 area() const = 0;
  [[nodiscard]] virtual u64 doubled() const { return 2 * area(); }
};

struct Labelled {
  virtual ~Labelled() = default;
  [[nodiscard]] virtual const Labelled* self() const { return this; }
  [[nodiscard]] virtual u64 label() const { return code; }
  u64 code = 3;
};

struct Square : Shape, Labelled {
  explicit Square(u64 length) : side(length) {}
  [[nodiscard]] u64 area() const override { return side * side; }
  [[nodiscard]] const Square* self() const override { return this; }
  [[nodiscard]] u64 label() const override { return side + Labelled::label(); }
  u64 side;
};

struct Strip final : Shape {
  explicit Strip(u64 strip_length) : length(strip_length) {}
  [[nodiscard]] u64 area() const override { return length; }
  [[nodiscard]] u64 doubled() const override { return Shape::doubled() + 1; }
  u64 length;
};

TEST_AGAINST_NATIVE(Classes, VirtualCallsFollowADeviceChoice) {
  const Square square(x);
  const Strip strip(y);
  const Shape* shapes[] = {&square, &strip};
  const Labelled& labelled = square;
  const Labelled* maybe = y % 2 == 0 ? &square : static_cast<const Square*>(nullptr);
  return mix(shapes[x % 2]->doubled(), labelled.self()->label(), maybe == nullptr,
             static_cast<const Square&>(labelled).side, std::invoke(&Shape::area, *shapes[y % 2]));
}

TEST_AGAINST_NATIVE(Classes, ABoxBuiltInAKernelErasesItsType) {
  const auto make = [&](bool square) {
    return square ? cube::Box<Shape>(Square(x)) : cube::Box<Shape>(Strip(y));
  };
  const cube::Box<Shape> box = make(x % 2 == 0);
  const cube::Box<Labelled> labelled = Square(y);
  return mix(box->doubled(), (*box).area(), labelled->label());
}

class Counter {
 public:
  explicit Counter(u64 start) : count_(start) {}
  [[nodiscard]] auto by_reference() {
    return [this](u64 step) { return count_ += step; };
  }
  [[nodiscard]] auto by_copy() const {
    return [*this]() mutable { return [this] { return ++count_; }(); };
  }
  explicit operator bool() const { return count_ % 2 == 0; }
  static u64 origin() { return start_; }

 private:
  static constexpr u64 start_ = 11;
  mutable u64 count_;
};

TEST_AGAINST_NATIVE(Lambdas, CaptureInEveryWay) {
  Counter counter(x);
  auto copy = counter.by_copy();
  counter.by_reference()(y);
  const u64 items[3] = {x, y, 3};
  const auto [low, high] = std::pair(x % 10, y % 10);
  constexpr u64 scale = 5;
  const auto read = [items, &y, low, sum = low + high](auto... indices) {
    return ((items[indices % 3] * scale + y + low + sum) + ...);
  };
  ++y;
  copy();
  return mix(copy(), read(x, 1U, y), static_cast<bool>(counter), Counter::origin());
}

struct Range {
  u64 first, last;
};

template <Range Bounds, auto Function>
u64 clamped(u64 n) {
  return Function(n < Bounds.first ? Bounds.first : std::min(n, Bounds.last));
}

consteval Range widened(u64 by) { return {10 - by, 10 + by}; }

u64 defined_later(u64 n, Range range = widened(3));

TEST_AGAINST_NATIVE(Functions, TakeConstantsOfAnyKindAndMayBeDefinedLater) {
  return mix(clamped<{3, 900}, [](u64 n) { return n * n; }>(x), defined_later(y), widened(2).last,
             std::source_location::current().line());
}

u64 defined_later(u64 n, Range range) { return n * range.first + range.last; }

u64 power(u64 base, unsigned exponent) {
  return exponent == 0 ? 1 : base * power(base, exponent - 1);
}

TEST_AGAINST_NATIVE(Functions, RecurseOnKnownValues) { return power(x, 5) + power(y, 2); }

TEST_AGAINST_NATIVE(Names, NeverCollideWithThoseOfTwinsOrOfCuda) {
  const rivals::Operand self{x, y, 3, 4};
  const auto sum = [](const rivals::Operand& result) { return result.type + result.scope; };
  const u64 blockIdx = sum(self);
  const u64 f32 = blockIdx ^ self.bits;
  u64 Value = f32 + 1;
  u64 lit = Value * 3;
  u64 failures = lit--;
  const u64 größe = ++failures + Value++;
  const u64 x_ = größe;
  return mix(x_, lit, Value, self.result);
}

[[cube::kernel]] void max(cube::Array<int>& out, int min, int float2) {
  out[0] = min > float2 ? min : float2;
}

u64 namesake(u64 number) { return 3 * number; }
struct HasNamesake {
  static u64 namesake(u64 number) { return number + 1; }
  static u64 both(u64 number) { return mix(::namesake(number), namesake(number)); }
};

TEST_AGAINST_NATIVE(Names, OfAMethodAndOfAFreeFunctionMayBeTheSame) { return HasNamesake::both(x); }

constexpr int when_evaluated(int number) { return std::is_constant_evaluated() ? number : -number; }

TEST_AGAINST_NATIVE(Constants, KeepTheValueThatTheCompilerGaveThem) {
  const int constant = when_evaluated(5);
  return std::min(constant, static_cast<int>(x % 10));
}

TEST(Names, AKernelMayBeCalledMax) {
  const auto out = test::zeros<int>(1);
  test::launch_cube<max>(1, out, 3, 8);
  EXPECT_EQ(test::read(out)[0], 8);
}

template <class Self>
struct Repeating {
  [[nodiscard]] u64 repeat([[cube::comptime]] int times) const {
    u64 total = 0;
    for (int i = 0; i < times; ++i) total += static_cast<const Self&>(*this).step;
    return total;
  }

 private:
  Repeating() = default;
  friend Self;
};

struct Stepper : Repeating<Stepper> {
  explicit Stepper(u64 size) : step(size) {}
  u64 step;
};

TEST_AGAINST_NATIVE(Classes, ABaseReachesItsDerivedClassInAComptimeCall) {
  return mix(Stepper(x).repeat(3), Stepper(7).repeat(2));
}

#pragma clang diagnostic ignored "-Wgnu"

TEST_AGAINST_NATIVE(Extensions, StatementExpressionsElvisAndCaseRanges) {
  const u64 larger = ({
    const u64 a = x % 50;
    a > y ? a : y;
  });
  switch (x % 20) {
    case 0 ... 4: return larger;
    case 9 ... 15: return y++ % 3 ?: y;
    default: return __extension__ 7;
  }
}

TEST_AGAINST_NATIVE(Classes, APointerToAMemberConvertsBetweenBaseAndDerived) {
  struct First {
    u64 a;
  };
  struct Second {
    u64 b, c;
  };
  struct Both : First, Second {};
  const Both both{{1}, {x, y}};
  u64 Second::* const own = x % 3 == 0 ? nullptr : x % 3 == 1 ? &Second::b : &Second::c;
  u64 Both::* const inherited = own;
  return mix(inherited == nullptr ? 0 : both.*inherited,
             static_cast<u64 Second::*>(inherited) == own);
}

}  // namespace

#define scope cannot be used
#define load(...) nor can this
