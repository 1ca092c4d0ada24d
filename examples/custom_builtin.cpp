// Adds a built-in: a function whose twin is written by hand, and so chooses its own instructions.
#include <cstdint>
#include <cstdio>
#include <cube/cube.hpp>
#include <vector>

/// A number below `bound`, from 32 random bits, with no division. The host runs this body.
std::uint32_t below(std::uint32_t bits, std::uint32_t bound) {
  return static_cast<std::uint32_t>(std::uint64_t{bits} * bound >> 32);
}

/// Kernels run this one, at expansion. It sees what is known, and builds IR for the rest.
cube::ExpandElementTyped<std::uint32_t> __expand_below(
    cube::Scope& scope, cube::ExpandElementTyped<std::uint32_t> bits,
    cube::ExpandElementTyped<std::uint32_t> bound) {
  if (bound.constant() == 0U) cube::twin::refuse(scope, "no number is below 0");
  return cube::twin::apply(scope, cube::Op::MulHigh, bits, bound);
}

[[cube::kernel]] void roll_dice(cube::Array<std::uint32_t>& bits) {
  bits[cube::unit_pos()] = 1 + below(bits[cube::unit_pos()], 6);
}

int main() {
  const std::vector<std::uint32_t> bits{0, 0x3333'3333, 0x8000'0000, 0xffff'ffff};
  const cube::Client client = cube::Client::open();
  const cube::Array<std::uint32_t> dice = client.create(bits);
  cube::launch<roll_dice>(client, 1, bits.size(), dice);
  std::puts(cube::inspect<roll_dice>("sm_90a", 1, bits.size(), dice).ir().c_str());

  const std::vector<std::uint32_t> rolled = client.read(dice);
  bool right = true;
  for (std::size_t i = 0; i < bits.size(); ++i) right &= rolled[i] == 1 + below(bits[i], 6);
  return right ? 0 : 1;
}
