#include <cube/attention.hpp>

#include "support/device.hpp"

namespace {

namespace attention = cube::attention;
using cube::bf16, cube::Dims, cube::Tensor;
using test::array_of;
using testing::AllOf, testing::HasSubstr;

Tensor<bf16> zeros(const Dims& shape) {
  return {test::zeros<bf16>(cube::library::element_count(shape)), shape};
}

std::string attending(const Dims& q, const Dims& k, const attention::Options& options = {}) {
  return test::error_from(
      [&] { attention::forward(test::client(), zeros(q), zeros(k), zeros(k), zeros(q), options); });
}

TEST(AttentionErrors, ShowTheShapes) {
  EXPECT_THAT(attending({1, 3, 2, 8}, {1, 2, 5, 8}),
              AllOf(HasSubstr("q of [1, 3, 2, 8], k of [1, 2, 5, 8]"), HasSubstr("must divide")));
  EXPECT_THAT(attending({1, 1, 2, 8}, {1, 1, 5, 16}), HasSubstr("the same head size"));
  EXPECT_THAT(attending({1, 1, 2, 12}, {1, 1, 5, 12}), HasSubstr("a multiple of 8 up to 256"));
  EXPECT_THAT(attending({1, 1, 2, 264}, {1, 1, 5, 264}), HasSubstr("a multiple of 8 up to 256"));
  EXPECT_THAT(attending({2, 1, 2, 8}, {1, 1, 5, 8}), HasSubstr("a batch of 2"));
  EXPECT_THAT(attending({1, 2, 8}, {1, 1, 5, 8}),
              HasSubstr("q must be [batch, heads, length, size]"));
  EXPECT_THAT(attending({1, 1, 2, 8}, {1, 1, 5, 8},
                        {.log_sum_exp = test::client().empty_tensor<float>({1, 2})}),
              HasSubstr("needs a log_sum_exp of [1, 1, 2], and it is [1, 2]"));
}

TEST(AttentionErrors, NameTheOptionsThatDoNotFit) {
  const Dims q{1, 1, 2, 8};
  const Tensor<int> table(array_of<int>({0}), {1, 1});
  EXPECT_THAT(attending(q, {1, 1, 4, 8}, {.page_table = table}), HasSubstr("needs key_lengths"));
  EXPECT_THAT(attending(q, {1, 1, 6, 8}, {.key_lengths = array_of<int>({1}), .page_table = table}),
              HasSubstr("a power of two"));
  EXPECT_THAT(attending(q, q, {.sinks = test::zeros<float>(2)}), HasSubstr("must be 1 sinks"));
  EXPECT_THAT(attending(q, q, {.plan = {.step = 24}}), HasSubstr("a multiple of 16"));
  EXPECT_THAT(
      attending({1, 2, 2, 8}, q,
                {.score = attention::soft_cap(1).then(attention::alibi(test::zeros<float>(1)))}),
      HasSubstr("slopes, can serve only 1 heads"));
}

TEST(AttentionErrors, RefuseASurveyOfOtherShapes) {
  const Dims q{1, 1, 2, 8}, k{1, 1, 4, 8};
  attention::Options options{.mask = [](int query, int key) { return key != query; }};
  options.mask = attention::causal() & attention::surveyed(test::client(), q, k, options);
  EXPECT_THAT(attending(q, {1, 1, 5, 8}, options), HasSubstr("for 4 keys cannot serve 5"));
  EXPECT_THAT(attending({1, 1, 1, 8}, k, options), HasSubstr("for 2 queries cannot serve 1"));
  EXPECT_EQ(attending({2, 3, 2, 8}, {2, 1, 4, 8}, options), "no error");
}

TEST(AttentionErrors, OnTheDeviceAreFailedChecks) {
  const Dims q{1, 1, 1, 8}, k{2, 1, 4, 8};
  const auto paged = [&](int length, int page) {
    return attending(q, k,
                     {.key_lengths = array_of<int>({length}),
                      .page_table = {{array_of<int>({1, page}), {1, 2}}}});
  };
  EXPECT_EQ(paged(4, -1), "no error");
  EXPECT_THAT(paged(5, 2), HasSubstr("names page 2, and there are 2"));
  EXPECT_THAT(paged(9, 0), HasSubstr("a length of 9, and room for 8 keys"));
  EXPECT_THAT(attending({3, 1, 8}, {1, 1, 4, 8}, {.query_offsets = array_of<int>({0, 4})}),
              HasSubstr("offsets of 0 and then 4"));
  EXPECT_THAT(paged(-1, 0), HasSubstr("a length of -1,"));
  EXPECT_THAT(
      attending(q, {1, 1, 4, 8}, {.mask = attention::documents({test::zeros<int>(3), {3}})}),
      HasSubstr("documents has no id for key 3"));
}

TEST(AttentionErrors, InAUsersFunctionNameItsLine) {
  const attention::Score score = [bias = test::zeros<float>(3)](float x, attention::Position at) {
    return x + bias[at.key];
  };
  EXPECT_THAT(attending({1, 1, 1, 8}, {1, 1, 4, 8}, {.score = score}),
              AllOf(testing::StartsWith(__FILE__), HasSubstr("index 3 is out of range")));
}

TEST(AttentionErrors, SayWhatTheBackwardPassLacks) {
  const Dims shape{1, 1, 2, 8};
  const auto x = zeros(shape);
  const auto differentiating = [&](const attention::Options& options) {
    return test::error_from([&] {
      attention::backward(test::client(), x, x, x, x, x, {zeros(shape), zeros(shape), zeros(shape)},
                          options);
    });
  };
  EXPECT_THAT(differentiating({}), HasSubstr("needs the log_sum_exp"));
  EXPECT_THAT(differentiating({.score = [](float score) { return score; },
                               .log_sum_exp = test::client().empty_tensor<float>({1, 1, 2})}),
              HasSubstr("the score's derivative"));
  const auto shared = zeros(shape);
  EXPECT_THAT(test::error_from([&] {
                attention::backward(test::client(), x, x, x, x, x, {zeros(shape), shared, shared},
                                    {.log_sum_exp = test::client().empty_tensor<float>({1, 1, 2})});
              }),
              HasSubstr("a result over another"));
}

}  // namespace
