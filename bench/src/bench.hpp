// What a suite uses to time Cube against a peer.
#pragma once

#include <cube/cube.hpp>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace bench {

using Work = std::function<void()>;

/// Two ways to do one job on the GPU. Both queue their work on the client's stream.
struct Contest {
  /// The suite, a slash, and the rest.
  std::string name;
  std::string peer;
  Work run_ours;
  Work run_peer;
  /// Runs ours, and throws unless the result is right.
  Work check;
  /// Whether to time it on a hot card too, which matters where power is the limit.
  bool sustained = false;
  /// Each contender's time is the median of this many bursts.
  unsigned rounds = 15;
  /// It is printed, and not stored.
  std::string remark = {};
};

struct Row {
  std::string name;
  std::string peer;
  double ours_us;
  double peer_us;
};

class Bench {
 public:
  explicit Bench(std::map<std::string, std::string> options) : options_(std::move(options)) {}

  /// The GPU. It is opened on first use, so that a suite that needs none runs anywhere.
  const cube::Client& client();

  /// The value of `--name` on the command line.
  [[nodiscard]] std::optional<std::string> option(const std::string& name) const;

  /// Checks, times and records.
  void run(const Contest& contest);

  /// For what is not timed on the GPU. `remark` is printed, and not stored.
  void record(Row row, const std::string& remark = "");

  /// Of the speeds of the rows whose names start so, without those on a hot card.
  void print_mean(const std::string& prefix) const;

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }

 private:
  std::map<std::string, std::string> options_;
  std::optional<cube::Client> client_;
  std::vector<Row> rows_;
};

/// Constructing one at namespace scope registers a suite.
struct Suite {
  Suite(const std::string& name, void (*run)(Bench&));

  static std::map<std::string, void (*)(Bench&)>& all();
};

double median(std::vector<double> samples);

}  // namespace bench
