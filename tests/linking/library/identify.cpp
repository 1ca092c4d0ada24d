// Built into two shared libraries, with another IDENTITY and ENTRY in each.
#include "sample.hpp"

[[cube::kernel]] void identify(cube::Array<int>& out) { out[0] = IDENTITY; }

int ENTRY(const cube::Client& client) {
  const auto out = client.empty<int>(1);
  cube::launch<identify>(client, 1, 1, out);
  return client.read(out)[0];
}
