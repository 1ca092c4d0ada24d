// What the programs of survey.py use.
#pragma once

#include <boost/math/special_functions.hpp>
#include <boost/math/special_functions/cardinal_b_spline.hpp>
#include <boost/math/special_functions/chebyshev.hpp>
#include <boost/math/special_functions/gegenbauer.hpp>
#include <boost/math/special_functions/jacobi.hpp>
#include <boost/math/special_functions/prime.hpp>
#include <cstdio>
#include <cube/cube.hpp>
#include <random>
#include <string>
#include <vector>

namespace survey {

/// calls.txt says what each is.
struct Point {
  double x, a, b, p, q;
  unsigned n, m;
};

template <class Call>
[[cube::kernel]] void evaluate(Call call, const cube::Array<Point>& points,
                               cube::Array<double>& results) {
  results[cube::unit_pos()] = call(points[cube::unit_pos()]);
}

template <class Call>
std::string verdict_on(Call call) {
  constexpr std::size_t tries = 32;
  constexpr double tolerance = 1e-12;
  std::mt19937 random(1);
  const auto between = [&](double least, double most) {
    return std::uniform_real_distribution(least, most)(random);
  };
  std::vector<Point> points;
  std::vector<double> expected;
  for (std::size_t i = 0; i < tries; ++i) {
    const Point point{
        between(-12, 12), std::exp(between(-2.5, 3.5)), std::exp(between(-2.5, 3.5)), between(0, 1),
        between(0, 1),    unsigned(between(0, 13)),     unsigned(between(0, 4))};
    try {
      expected.push_back(call(point));
      points.push_back(point);
    } catch (const std::exception&) {
      continue;  // It is outside the function's domain.
    }
  }
  if (points.size() < tries / 2) return "has too few points in its domain";

  static const cube::Client client = cube::Client::open();
  const auto results = client.empty<double>(points.size());
  try {
    cube::launch<evaluate<Call>>(client, 1, points.size(), call, client.create(points), results);
    const std::vector<double> computed = client.read(results);
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (std::abs(computed[i] - expected[i]) <= tolerance * std::abs(expected[i])) continue;
      if (computed[i] != expected[i]) return "differs at point " + std::to_string(i);
    }
  } catch (const cube::Error& error) {
    const std::string message = error.what();
    return message.substr(0, message.find('\n'));
  }
  return "agrees";
}

}  // namespace survey

#define COMPARE(...)                                                                 \
  std::printf("%s: %s\n", #__VA_ARGS__, survey::verdict_on([](survey::Point point) { \
                                          const auto [x, a, b, p, q, n, m] = point;  \
                                          return double(boost::math::__VA_ARGS__);   \
                                        }).c_str())
