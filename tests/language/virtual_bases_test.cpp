#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

struct Root {
  Root(u64& history, u64 start) : log(history), value(start) { log = mix(log, 1, start); }
  Root(const Root&) = default;
  virtual ~Root() { log = mix(log, 2, value); }
  [[nodiscard]] virtual u64 name() const { return 10; }
  [[nodiscard]] virtual u64 kind() const { return 11; }

  u64& log;
  u64 value;
};

struct Left : virtual Root {
  explicit Left(u64& history) : Root(history, 100), left(value + 1) {
    log = mix(log, 3, ask(*this));
  }
  Left(const Left&) = default;
  ~Left() override { log = mix(log, 4, ask(*this)); }
  [[nodiscard]] u64 name() const override { return 20 + left; }
  static u64 ask(const Left& self) {
    return mix(static_cast<const Root&>(self).name(), self.kind(), self.value);
  }

  u64 left;
};

struct Right : virtual Root {
  explicit Right(u64& history) : Root(history, 200) { log = mix(log, 5, kind()); }
  [[nodiscard]] u64 kind() const override { return 30 + value + right; }

  u64 right = 7;
};

struct Diamond : Left, Right {
  Diamond(u64& history, u64 start) : Root(history, start), Left(history), Right(history) {}

  u64 own = 9;
};

struct Lower final : Diamond {
  explicit Lower(u64& history) : Root(history, 300), Diamond(history, 0) {}
  [[nodiscard]] u64 name() const override { return own + padding[1]; }

  u64 padding[3] = {1, 2, 3};
};

TEST_AGAINST_NATIVE(VirtualBases, AreBuiltOnceByTheWholeObject) {
  u64 log = 0;
  {
    Diamond diamond(log, x);
    static_cast<Left&>(diamond).value += y;
    const Diamond copy = diamond;
    const Root& root = static_cast<const Right&>(copy);
    log = mix(log, root.name(), root.kind(), root.value);
  }
  return log;
}

[[gnu::noinline]] const Left* handed_back(const Left* pointer, u64 /*unknown*/) { return pointer; }

TEST_AGAINST_NATIVE(VirtualBases, AreFoundThroughTheDynamicType) {
  u64 log = 0;
  {
    const Left alone(log);
    const Diamond diamond(log, y);
    const Lower lower(log);
    const Left* choices[]{&alone, &diamond, &lower, nullptr};
    for (const Root* root : {choices[x % 4], handed_back(choices[y % 4], x)}) {
      if (root != nullptr) log = mix(log, root->value, root->name(), root->kind());
    }
  }
  return log;
}

// An interface with no data shares the vptr of what derives from it.
struct Source {
  [[nodiscard]] virtual u64 next() const = 0;
};
struct Sized : virtual Source {
  [[nodiscard]] u64 twice() const { return 2 * next(); }
};
struct Counting : virtual Source {
  explicit Counting(u64 first) : count(first), seen(static_cast<const Source&>(*this).next()) {}
  [[nodiscard]] u64 next() const override { return count + 1; }
  u64 count, seen;
};
struct Whole final : Sized, Counting {
  using Counting::Counting;
};

TEST_AGAINST_NATIVE(VirtualBases, MayBeInterfaces) {
  const Whole whole(x);
  return mix(whole.twice(), whole.seen, static_cast<const Source&>(whole).next());
}

struct Tag {
  int number;
};
struct Tagged final : virtual Tag {};

TEST(VirtualBases, MayBeInArguments) {
  Tagged tagged;
  tagged.number = 6;
  EXPECT_TRUE(test::same_as_native([tagged](u64 x, u64 /*y*/) { return x * tagged.number; }));
}

}  // namespace
