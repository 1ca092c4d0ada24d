// The options that the suites of workloads share.
#pragma once

#include <fmt/format.h>

#include <charconv>

#include "bench.hpp"

namespace bench {

template <class Number>
Number positive_option(const Bench& bench, const std::string& name, Number usual) {
  const auto text = bench.option(name);
  if (!text) return usual;
  Number number = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, number).ptr == end && number > 0) return number;
  throw cube::Error(fmt::format("--{} takes a positive number, and not '{}'", name, *text));
}

/// The names that `--workload` gives, or else all.
std::vector<std::string> chosen_workloads(const Bench& bench);

}  // namespace bench
