// Spheres under a tree of boxes that is walked with a stack. Materials are variants, or virtual.
#include <variant>

#include "portable.hpp"

namespace bench::path_tracer {
namespace {

struct Vector {
  float x, y, z;
  HOST_DEVICE float operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

DEVICE Vector operator+(Vector a, Vector b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
DEVICE Vector operator-(Vector a, Vector b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DEVICE Vector operator*(Vector a, Vector b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
DEVICE Vector operator*(Vector a, float s) { return {a.x * s, a.y * s, a.z * s}; }
DEVICE float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DEVICE Vector unit(Vector a) { return a * (1 / std::sqrt(dot(a, a))); }
DEVICE Vector reflect(Vector a, Vector normal) { return a - normal * (2 * dot(a, normal)); }

struct Sampler {
  std::uint32_t state;

  DEVICE float fraction() {
    state = state * 747796405U + 2891336453U;
    const std::uint32_t word = ((state >> ((state >> 28) + 4)) ^ state) * 277803737U;
    return ((word >> 22 ^ word) >> 8) * 0x1p-24F;
  }
  DEVICE Vector direction() {
    const float z = 2 * fraction() - 1;
    const float angle = 6.2831853F * fraction();
    const float radius = std::sqrt(1 - z * z);
    return {radius * std::cos(angle), radius * std::sin(angle), z};
  }
};

// Each `scatter` turns the direction, and gives the share of the light that goes on.

struct Lambert {
  Vector albedo;
  DEVICE Vector scatter(Vector& direction, Vector normal, Sampler& sampler) const {
    direction = unit(normal + sampler.direction() * 0.999F);
    return albedo;
  }
};

struct Metal {
  Vector albedo;
  float fuzz;
  DEVICE Vector scatter(Vector& direction, Vector normal, Sampler& sampler) const {
    direction = unit(reflect(direction, normal) + sampler.direction() * fuzz);
    return albedo;
  }
};

struct Glass {
  float refraction;
  DEVICE Vector scatter(Vector& direction, Vector normal, Sampler& sampler) const {
    float cosine = -dot(direction, normal);
    float ratio = 1 / refraction;
    if (cosine < 0) {
      cosine = -cosine;
      normal = normal * -1;
      ratio = refraction;
    }
    const float k = 1 - ratio * ratio * (1 - cosine * cosine);
    const float m = 1 - cosine;
    direction = k < 0 || sampler.fraction() < 0.04F + 0.96F * m * m * m * m * m
                    ? reflect(direction, normal)
                    : unit(direction * ratio + normal * (ratio * cosine - std::sqrt(k)));
    return {1, 1, 1};
  }
};

using Variant = std::variant<Lambert, Metal, Glass>;

DEVICE Vector shade(const Variant& material, Vector& direction, Vector normal, Sampler& sampler) {
  return std::visit([&](const auto& kind) { return kind.scatter(direction, normal, sampler); },
                    material);
}

struct Surface {
  DEVICE virtual Vector scatter(Vector& direction, Vector normal, Sampler& sampler) const = 0;
};

template <class Material>
struct SurfaceOf : Surface {
  Material material;
  DEVICE explicit SurfaceOf(Material given) : material(given) {}
  DEVICE Vector scatter(Vector& direction, Vector normal, Sampler& sampler) const override {
    return material.scatter(direction, normal, sampler);
  }
};

struct Record {
  Vector albedo;
  float parameter;
  int kind;
};

DEVICE Vector shade(const Record& record, Vector& direction, Vector normal, Sampler& sampler) {
  const SurfaceOf<Lambert> lambert({record.albedo});
  const SurfaceOf<Metal> metal({record.albedo, record.parameter});
  const SurfaceOf<Glass> glass({record.parameter});
  const Surface* surfaces[] = {&lambert, &metal, &glass};
  return surfaces[record.kind]->scatter(direction, normal, sampler);
}

struct Ray {
  Vector origin, direction;
};

struct alignas(16) Sphere {
  Vector centre;
  float radius;
};

/// A leaf has `count` spheres from `first`. Any other node has two children there.
struct alignas(16) Node {
  Vector low;
  int first;
  Vector high;
  int count;
};

DEVICE bool hits(const Node& box, Vector origin, Vector inverse, float distance) {
  const Vector a = (box.low - origin) * inverse;
  const Vector b = (box.high - origin) * inverse;
  const float enters = std::fmax(std::fmax(std::fmin(a.x, b.x), std::fmin(a.y, b.y)),
                                 std::fmax(std::fmin(a.z, b.z), 0.0F));
  const float leaves = std::fmin(std::fmin(std::fmax(a.x, b.x), std::fmax(a.y, b.y)),
                                 std::fmin(std::fmax(a.z, b.z), distance));
  return enters <= leaves;
}

/// The nearest sphere within `distance`, which it shortens; or -1.
DEVICE int trace(const Node* nodes, const Sphere* spheres, Ray ray, float& distance) {
  const Vector inverse{1 / ray.direction.x, 1 / ray.direction.y, 1 / ray.direction.z};
  int nearest = -1;
  int stack[32];
  int top = 0;
  stack[top++] = 0;
  while (top != 0) {
    const Node node = nodes[stack[--top]];
    if (!hits(node, ray.origin, inverse, distance)) continue;
    if (node.count == 0) {
      stack[top++] = node.first;
      stack[top++] = node.first + 1;
      continue;
    }
    for (int i = node.first; i < node.first + node.count; ++i) {
      const Sphere sphere = spheres[i];
      const Vector offset = ray.origin - sphere.centre;
      const float along = dot(offset, ray.direction);
      const float square = along * along - dot(offset, offset) + sphere.radius * sphere.radius;
      if (square < 0) continue;
      const float half_chord = std::sqrt(square);
      const float hit = -along - half_chord > 1e-2F ? -along - half_chord : -along + half_chord;
      if (hit > 1e-2F && hit < distance) {
        distance = hit;
        nearest = i;
      }
    }
  }
  return nearest;
}

template <class Material>
struct Render {
  DEVICE void operator()(float* image, const Node* nodes, const Sphere* spheres,
                         const Material* materials, int side, int samples) const {
    const int pixel = global_x();
    if (pixel >= side * side) return;
    const int column = pixel % side;
    const int row = pixel / side;
    Sampler sampler{static_cast<std::uint32_t>(pixel) * 9781U + 1};
    Vector sum{0, 0, 0};
    for (int sample = 0; sample < samples; ++sample) {
      const float u = (column + sampler.fraction()) / side - 0.5F;
      const float v = (row + sampler.fraction()) / side - 0.5F;
      Ray ray{{0, 0, -30}, unit({u, v, 1})};
      Vector weight{1, 1, 1};
      for (int depth = 0; depth < 8; ++depth) {
        float distance = 1e30F;
        const int i = trace(nodes, spheres, ray, distance);
        if (i < 0) {
          sum = sum + weight * Vector{0.6F, 0.7F, 1} * (1 + 0.5F * ray.direction.y);
          break;
        }
        ray.origin = ray.origin + ray.direction * distance;
        const Vector normal = unit(ray.origin - spheres[i].centre);
        weight = weight * shade(materials[i], ray.direction, normal, sampler);
      }
    }
    for (int colour = 0; colour < 3; ++colour) image[3 * pixel + colour] = sum[colour] / samples;
  }
};

/// The node over the spheres from `first` up to `last`, which it sorts. It adds those below it.
Node split(std::vector<Node>& nodes, std::vector<Sphere>& spheres, int first, int last, int axis) {
  Node node{{1e9, 1e9, 1e9}, first, {-1e9, -1e9, -1e9}, last - first};
  for (int i = first; i < last; ++i) {
    const auto [c, r] = spheres[i];
    const auto [low, high] = std::pair(node.low, node.high);
    node.low = {std::min(low.x, c.x - r), std::min(low.y, c.y - r), std::min(low.z, c.z - r)};
    node.high = {std::max(high.x, c.x + r), std::max(high.y, c.y + r), std::max(high.z, c.z + r)};
  }
  if (node.count <= 2) return node;
  std::sort(spheres.begin() + first, spheres.begin() + last,
            [&](const Sphere& a, const Sphere& b) { return a.centre[axis] < b.centre[axis]; });
  node.first = static_cast<int>(nodes.size());
  node.count = 0;
  nodes.resize(nodes.size() + 2);
  const int middle = (first + last) / 2;
  nodes[node.first] = split(nodes, spheres, first, middle, (axis + 1) % 3);
  nodes[node.first + 1] = split(nodes, spheres, middle, last, (axis + 1) % 3);
  return node;
}

template <class Material>
Material make_material(Vector albedo, int kind) {
  if constexpr (std::is_same_v<Material, Record>) {
    return {albedo, kind == 1 ? 0.2F : 1.5F, kind};
  } else {
    const Variant kinds[] = {Lambert{albedo}, Metal{albedo, 0.2F}, Glass{1.5F}};
    return kinds[kind];
  }
}

template <class Material>
Problem make_problem(Scale scale) {
  constexpr int sphere_count = 20'000;
  Random random;
  const auto coordinate = [&] { return random.fraction() * 20 - 10; };
  std::vector<Sphere> spheres(sphere_count);
  std::vector<Material> materials;
  for (Sphere& sphere : spheres) {
    sphere = {{coordinate(), coordinate(), coordinate()}, 0.1F + 0.125F * random.fraction()};
    const Vector albedo{random.fraction(), random.fraction(), random.fraction()};
    materials.push_back(make_material<Material>(albedo, random.below(3)));
  }
  std::vector<Node> nodes(1);
  nodes[0] = split(nodes, spheres, 0, sphere_count, 0);

  const int side = scale.of(1024, 16, 2);
  return {{side * side / 128},
          {128},
          {output<float>(3 * side * side), input(nodes), input(spheres), input(materials), side, 4},
          // After a few bounces, another rounding means another path.
          {.relative = 0.03, .pooled = 3 << 15}};
}

const bool added = add_workload<Render<Variant>>("trace_variant", make_problem<Variant>) &&
                   add_workload<Render<Record>>("trace_virtual", make_problem<Record>);

}  // namespace
}  // namespace bench::path_tracer
