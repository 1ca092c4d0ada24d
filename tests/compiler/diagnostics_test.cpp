// What the plugin refuses at build time. Clang's -verify checks each message and its line.
#include "workspace.hpp"

namespace {

class Diagnostics : public test::Workspace {
 protected:
  [[nodiscard]] test::Outcome verify(const std::string& code) const {
    write("k.cpp", "#include <cube/cube.hpp>\n" + code);
    return run(R"("$CUBECC" -fsyntax-only -Xclang -verify k.cpp)");
  }
};

TEST_F(Diagnostics, WhatEveryExpansionWouldRefuse) {
  EXPECT_THAT(verify(R"(
    int counter;
    int unseen();
    int helper() { return ++counter; }  // expected-error {{the host's variable 'counter'}}
    int middle() { return helper(); }  // expected-note {{reached from 'middle' here}}
    [[cube::kernel]] void chain(int x) { x = middle(); }  // expected-note {{from kernel 'chain'}}
    [[cube::kernel]] void throws() { throw 1; }  // expected-error {{cannot use 'throw'}}
    [[cube::kernel]] void allocates(int x) { x = *new int; }  // expected-error {{cannot use 'new'}}
    [[cube::kernel]] void jumps() { goto *&&end; end:; }  // expected-error {{a computed 'goto'}}
    [[cube::kernel]] void calls(int x) { x = unseen(); }  // expected-error {{'unseen' has no body}}
    [[cube::kernel]] void duff(int x) {
      switch (x) { case 0: if (x) { case 1:; } }  // expected-error {{'case' inside another}}
    }
    struct Hidden;
    void open(Hidden&);
    void reopen(Hidden& hidden) { for (int i = 0; i < 2; ++i) open(hidden); }
    [[cube::kernel]] void hides(Hidden* hidden, bool x) { if (x) reopen(*hidden); }
    [[cube::kernel]] void unsure([[cube::comptime]] bool x) { if (x) throw 1; }
  )"),
              test::succeeds_quietly());
}

TEST_F(Diagnostics, HabitsFromTheHostAndFromCuda) {
  EXPECT_THAT(verify(R"(
    #include <iostream>
    [[cube::kernel]] void refers(float& total) {}  // expected-warning {{each unit's own copy}}
    [[cube::kernel]] void prints() { std::cout << 1; }  // expected-error {{'cout'; use printf}}
  )"),
              test::succeeds_quietly());
}

TEST_F(Diagnostics, ArgumentsThatDoNotFit) {
  EXPECT_THAT(verify(R"(
    #include <cube/matmul.hpp>
    #include <cube/std.hpp>
    float twice(float);
    [[cube::kernel]] void k(cube::Array<float>& items, int) {}
    // expected-note@* 0+ {{}}
    void start(const cube::Client& client, cube::Tensor<float> floats, cube::Tensor<double> doubles) {
      cube::launch<k>(client, 1, 1, floats);  // expected-error@* {{one argument for each}}
      cube::launch<k>(client, 1, 1, std::vector{1.0F}, 2);  // expected-error@* {{client.create}}
      cube::matmul::launch(client, floats, floats, doubles);  // expected-error {{a result holds}}
      cube::matmul::launch(client, floats, floats, floats, [] {});  // expected-error {{(float sum)}}
      cube::matmul::launch(client, floats, doubles, floats);  // expected-error@* {{both hold}}
      cube::reduce(client, cube::Fold{0, std::plus()}, floats);  // expected-error@* {{identity}}
      cube::reduce(client, cube::Fold{'0', std::plus()}, client.zeros<int>(1));  // expected-error@* {{narrower}}
      cube::map(client, &twice, floats);  // expected-error@* {{call it from a lambda}}
      cube::for_each(client, {2, 2}, [](int) {});  // expected-error@* {{one index per extent}}
      cube::quantized_view<float>(client.zeros<int>(4), floats, 4);  // expected-error@* {{packed words}}
    }
  )"),
              test::succeeds_quietly());
}

TEST_F(Diagnostics, MisplacedAttributes) {
  EXPECT_THAT(verify(R"(
    [[cube::kernel]] int gives() { return 0; }  // expected-error {{a kernel returns void}}
    [[cube::kernel]] int variable;  // expected-error {{only a function can be a kernel}}
    struct Owner { [[cube::kernel]] void method() {} };  // expected-error {{must be static}}
    [[cube::comptime]] int global;  // expected-error {{only a parameter, a field or a local}}
  )"),
              test::succeeds_quietly());
}

TEST_F(Diagnostics, AnUnmarkedKernelAndATwinThatDoesNotFit) {
  EXPECT_THAT(verify(R"(
    void unmarked() {}  // expected-error {{must be marked [[cube::kernel]]}}
    void start(const cube::Client& client) { cube::launch<unmarked>(client, 1, 1); }

    float twice(float x) { return 2 * x; }
    // expected-error@+1 {{takes (cube::Scope&, cube::ExpandElementTyped<float>)}}
    cube::ExpandElement __expand_twice(cube::Scope&, cube::ExpandElementTyped<int> x);
    [[cube::kernel]] void doubles(float x) { x = twice(x); }
  )"),
              test::succeeds_quietly());
}

}  // namespace
