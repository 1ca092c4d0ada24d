#include "device_problem.hpp"

#include <fmt/format.h>

namespace bench {
namespace {

void require_output(const Output& output, std::span<const std::byte> actual,
                    std::span<const std::byte> expected, const Tolerance& tolerance) {
  const std::size_t pools = (output.len + tolerance.pooled - 1) / tolerance.pooled;
  const auto sum_of = [&](std::span<const std::byte> bytes, std::size_t pool) {
    const std::size_t end = std::min(output.len, (pool + 1) * tolerance.pooled);
    double sum = 0;
    for (std::size_t i = pool * tolerance.pooled; i < end; ++i) {
      sum += output.number_at(&bytes[i * output.number_size]);
    }
    return sum;
  };

  double magnitude = 0;
  for (std::size_t i = 0; i < pools; ++i) magnitude += std::abs(sum_of(expected, i));
  magnitude /= static_cast<double>(pools);
  if (!std::isnormal(magnitude)) {
    throw cube::Error(fmt::format("the expected numbers have a mean magnitude of {}", magnitude));
  }
  if (std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return;

  std::size_t wrong = 0;
  std::string first;
  for (std::size_t i = 0; i < pools; ++i) {
    const double given = sum_of(actual, i);
    const double wanted = sum_of(expected, i);
    const double allowed = tolerance.relative * std::max(std::abs(wanted), magnitude);
    if (std::abs(given - wanted) <= allowed) continue;
    if (wrong++ == 0) first = fmt::format("number {} is {}, and should be {}", i, given, wanted);
  }
  if (static_cast<double>(wrong) <= tolerance.outliers * static_cast<double>(pools)) return;
  throw cube::Error(fmt::format("{} of {} numbers differ: {}", wrong, pools, first));
}

}  // namespace

DeviceProblem::DeviceProblem(cube::Client client, Problem problem)
    : client_(std::move(client)), problem_(std::move(problem)) {
  for (const auto& argument : problem_.arguments) {
    cube::Array<std::byte>& memory = memory_.emplace_back();
    if (const auto* in = std::get_if<Input>(&argument)) {
      memory = client_.create(std::span(static_cast<const std::byte*>(in->items.get()), in->bytes));
    } else if (const auto* out = std::get_if<Output>(&argument)) {
      memory = client_.empty<std::byte>(out->len * out->number_size);
    }
  }
}

std::vector<std::uint64_t> DeviceProblem::words() const {
  std::vector<std::uint64_t> words;
  for (const auto& argument : problem_.arguments) {
    std::uint64_t word = memory(words.size()).device_address();
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_arithmetic_v<T>) std::memcpy(&word, &value, sizeof(value));
        },
        argument);
    words.push_back(word);
  }
  return words;
}

DeviceProblem::Results DeviceProblem::results_of(const std::function<void()>& launch) const {
  std::vector<cube::Array<std::byte>> outputs;
  for (std::size_t i = 0; i < memory_.size(); ++i) {
    if (std::holds_alternative<Output>(problem_.arguments[i])) outputs.push_back(memory_[i]);
  }
  for (const auto& bytes : outputs) client_.clear(bytes);
  launch();
  Results results;
  for (const auto& bytes : outputs) results.push_back(client_.read(bytes));
  return results;
}

void DeviceProblem::require(const Results& actual, const Results& expected,
                            const Tolerance& tolerance) const {
  std::size_t next = 0;
  for (const auto& argument : problem_.arguments) {
    if (const auto* out = std::get_if<Output>(&argument)) {
      require_output(*out, actual[next], expected[next], tolerance);
      ++next;
    }
  }
}

}  // namespace bench
