// The host suite: the host device against a CPU's own libraries, with checks on and as many
// threads.
#pragma once

#include "bench.hpp"
#include "openmp/peers.hpp"

namespace bench::host {

/// A library that is needed only here. Throws, with `package` as the advice, if it is missing.
class Library {
 public:
  Library(const std::string& path, const std::string& package);

  template <class T>
  [[nodiscard]] T* find(const char* name) const {
    return reinterpret_cast<T*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_;
};

struct Contests {
  explicit Contests(Bench& suite);

  /// `check` follows one run of ours.
  void run(const std::string& name, const std::string& peer, const Work& ours, const Work& theirs,
           const Work& check) const;
  /// Against a copy that reads and writes `bytes` in all.
  void run_against_copy(const std::string& name, std::size_t bytes, const Work& ours,
                        const Work& check) const;

  [[nodiscard]] unsigned threads() const { return client.properties().multiprocessors; }

  Bench& bench;
  cube::Client client;
  const OpenMpPeers& openmp;
};

/// Throws unless each item is within `tolerance` of `expected(i)`.
void require_close(std::span<const float> items, double tolerance,
                   const std::function<double(std::size_t)>& expected);

void barriers(const Contests& contests);
void algorithms(const Contests& contests);
void products(const Contests& contests);

}  // namespace bench::host
