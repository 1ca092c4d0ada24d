// A recursive path tracer with virtual materials. Nothing here knows of Cube.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <random>
#include <span>

namespace example {

struct Vector {
  float x, y, z;

  Vector operator+(Vector v) const { return {x + v.x, y + v.y, z + v.z}; }
  Vector operator-(Vector v) const { return {x - v.x, y - v.y, z - v.z}; }
  Vector operator*(Vector v) const { return {x * v.x, y * v.y, z * v.z}; }
  Vector operator*(float k) const { return {x * k, y * k, z * k}; }
  [[nodiscard]] float dot(Vector v) const { return x * v.x + y * v.y + z * v.z; }
  [[nodiscard]] Vector unit() const { return *this * (1 / std::sqrt(dot(*this))); }
  [[nodiscard]] Vector mirrored(Vector normal) const { return *this - normal * (2 * dot(normal)); }
};

struct Random {
  float fraction() { return static_cast<float>(engine() >> 7) / (1 << 24); }
  Vector direction() {
    const float z = 2 * fraction() - 1;
    const float angle = 6.2831853F * fraction();
    const float radius = std::sqrt(1 - z * z);
    return {radius * std::cos(angle), radius * std::sin(angle), z};
  }

  std::minstd_rand engine;
};

struct Material {
  explicit Material(Vector tint) : colour(tint) {}
  virtual ~Material() = default;
  /// Where a ray goes on to. `normal` points out of the object.
  virtual Vector scatter(Vector ray, Vector normal, Random& random) const = 0;

  Vector colour;
};

struct Matte final : Material {
  using Material::Material;
  Vector scatter(Vector /*ray*/, Vector normal, Random& random) const override {
    return normal + random.direction() * 0.999F;
  }
};

struct Metal final : Material {
  Metal(Vector tint, float roughness) : Material(tint), fuzz(roughness) {}
  Vector scatter(Vector ray, Vector normal, Random& random) const override {
    return ray.mirrored(normal) + random.direction() * fuzz;
  }

  float fuzz;
};

struct Glass final : Material {
  using Material::Material;
  Vector scatter(Vector ray, Vector normal, Random& random) const override {
    const bool enters = ray.dot(normal) < 0;
    const Vector facing = enters ? normal : normal * -1;
    const float ratio = enters ? 1 / 1.5F : 1.5F;
    const float cosine = -ray.dot(facing);
    const float bent = 1 - ratio * ratio * (1 - cosine * cosine);
    const float reflectance = 0.04F + 0.96F * std::pow(1 - cosine, 5.0F);
    if (bent < 0 || random.fraction() < reflectance) return ray.mirrored(facing);
    return ray * ratio + facing * (ratio * cosine - std::sqrt(bent));
  }
};

struct Sphere {
  [[nodiscard]] std::optional<float> distance(Vector from, Vector ray) const {
    const Vector to_centre = centre - from;
    const float middle = to_centre.dot(ray);
    const float square = middle * middle - to_centre.dot(to_centre) + radius * radius;
    if (square < 0) return std::nullopt;
    for (const float at : {middle - std::sqrt(square), middle + std::sqrt(square)}) {
      if (at > 0.01F) return at;
    }
    return std::nullopt;
  }

  Vector centre;
  float radius;
  const Material* material;
};

inline Vector trace(std::span<const Sphere> scene, Vector from, Vector ray, Random& random,
                    int bounces) {
  const Sphere* hit = nullptr;
  float nearest = INFINITY;
  for (const Sphere& sphere : scene) {
    if (const float at = sphere.distance(from, ray).value_or(INFINITY); at < nearest) {
      nearest = at;
      hit = &sphere;
    }
  }
  if (hit == nullptr) return Vector{1, 0.95F, 0.9F} - Vector{0.9F, 0.6F, 0} * std::max(ray.y, 0.0F);
  if (bounces == 0) return {};
  const Vector point = from + ray * nearest;
  const Vector next = hit->material->scatter(ray, (point - hit->centre).unit(), random);
  return hit->material->colour * trace(scene, point, next.unit(), random, bounces - 1);
}

struct Picture {
  unsigned width, height, samples, bounces;
};

using Pixel = std::array<std::uint8_t, 3>;

inline Pixel render(Picture picture, unsigned index) {
  const Matte ground({0.45F, 0.5F, 0.4F}), clay({0.75F, 0.2F, 0.15F}), sea({0.1F, 0.3F, 0.7F});
  const Metal brass({0.9F, 0.7F, 0.35F}, 0.12F), steel({0.85F, 0.85F, 0.9F}, 0);
  const Glass glass({0.97F, 1, 0.99F});
  const Sphere scene[]{{{0, -100, 0}, 100, &ground},       {{0, 1, -0.6F}, 1, &clay},
                       {{2.1F, 0.98F, 0}, 1, &brass},      {{-2.1F, 0.98F, 0}, 1, &glass},
                       {{0.7F, 0.33F, 1.7F}, 0.35F, &sea}, {{-0.6F, 0.38F, 1.5F}, 0.4F, &steel}};

  // Close seeds would start with close numbers.
  Random random{std::minstd_rand((index * 2'654'435'761U) ^ (index * index * 40'503U))};
  const auto [width, height, samples, bounces] = picture;
  const unsigned row = index / width;
  Vector sum{};
  for (unsigned sample = 0; sample < samples; ++sample) {
    const float x =
        (static_cast<float>(index % width) + random.fraction()) / static_cast<float>(width);
    const float y = (static_cast<float>(row) + random.fraction()) / static_cast<float>(height);
    const Vector ray{(x - 0.5F) * 1.12F, (0.5F - y) * 0.63F - 0.13F, -1};
    sum = sum + trace(scene, {0, 1.8F, 7}, ray.unit(), random, static_cast<int>(bounces));
  }
  const auto byte = [&](float light) {
    return static_cast<std::uint8_t>(255 * std::sqrt(light / static_cast<float>(picture.samples)));
  };
  return {byte(sum.x), byte(sum.y), byte(sum.z)};
}

}  // namespace example
