#include <cube/cube.hpp>

[[cube::kernel]] void square_each(cube::Array<int>& items) {
  items[cube::unit_pos()] *= items[cube::unit_pos()];
}

void square(const cube::Client& client, const cube::Array<int>& items) {
  cube::launch<square_each>(client, 1, items.len(), items);
}
