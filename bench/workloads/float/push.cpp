// One time step of particles that lie in an array of structs.
#include "portable.hpp"

namespace bench::push {
namespace {

struct alignas(16) Vector {
  float x, y, z, w;
};

struct Particle {
  Vector position, velocity;
};

struct Push {
  DEVICE void operator()(Particle* out, const Particle* in, float dt) const {
    Particle particle = in[global_x()];
    particle.velocity.y -= 9.8F * dt;
    particle.position.x += particle.velocity.x * dt;
    particle.position.y += particle.velocity.y * dt;
    particle.position.z += particle.velocity.z * dt;
    out[global_x()] = particle;
  }
};

Problem make_problem(Scale scale) {
  const int count = scale.of(1 << 23);
  const std::size_t floats = count * sizeof(Particle) / sizeof(float);
  return {{count / 256},
          {256},
          {output<float>(floats), input(Random().fractions<float>(floats)), 0.01F},
          {1e-6}};
}

const bool added = add_workload<Push>("push", make_problem);

}  // namespace
}  // namespace bench::push
