// How Cube scales past one GPU: a process for each, whose results NCCL combines on Cube's stream.
// Each rank counts the last digits of the squares of its share of the numbers.
//
// Usage: example_nccl_ranks [ranks]
//
// It has been run with one rank, which is the default. More ranks are untested.
#include <cuda_runtime_api.h>
#include <nccl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <cube/cube.hpp>
#include <utility>

namespace {

constexpr int skipped = 77;
constexpr std::size_t numbers = 1'000'000;

[[cube::kernel]] void count_last_digits(cube::Array<unsigned>& counts, std::size_t first,
                                        std::size_t last) {
  const std::size_t number = first + cube::absolute_pos();
  if (number < last) cube::atomic_add(counts[number * number % 10], 1);
}

void require(bool holds, const char* problem) {
  if (!holds) throw std::runtime_error(problem);
}
void check(ncclResult_t status) { require(status == ncclSuccess, ncclGetErrorString(status)); }

/// The first rank makes the name of the group, and puts a copy in the pipe for each of the others.
ncclComm_t join_group(int rank, int ranks, std::array<int, 2> pipe_ends) {
  ncclUniqueId id{};
  if (rank == 0) {
    check(ncclGetUniqueId(&id));
    for (int other = 1; other < ranks; ++other) {
      require(write(pipe_ends[1], &id, sizeof id) == sizeof id, "cannot write to the pipe");
    }
  } else {
    close(pipe_ends[1]);
    require(read(pipe_ends[0], &id, sizeof id) == sizeof id, "the first rank has gone");
  }
  ncclComm_t group = nullptr;
  require(cudaSetDevice(rank) == cudaSuccess, "cannot choose the GPU");
  check(ncclCommInitRank(&group, ranks, id, rank));
  return group;
}

int run_rank(int rank, int ranks, std::array<int, 2> pipe_ends) {
  if (std::cmp_less(cube::Client::gpu_count(), ranks)) {
    if (rank == 0) std::puts("Skipped: this example needs a GPU for each rank");
    return skipped;
  }
  const cube::Client client = cube::Client::open("cuda:" + std::to_string(rank));
  ncclComm_t group = join_group(rank, ranks, pipe_ends);

  const std::size_t first = numbers * rank / ranks;
  const std::size_t last = numbers * (rank + 1) / ranks;
  const auto own = client.zeros<unsigned>(10);
  const auto total = client.empty<unsigned>(10);
  cube::launch<count_last_digits>(client, (last - first + 255) / 256, 256, own, first, last);
  check(ncclAllReduce(client.pointer_to(own), client.pointer_to(total), total.len(), ncclUint32,
                      ncclSum, group, static_cast<cudaStream_t>(client.native_stream())));
  const std::vector<unsigned> counts = client.read(total);
  check(ncclCommDestroy(group));

  std::vector<unsigned> expected(10);
  for (std::size_t number = 0; number < numbers; ++number) ++expected[number * number % 10];
  std::printf("Rank %d of %d on %s: the counts are %s\n", rank, ranks, client.name().c_str(),
              counts == expected ? "right" : "wrong");
  return counts == expected ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view text = argc > 1 ? argv[1] : "1";
  int ranks = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), ranks).ptr == text.end();
  require(is_number && ranks >= 1 && ranks <= 64, "the number of ranks must be from 1 to 64");

  // CUDA does not survive a fork, so the ranks start before anything touches it.
  std::array<int, 2> pipe_ends{};
  require(pipe(pipe_ends.data()) == 0, "cannot make a pipe");
  for (int rank = 1; rank < ranks; ++rank) {
    const pid_t child = fork();
    require(child >= 0, "cannot start a rank");
    if (child == 0) return run_rank(rank, ranks, pipe_ends);
  }
  int result = run_rank(0, ranks, pipe_ends);
  for (int status = 0; wait(&status) > 0;) result = result == 0 && status != 0 ? 1 : result;
  return result;
} catch (const std::exception& error) {
  std::fprintf(stderr, "example_nccl_ranks: %s\n", error.what());
  return 1;
}
