// A small user of Cube, for the tests that need a process of their own.
#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <cube/cube.hpp>

namespace {

[[cube::kernel]] void apply(cube::Array<int>& items, std::size_t index) { items[index] += 41; }

constexpr std::size_t far = std::size_t{1} << 44;
cube::Array<int> outlives_main;

/// With the signal ignored, a write past the limit fails as on a full disk. Otherwise it kills.
void limit_file_size(bool is_fatal) {
  constexpr rlimit limit{100, 100};
  constexpr rlimit no_core{0, 0};
  setrlimit(RLIMIT_FSIZE, &limit);
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGXFSZ, is_fatal ? SIG_DFL : SIG_IGN);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  const cube::Client client = cube::Client::open();
  if (mode == "full-disk" || mode == "die-writing") limit_file_size(mode == "die-writing");
  outlives_main = client.create(std::vector{1});
  if (mode == "wild") cube::launch_unchecked<apply>(client, 1, 1, outlives_main, far);
  if (mode == "wild-graph") {
    client.replay(
        client.capture([&] { cube::launch_unchecked<apply>(client, 1, 1, outlives_main, far); }));
    client.sync();
  }
  if (mode == "two-kernels") cube::launch_unchecked<apply>(client, 1, 1, client.zeros<int>(1), 0);
  cube::launch<apply>(client, 1, 1, outlives_main, 0);
  std::printf("result %d\n", client.read(outlives_main)[0]);
  for (int i = 0; i < 2; ++i) cube::launch<apply>(client, 1, 1, outlives_main, 0);
} catch (const cube::Error& error) {
  std::printf("error: %s\n", error.what());
  return 1;
}
