// Built twice, as if its helper had been edited in between. All names and lines stay the same.
#include <cube/cube.hpp>

namespace {

int helper() { return EDITION; }

[[cube::kernel]] void store(cube::Array<int>& out) { out[0] = helper(); }

}  // namespace

extern "C" [[gnu::visibility("default")]] void store_edition(const cube::Client& client,
                                                             const cube::Array<int>& out) {
  cube::launch<store>(client, 1, 1, out);
}
