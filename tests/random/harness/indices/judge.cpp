// Launches each trial, and holds the error and the memory to the prediction.
#include <string>

#include "trial.hpp"

namespace fuzz::indices {
namespace {

using std::to_string;

/// Such as `with units 0..4 of 4, (buffer 0[16..21], 7)`.
std::string describe_trial(const Program& program, const Trial& trial) {
  std::string list;
  for (std::size_t i = 0; i < program.items.size(); ++i) {
    const auto& [number, buffer, start, len, is_whole] = trial.arguments[i];
    if (i > 0) list += ", ";
    if (program.items[i] == nullptr) {
      list += to_string(number);
    } else {
      list += std::string(is_whole ? "whole " : "") + "buffer " + to_string(buffer) + "[" +
              to_string(start) + ".." + to_string(start + len) + "]";
    }
  }
  const auto& [cubes, per_cube, first, last] = trial.units;
  return "with units " + to_string(first) + ".." + to_string(last) + " of " +
         to_string(cubes * per_cube) + " and (" + list + ")";
}

/// What follows the file's name in Cube's error.
std::string message_for(const model::Stray& stray) {
  const std::string place = ":" + to_string(stray.line) + ": ";
  const std::string first = to_string(stray.first);
  const std::string second = to_string(stray.second);
  switch (stray.kind) {
    case model::Stray::Kind::Index:
      return place + "index " + first + " is out of range for length " + second;
    case model::Stray::Kind::Row:
      return place + "access to an array or slice that is itself out of range";
    case model::Stray::Kind::SliceEnd:
      return place + "a slice that ends at " + first + " is out of range for length " + second;
    case model::Stray::Kind::SliceStart:
      return place + "a slice starts at " + first + ", after its end at " + second;
  }
  return {};
}

/// Each function that returns a string says what is wrong, or nothing.
class Launch {
 public:
  Launch(const cube::Client& client, const Program& program, const Trial& trial)
      : client_(client),
        program_(program),
        trial_(trial),
        buffers_(program.items.size()),
        results_(client.zeros<u64>(trial.units.cubes * trial.units.per_cube)) {
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      if (program.items[i] != nullptr) upload(i);
    }
    std::vector<KernelArgument> arguments;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const Argument& given = trial.arguments[i];
      arguments.push_back(
          {given.number, program.items[i] != nullptr ? bytes_of(given) : cube::Array<std::byte>()});
    }
    program.launch(client, trial.units, results_, arguments.data());
    try {
      client.sync();
    } catch (const cube::Error& error) {
      error_ = error.what();
    }
  }

  [[nodiscard]] std::string compare(const Prediction& prediction) const {
    std::string wrong = compare_error(prediction.record.strays);
    for (std::size_t i = 0; i < buffers_.size() && wrong.empty(); ++i) {
      if (program_.items[i] != nullptr) wrong = compare_buffer(i, prediction.buffers[i]);
    }
    return wrong.empty() ? compare_results(prediction.results) : wrong;
  }

 private:
  struct Buffer {
    /// The first item of the model's buffer that the device has.
    std::size_t start = 0;
    cube::Array<std::byte> bytes;
  };

  void upload(std::size_t buffer) {
    const std::size_t size = program_.items[buffer]->size;
    std::vector<const Argument*> users;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const Argument& given = trial_.arguments[i];
      if (program_.items[i] != nullptr && given.buffer == buffer) users.push_back(&given);
    }
    const bool is_whole = users.size() == 1 && users[0]->is_whole;
    const std::size_t start = is_whole ? users[0]->start : 0;
    const std::size_t len = is_whole ? users[0]->len : buffer_items;
    buffers_[buffer] = {
        start, client_.create(std::span(trial_.buffers[buffer]).subspan(start * size, len * size))};
  }

  [[nodiscard]] cube::Array<std::byte> bytes_of(const Argument& array) const {
    const std::size_t size = program_.items[array.buffer]->size;
    const Buffer& buffer = buffers_[array.buffer];
    const std::size_t first = (array.start - buffer.start) * size;
    return cube::Array<std::byte>(buffer.bytes.slice_mut_unsafe(first, first + array.len * size));
  }

  [[nodiscard]] std::string compare_error(const std::set<model::Stray>& strays) const {
    const std::string said = error_.empty() ? "there is no error" : "the error is '" + error_ + "'";
    if (strays.empty()) return error_.empty() ? "" : said + ", and the model has no stray";
    for (const model::Stray& stray : strays) {
      if (error_.find(message_for(stray) + ", in kernel") != std::string::npos) return "";
    }
    return said + ", and the model's first stray of " + to_string(strays.size()) + " is at line " +
           message_for(*strays.begin()).substr(1);
  }

  /// Padding may hold anything.
  [[nodiscard]] std::string compare_buffer(std::size_t index, const Bytes& expected) const {
    const ItemType& type = *program_.items[index];
    const Buffer& buffer = buffers_[index];
    const Bytes actual = client_.read(buffer.bytes);
    const std::byte* wanted = &expected[buffer.start * type.size];
    for (std::size_t item = 0; item < actual.size() / type.size; ++item) {
      for (const Field& field : type.fields) {
        const std::size_t at = item * type.size + field.offset;
        if (std::memcmp(&actual[at], wanted + at, field.size) == 0) continue;
        return "buffer " + to_string(index) + "[" + to_string(buffer.start + item) +
               "] differs from the model's, at byte " + to_string(field.offset);
      }
    }
    return "";
  }

  [[nodiscard]] std::string compare_results(const std::vector<u64>& expected) const {
    const std::vector<u64> actual = client_.read(results_);
    const std::size_t unit = std::ranges::mismatch(actual, expected).in1 - actual.begin();
    if (unit == actual.size()) return "";
    return "unit " + to_string(unit) + " gives " + to_string(actual[unit]) + ", and the model " +
           to_string(expected[unit]);
  }

  const cube::Client& client_;
  const Program& program_;
  const Trial& trial_;
  std::vector<Buffer> buffers_;
  cube::Array<u64> results_;
  std::string error_;
};

Verdict judge_program(const cube::Client& client, const Program& program, Doing& doing) {
  doing.start("with arguments still to choose");
  doing.is_native = true;
  const std::vector<Trial> trials = choose_trials(program);
  doing.is_native = false;
  int straying = 0;
  for (const Trial& trial : trials) {
    doing.start(describe_trial(program, trial));
    const Prediction prediction = predict(program, trial).value();
    std::string wrong = Launch(client, program, trial).compare(prediction);
    if (!wrong.empty()) return {Verdict::Mismatch, std::move(wrong)};
    straying += prediction.record.strays.empty() ? 0 : 1;
  }
  if (trials.empty()) return {Verdict::LeftOut, "no arguments were found that suit it"};
  return {Verdict::Same, to_string(trials.size()) + " launches, " + to_string(straying) + " stray"};
}

}  // namespace

int judge(const std::vector<Program>& programs) {
  std::vector<u32> seeds;
  for (const Program& program : programs) seeds.push_back(program.seed);
  return check_seeds("indices", seeds, [&](const cube::Client& client, u32 seed, Doing& doing) {
    return judge_program(client, *std::ranges::find(programs, seed, &Program::seed), doing);
  });
}

}  // namespace fuzz::indices
