// Forces between atoms in a periodic box, from a list of each one's neighbours.
#include "portable.hpp"

namespace bench::lennard_jones {
namespace {

struct alignas(16) Atom {
  float x, y, z, charge;
};

struct Force {
  float x, y, z, energy;
};

struct Forces {
  DEVICE void operator()(Force* forces, const Atom* atoms, const int* neighbour_counts,
                         const int* neighbours, int count, float box, float cutoff) const {
    const int i = global_x();
    if (i >= count) return;
    const auto nearest_image = [&](float gap) { return gap - box * std::rint(gap / box); };
    const Atom own = atoms[i];
    Force sum{0, 0, 0, 0};
    for (int k = 0; k < neighbour_counts[i]; ++k) {
      const Atom other = atoms[neighbours[k * count + i]];
      const float x = nearest_image(own.x - other.x);
      const float y = nearest_image(own.y - other.y);
      const float z = nearest_image(own.z - other.z);
      const float square = x * x + y * y + z * z;
      if (square >= cutoff * cutoff) continue;
      const float inverse2 = 1 / square;
      const float inverse6 = inverse2 * inverse2 * inverse2;
      const float strength = 24 * inverse2 * inverse6 * (2 * inverse6 - 1);
      sum.x += strength * x;
      sum.y += strength * y;
      sum.z += strength * z;
      sum.energy += 2 * inverse6 * (inverse6 - 1);
    }
    forces[i] = sum;
  }
};

/// The atoms are shaken from a cubic lattice, and neighbours are at most two of its steps apart.
Problem make_problem(Scale scale) {
  constexpr float spacing = 1.1F;
  constexpr float cutoff = 2.5F;
  constexpr float listed_within = 2.8F;
  constexpr int candidates = 5 * 5 * 5;
  const int side = scale.of(80, 5, 3);
  const int count = side * side * side;
  const float box = spacing * side;

  Random random;
  const auto shaken = [&](int step) { return spacing * (step % side + 0.2F * random.fraction()); };
  std::vector<Atom> atoms(count);
  for (int i = 0; i < count; ++i)
    atoms[i] = {shaken(i), shaken(i / side), shaken(i / side / side), 0};

  const auto squared = [&](float gap) {
    const float least = std::min(std::abs(gap), box - std::abs(gap));
    return least * least;
  };
  std::vector<int> counts(count);
  std::vector<int> neighbours(std::size_t{candidates} * count);
  for (int candidate = 0; candidate < candidates; ++candidate) {
    const auto moved = [&](int step, int digit) { return (step + digit % 5 - 2 + side) % side; };
    for (int row = 0; row < side * side; ++row) {
      const int other_row = moved(row / side, candidate / 25) * side + moved(row, candidate / 5);
      for (int x = 0; x < side; ++x) {
        const int i = row * side + x;
        const int j = other_row * side + moved(x, candidate);
        const float square = squared(atoms[i].x - atoms[j].x) + squared(atoms[i].y - atoms[j].y) +
                             squared(atoms[i].z - atoms[j].z);
        if (i != j && square < listed_within * listed_within)
          neighbours[counts[i]++ * count + i] = j;
      }
    }
  }
  return {{(count + 127) / 128},
          {128},
          {output<float>(4 * count), input(std::move(atoms)), input(std::move(counts)),
           input(std::move(neighbours)), count, box, cutoff},
          // Rounding takes a few pairs across the cutoff.
          {.relative = 1e-3, .outliers = 1e-3}};
}

const bool added = add_workload<Forces>("lennard_jones", make_problem);

}  // namespace
}  // namespace bench::lennard_jones
