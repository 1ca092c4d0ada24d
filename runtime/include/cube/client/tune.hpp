// Chooses among ways to do one job by timing them, and remembers the choice on disk.
#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cube/client/client.hpp"

namespace cube {

/// One way to do the job.
struct Candidate {
  /// Results are kept under it, so it should change when the candidate does.
  std::string name;
  /// Queues the job on the client. If this way does not fit the arguments or the device, it throws
  /// `Error` before it changes an output. It is called many times, and keeps no state.
  std::function<void()> run;
};

/// Does the job once, by the fastest candidate that fits, and returns that one's index.
///
/// `key` names the job, and whatever its speed depends on, such as types and rounded sizes. The
/// first call with a key, these candidates' names and this kind of GPU times them all, and waits.
/// During a capture nothing can be timed, so a new key gets the first candidate that fits.
///
/// Throws `Error`, with each candidate's reason, if none fits.
std::size_t tune(const Client& client, std::string_view key, std::span<const Candidate> candidates);
inline std::size_t tune(const Client& client, std::string_view key,
                        std::initializer_list<Candidate> candidates) {
  return tune(client, key, std::span(candidates));
}

struct CandidateTime {
  /// The median on the device.
  double seconds = 0;
  /// Why the candidate has no time. Empty if it has one.
  std::string problem;
};

/// Times each candidate, and leaves every array as it was. It remembers nothing.
std::vector<CandidateTime> time_candidates(const Client& client,
                                           std::span<const Candidate> candidates);

}  // namespace cube
