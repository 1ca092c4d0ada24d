#include <cstdio>
#include <cube/cube.hpp>

void square(const cube::Client& client, const cube::Array<int>& items);

int main() {
  const cube::Client client = cube::Client::open();
  const cube::Array<int> items = client.create(std::vector{2, 3, 4});
  square(client, items);
  for (const int item : client.read(items)) std::printf("%d;", item);
}
