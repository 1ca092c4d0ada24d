// A first program, whose build is timed against that of first_kernel.cu.
#include <cstdio>
#include <cube/cube.hpp>
#include <numeric>
#include <vector>

template <class T>
[[cube::kernel]] void scale_and_add(T factor, const cube::Array<cube::Line<T>>& from,
                                    cube::Array<cube::Line<T>>& to) {
  const std::size_t i = cube::absolute_pos();
  if (i < to.len()) to[i] += factor * from[i];
}

[[cube::kernel]] void total_of(const cube::Array<int>& numbers, cube::Array<int>& total,
                               [[cube::comptime]] unsigned planes) {
  cube::SharedMemory<int> sums(planes);
  const std::size_t i = cube::absolute_pos();
  const int own = cube::plane_sum(i < numbers.len() ? numbers[i] : 0);
  if (cube::unit_pos_plane() == 0) sums[cube::plane_pos()] = own;
  cube::sync_cube();
  if (cube::unit_pos() != 0) return;
  int all = 0;
  for (const unsigned plane : cube::unroll(planes)) all += sums[plane];
  cube::atomic_add(total[0], all);
}

[[cube::kernel]] void mark(cube::Array<int>& total) { total[1] = 1; }

int main() {
  const cube::Client client = cube::Client::open();
  const auto from = client.create(std::vector<float>(512, 2));
  const auto to = client.create(std::vector<float>(512, 1));
  cube::launch<scale_and_add<float>>(client, 1, 128, 3, from.as_lines(4), to.as_lines(4));

  std::vector<int> numbers(500);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto total = client.create(std::vector<int>(2));
  cube::launch<total_of>(client, 4, 128, client.create(numbers), total, 4);
  cube::launch<mark>(client, 1, 1, total);
  std::printf("%g %d\n", client.read(to)[0], client.read(total)[0]);
}
