#include "sample.hpp"

void sample(const cube::Box<Signal>& signal, cube::Array<int>& samples) {
  samples[cube::unit_pos()] = signal->at(cube::unit_pos());
}

template <class T>
void negate(cube::Array<T>& items) {
  items[cube::unit_pos()] *= -1;
}

template void negate(cube::Array<int>& items);
