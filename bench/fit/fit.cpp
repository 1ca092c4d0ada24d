// Fits the constants of matmul's cost model to the times that `cube-bench matmul --plans` printed.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cube/client.hpp>
#include <cube/error.hpp>
#include <fstream>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>

#include "cost_model.hpp"

namespace {

namespace matmul = cube::matmul;
using matmul::detail::Costs;
using Constants = std::array<double, sizeof(Costs) / sizeof(double)>;

struct Trial {
  matmul::Plan plan;
  double us;
};

struct Shape {
  std::string name;
  matmul::Problem problem;
  double peer_us;
  /// The fastest is first.
  std::vector<Trial> trials;
};

matmul::Problem sweep_problem(std::size_t m, std::size_t n, std::size_t k) {
  const matmul::Storage aligned{.alignment = 128, .line_width = 8};
  return {cube::Scalar::BF16, 2, 2, 1, m, n, k, aligned, aligned, aligned};
}

/// Plans that the library no longer lists are left out.
std::vector<Shape> read_shapes(std::istream& lines, const cube::DeviceProperties& device) {
  const std::regex of_shape(R"(matmul/sweep/((\d+)x(\d+)x(\d+)).*\(([\d.]+) us\))");
  const std::regex of_plan(R"(^ +([\d.]+) us  (.*\S))");
  std::vector<Shape> shapes;
  std::map<std::string, matmul::Plan> listed;
  std::smatch match;
  for (std::string line; std::getline(lines, line);) {
    if (std::regex_search(line, match, of_shape)) {
      const auto problem =
          sweep_problem(std::stoul(match[2]), std::stoul(match[3]), std::stoul(match[4]));
      shapes.push_back({match[1], problem, std::stod(match[5]), {}});
      listed.clear();
      for (const matmul::Plan& plan : matmul::plans_for(problem, device))
        listed.emplace(plan.to_string(), plan);
    } else if (std::regex_search(line, match, of_plan) && listed.contains(match[2])) {
      shapes.back().trials.push_back({listed.at(match[2]), std::stod(match[1])});
    }
  }
  std::erase_if(shapes, [](const Shape& shape) { return shape.trials.empty(); });
  if (shapes.empty()) throw cube::Error("the input has no plans of cube-bench's matmul sweep");
  for (Shape& shape : shapes) std::ranges::sort(shape.trials, {}, &Trial::us);
  return shapes;
}

class Fit {
 public:
  Fit(std::vector<Shape> shapes, const cube::DeviceProperties& device)
      : shapes_(std::move(shapes)), device_(device) {}

  /// Tries each constant up and down in turn, by ever smaller factors.
  void improve() {
    double least = loss();
    for (const double factor : {1.5, 1.2, 1.07, 1.02}) {
      for (double before = INFINITY; least < 0.999 * before;) {
        before = least;
        for (double& constant : constants_) {
          for (const double change : {factor, 1 / factor}) {
            constant *= change;
            if (const double now = loss(); now < least)
              least = now;
            else
              constant /= change;
          }
        }
      }
    }
  }

  /// Shows the shapes for which the model's choice is slow, and the means.
  void report() const {
    double of_best = 0, of_peer = 0;
    for (const Shape& shape : shapes_) {
      const Trial& best = shape.trials.front();
      const Trial chosen = std::ranges::min(
          shape.trials, {}, [&](const Trial& trial) { return cycles(shape, trial); });
      of_best += std::log(best.us / chosen.us) / static_cast<double>(shapes_.size());
      of_peer += std::log(shape.peer_us / chosen.us) / static_cast<double>(shapes_.size());
      if (std::min(best.us, shape.peer_us) > 0.93 * chosen.us) continue;
      fmt::print("{}: the peer takes {} us\n  {} us: {}\n  {} us: {}\n", shape.name, shape.peer_us,
                 chosen.us, chosen.plan.to_string(), best.us, best.plan.to_string());
    }
    fmt::print(
        "For {} shapes the choice has {:.3f} of the best plan's speed, and {:.3f} of the peer's\n",
        shapes_.size(), std::exp(of_best), std::exp(of_peer));
  }

  /// The text of cost_model.hpp, with the new numbers.
  [[nodiscard]] std::string rewritten(std::istream& header) const {
    std::string text;
    std::size_t next = 0;
    for (std::string line; std::getline(header, line); text += line + '\n') {
      if (line.starts_with("  double "))
        line = fmt::format("{}= {:.4g};", line.substr(0, line.find('=')), constants_.at(next++));
    }
    return text;
  }

 private:
  [[nodiscard]] double cycles(const Shape& shape, const Trial& trial) const {
    return matmul::detail::cycles_of(shape.problem, trial.plan, device_,
                                     std::bit_cast<Costs>(constants_));
  }

  /// Three things count. One is the time lost by a choice that wavers among the plans that the
  /// model puts close together, with large losses counting extra. One is the error of the times,
  /// which keeps the constants true to their names, and so of use for other types. And a constant
  /// that the times say little about stays where it was.
  [[nodiscard]] double loss() const {
    constexpr double wavering = 0.02, large_loss = 0.05, truth = 4, inertia = 2e-4;
    constexpr double cycles_in_us = 1755;
    double sum = 0;
    for (const Shape& shape : shapes_) {
      double chances = 0, lost = 0, error = 0;
      for (const Trial& trial : shape.trials) {
        const double us = cycles(shape, trial) / cycles_in_us, best = shape.trials.front().us;
        const double chance = std::pow(best / us, 1 / wavering), loss = std::log(trial.us / best);
        chances += chance;
        lost += chance * loss * (1 + loss / large_loss);
        error += std::pow(std::log(us / trial.us), 2) / static_cast<double>(shape.trials.size());
      }
      sum += (lost / chances + truth * error) / static_cast<double>(shapes_.size());
    }
    const auto old = std::bit_cast<Constants>(Costs());
    for (std::size_t i = 0; i < old.size(); ++i)
      sum += inertia * std::pow(std::log(constants_[i] / old[i]), 2);
    return sum;
  }

  std::vector<Shape> shapes_;
  cube::DeviceProperties device_;
  Constants constants_ = std::bit_cast<Constants>(Costs());
};

void run(std::span<char*> arguments) {
  if (arguments.size() > 1 || (!arguments.empty() && arguments[0][0] == '-')) {
    throw cube::Error(
        "usage: cube-fit [HEADER] < TIMES. It rates the model on the times of `cube-bench matmul "
        "--group sweep --plans COUNT` on Hopper. Given the header, it first refits that");
  }
  const cube::DeviceProperties device = cube::Client::open("cpu:sm_90").properties();
  Fit fit(read_shapes(std::cin, device), device);
  if (!arguments.empty()) {
    std::ifstream header(arguments[0]);
    if (!header) throw cube::Error(fmt::format("cannot read {}", arguments[0]));
    fit.improve();
    const std::string text = fit.rewritten(header);
    if (!(std::ofstream(arguments[0]) << text << std::flush))
      throw cube::Error(fmt::format("cannot write {}", arguments[0]));
  }
  fit.report();
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cube-fit: %s\n", error.what());
    return 2;
  }
}
