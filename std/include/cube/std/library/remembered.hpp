#pragma once

#include <cstddef>
#include <deque>
#include <utility>

namespace cube::library {

/// Gives `answer()`, or what it gave when this thread lately asked the same question at this place.
/// It is for choices, such as of a plan, that take longer than a launch.
template <class Question, class Answer>
auto remembered(const Question& question, const Answer& answer) {
  constexpr std::size_t most = 32;
  thread_local std::deque<std::pair<Question, decltype(answer())>> latest;
  for (const auto& [asked, given] : latest) {
    if (asked == question) return given;
  }
  latest.emplace_front(question, answer());
  if (latest.size() > most) latest.pop_back();
  return latest.front().second;
}

}  // namespace cube::library
