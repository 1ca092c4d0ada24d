// Pointers, references, arrays, unions and the bytes of objects.
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

TEST_AGAINST_NATIVE(Pointers, ADeviceConditionChoosesTheReferent) {
  u64 a = 1;
  u64 b = 2;
  u64 row[3] = {3, 4, 5};
  u64& chosen = x % 2 == 0 ? a : b;
  u64* pointer = y % 3 == 0 ? &row[x % 3] : y % 3 == 1 ? &chosen : nullptr;
  chosen += 10;
  if (pointer != nullptr) *pointer *= 7;
  (x % 5 == 0 ? a : row[1]) = y;
  return mix(a, b, row[0], row[1], row[2], pointer == &a, !pointer);
}

TEST_AGAINST_NATIVE(Pointers, SwapBetweenTwoBuffersInALoop) {
  unsigned front[4] = {1, 2, 3, static_cast<unsigned>(y)};
  unsigned back[4] = {};
  unsigned* from = front;
  unsigned* to = back;
  for (unsigned round = 0; round < x % 5; ++round) {
    for (int i = 0; i < 4; ++i) to[i] = from[i] + from[3 - i] * round;
    std::swap(from, to);
  }
  return mix(from[0], from[3], to[1], from == front);
}

TEST_AGAINST_NATIVE(Pointers, WalkSubtractAndCompare) {
  short items[9] = {};
  short* const end = items + 9;
  for (short* at = end; at != items;) *--at = static_cast<short>(x >>= 3);
  const short* middle = end - (y % 9 + 1);
  return mix(middle - items, end - middle, middle < items + 4, middle[0], *(2 + items), 1 [items]);
}

struct Node {
  u64 value;
  const Node* next;
};

TEST_AGAINST_NATIVE(Pointers, FollowALocalList) {
  const Node last{x, nullptr};
  const Node middle{y, &last};
  const Node first{7, x % 2 == 0 ? &middle : &last};
  u64 hash = 0;
  for (const Node* node = &first; node != nullptr; node = node->next) hash = mix(hash, node->value);
  return hash;
}

TEST_AGAINST_NATIVE(Pointers, AnArrayOfThemIsIndexedOnTheDevice) {
  u64 z = 5;
  u64* const pointers[] = {&x, &y, &z};
  *pointers[(x + y) % 3] += 100;
  return mix(x, y, z);
}

u64 twice(u64 n) { return 2 * n; }
u64 square(u64 n) { return n * n; }
constexpr u64 (*operations[])(u64) = {twice, square, [](u64 n) { return ~n; }};

TEST_AGAINST_NATIVE(Pointers, ToFunctionsAreChosenOnTheDevice) {
  u64 (*chosen)(u64) = x % 2 == 0 ? twice : &square;
  if (y % 7 == 0) chosen = [](auto n) { return n + 1; };
  float (*const root)(float) = sqrtf;
  return mix(chosen(y), (*operations[x % 3])(y), chosen == twice, root(16));
}

struct Account {
  u64 debit, credit;
  [[nodiscard]] u64 balance() const { return credit - debit; }
  [[nodiscard]] u64 turnover() const { return credit + debit; }
};

TEST_AGAINST_NATIVE(Pointers, ToMembersAreChosenOnTheDevice) {
  Account account{x, y};
  u64 Account::* side = nullptr;
  if (y % 3 != 0) side = x % 2 == 0 ? &Account::debit : &Account::credit;
  if (side) account.*side += 9;
  const auto report = y % 2 == 0 ? &Account::balance : &Account::turnover;
  return mix((account.*report)(), ((&account)->*report)(), account.debit);
}

u64 store_ten(u64& target) {
  target = 10;
  return 2;
}

TEST(Evaluation, TheRightSideOfACompoundAssignmentGoesFirst) {
  const auto twelve = [](u64 /*x*/, u64 /*y*/) {
    u64 a[1] = {1};
    a[0] += store_ten(a[0]);
    return a[0];
  };
  EXPECT_EQ(twelve(0, 0), 12U);
  EXPECT_TRUE(test::same_as_native(twelve));
}

TEST_AGAINST_NATIVE(Evaluation, BracesAndShiftsGoFromLeftToRight) {
  const u64 before[] = {x, store_ten(x), x, y++, y};
  u64 z = 1;
  const u64 shifted = z << store_ten(z);
  return mix(before[0], before[2], before[3], before[4], shifted, z);
}

TEST_AGAINST_NATIVE(Arrays, OfAnyShapeTakeDeviceIndices) {
  std::int16_t cube[2][3][4] = {{{1, 2}, {3}}, {{4}}};
  cube[x % 2][y % 3][x % 4] = static_cast<std::int16_t>(y);
  const auto& [near, far] = cube;
  auto [a, b, c, d] = cube[y % 2][x % 3];
  ++a;
  u64 hash = mix(a, b, c, d, near[0][0]);
  for (const auto& row : far) {
    for (const int item : row) hash = mix(hash, item);
  }
  return hash;
}

u64 copy_a_large_array(u64 x, u64 y) {
  std::array<std::uint16_t, 3000> first{1, 2};
  if (y % 2 == 0) first[x % first.size()] = static_cast<std::uint16_t>(y);
  const auto second = first;
  first[y % first.size()] = 9;
  return mix(second[x % second.size()], second[y % second.size()], second[1], second[2999]);
}

[[cube::kernel]] void copy_large(cube::Array<u64>& items) {
  items[0] = copy_a_large_array(items[0], items[1]);
}

TEST(Arrays, LargeOnesAreZeroedAndCopiedByLoops) {
  EXPECT_TRUE(test::same_as_native([](u64 x, u64 y) { return copy_a_large_array(x, y); }));
  const std::string cuda = cube::inspect<copy_large>("sm_80", 1, 1, test::zeros<u64>(2)).cuda();
  EXPECT_LT(std::ranges::count(cuda, '\n'), 300);
}

TEST_AGAINST_NATIVE(Arrays, APointerMayWalkFromRowToRow) {
  int grid[2][2][3] = {};
  int* const flat = &grid[0][0][0];
  for (int i = 0; i < 12; ++i) flat[i] = i + static_cast<int>(x % 7);
  const int* const second = grid[0][1];
  return mix(grid[y % 2][x % 2][y % 3], second[x % 9]);
}

struct Branch {
  u64 key;
  Branch *left, *right;
};

TEST_AGAINST_NATIVE(Pointers, BuildATreeInAnArray) {
  Branch nodes[5];
  for (int i = 0; i < 5; ++i) nodes[i] = {(x >> 3 * i) % 8, nullptr, nullptr};
  for (int i = 1; i < 5; ++i) {
    Branch** link = nullptr;
    for (Branch* at = nodes; at != nullptr; at = *link) {
      link = nodes[i].key < at->key ? &at->left : &at->right;
    }
    *link = &nodes[i];
  }
  const Branch* least = nodes;
  while (least->left != nullptr) least = least->left;
  return mix(least->key, least - nodes);
}

const char* const numerals[] = {"zero", "one", "three"};
const std::vector<std::vector<int>> ragged{{1}, {2, 3, 4}, {5, 6}};

TEST_AGAINST_NATIVE(Tables, MayHoldPointers) {
  static constexpr std::string_view views[] = {"ab", "cde"};
  u64 hash = mix(views[x % 2].size(), views[y % 2][1], ragged[x % 3][y % ragged[x % 3].size()]);
  for (const char* letter = numerals[x % 3]; *letter != 0; ++letter) hash = mix(hash, *letter);
  return hash;
}

constexpr int seven = 7;
constexpr Node ring{1, &ring};

TEST_AGAINST_NATIVE(Tables, AConstantHasOneAddress) {
  const auto starts_with_t = [](const char* word) { return word[0] == 't'; };
  const int small = static_cast<int>(x % 10);
  return mix(std::find_if(std::begin(numerals), std::end(numerals), starts_with_t) - numerals,
             &std::min(small, seven) == &seven, ring.next->next == &ring);
}

struct Sample {
  char tag;
  double weight;
  std::uint16_t history[3];
};

TEST_AGAINST_NATIVE(Arrays, OfStructsAreCopiedAtDeviceIndices) {
  Sample samples[4] = {{'a', 0.5, {1, 2, 3}}, {'b', 1.5, {}}};
  samples[x % 4] = samples[y % 2];
  samples[y % 4].history[x % 3] += 7;
  const Sample copy = samples[x % 3];
  return mix(copy.tag, copy.weight * 2, copy.history[0], copy.history[y % 3]);
}

constexpr std::array<std::uint32_t, 256> crc_table() {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t i = 0; i < 256; ++i) {
    table[i] = i;
    for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] % 2 * 0xedb8'8320);
  }
  return table;
}

const float weights[2][2] = {{0.5F, 1.5F}, {2.5F, 3.5F}};
const char* const digits = "0123456789abcdef";

TEST_AGAINST_NATIVE(Tables, AreReadAtDeviceIndices) {
  constexpr auto local = crc_table();
  static constexpr Sample lasting[] = {{'x', 1, {4, 5, 6}}, {'y', 2, {7, 8, 9}}};
  const int listed[] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5};
  char text[8] = "a\"\\\n";
  text[x % 8] = 'z';
  return mix(local[x % 256], lasting[x % 2].history[y % 3], listed[y % 11], digits[x % 16],
             2 * weights[x % 2][y % 2], "größe"[y % 7], U"größe"[x % 5], text[y % 8]);
}

struct Packet {
  unsigned kind : 3;
  int delta : 11;
  unsigned : 2;
  bool urgent : 1;
  u64 payload : 45;
  char after;
};

TEST_AGAINST_NATIVE(BitFields, WrapAndKeepTheirNeighbours) {
  Packet packets[2] = {{1, -5, true, 99, 'k'}, {}};
  Packet& packet = packets[x % 2];
  packet.delta = static_cast<int>(y);
  const unsigned assigned = packet.kind += x % 100;
  packet.payload ^= x;
  --packet.payload;
  const auto [kind, delta, urgent, payload, after] = packets[y % 2];
  return mix(assigned, kind, delta, urgent, payload, after, packet.delta < 0);
}

union Word {
  std::uint32_t whole;
  float real;
  std::uint8_t bytes[4];
  struct Halves {
    std::uint16_t low, high;
  } halves;
};

struct Tagged {
  Tagged(bool is_small, u64 number) : small(is_small) {
    if (small) {
      byte = static_cast<std::uint8_t>(number);
    } else {
      word = number;
    }
  }
  bool small;
  union {
    std::uint8_t byte;
    u64 word = 0;
  };
};

TEST_AGAINST_NATIVE(Unions, ReinterpretTheirBytes) {
  Word word{.real = static_cast<float>(x % 1000)};
  word.bytes[y % 4] ^= 0x11;
  if (x % 3 == 0) word.halves.low = 7;
  const Tagged tagged(y % 2 == 0, x);
  return mix(word.whole, word.halves.high, Word{}.whole, tagged.small ? tagged.byte : tagged.word);
}

TEST_AGAINST_NATIVE(Bytes, AreCopiedMovedSetAndCompared) {
  unsigned char buffer[24];
  std::memset(buffer, static_cast<int>(x), sizeof(buffer));
  std::memcpy(buffer + x % 16, &y, sizeof(y));
  std::memmove(buffer + y % 4, buffer + x % 4, y % 16);
  std::uint32_t unaligned = 0;
  std::memcpy(&unaligned, buffer + y % 20, sizeof(unaligned));
  const auto halves = std::bit_cast<std::array<std::uint32_t, 2>>(x);
  const auto* bytes = reinterpret_cast<const unsigned char*>(&y);
  buffer[23] = 0;
  return mix(unaligned, halves[1], std::bit_cast<u64>(halves), bytes[x % 8],
             std::memcmp(buffer, buffer + 8, 8) < 0, std::strlen(reinterpret_cast<char*>(buffer)));
}

struct Particle {
  float position[3];
  std::uint8_t kind;
  double mass;
  bool operator==(const Particle&) const = default;
};

[[cube::kernel]] void reverse_particles(cube::Array<Particle>& particles) {
  cube::SharedMemory<Particle> staged(cube::cube_dim());
  staged[cube::unit_pos()] = particles[cube::unit_pos()];
  staged[cube::unit_pos()].position[cube::unit_pos() % 3] += 1;
  cube::sync_cube();
  particles[cube::unit_pos()] = staged[cube::cube_dim() - 1 - cube::unit_pos()];
}

TEST(Structs, LiveInGlobalAndSharedMemory) {
  std::vector<Particle> particles{{{1, 2, 3}, 4, 5}, {{6, 7, 8}, 9, 10}, {{11, 12, 13}, 14, 15}};
  const auto array = test::array_of(particles);
  test::launch_cube<reverse_particles>(3, array);
  for (int i = 0; i < 3; ++i) particles[i].position[i] += 1;
  std::ranges::reverse(particles);
  EXPECT_EQ(test::read(array), particles);
}

TEST_AGAINST_NATIVE(Pointers, MayBeBuiltInRawStorageAtADeviceIndex) {
  char text[8];
  std::strcpy(text, "storage");
  alignas(std::string_view) std::byte storage[4 * sizeof(std::string_view)];
  auto* const words = reinterpret_cast<std::string_view*>(storage);
  u64 count = 0;
  for (; count <= x % 4; ++count) new (words + count) std::string_view(text + count, count + 1);
  return mix(words[y % count].size(), words[y % count].back());
}

TEST_AGAINST_NATIVE(Pointers, LeadBackFromAMemberOfAnIntrusiveList) {
  struct Hook {
    Hook* next;
  };
  struct Item {
    u64 visits;
    Hook hook;
  };
  Item items[3] = {{1, {&items[1].hook}}, {2, {&items[2].hook}}, {3, {&items[0].hook}}};
  Hook* at = &items[y % 3].hook;
  for (u64 step = 0; step < x % 7; ++step) {
    auto* item = reinterpret_cast<Item*>(reinterpret_cast<char*>(at) - offsetof(Item, hook));
    item->visits += step;
    at = std::exchange(at->next, &item->hook);
  }
  return mix(items[0].visits, items[1].visits, items[2].visits);
}

[[cube::kernel]] void add_one_twice(const cube::Array<int>& input, cube::Array<int>& output) {
  output[0] = input[0] + 1;
  output[1] = input[0] + 1;
}

TEST(Pointers, OneBufferMayBeBothInputAndOutput) {
  const auto both = test::array_of<int>({5, 0});
  test::launch_cube<add_one_twice>(1, both, both);
  EXPECT_EQ(test::read(both), (std::vector{6, 7}));
}

[[cube::kernel]] void pun(cube::Array<float>& numbers, cube::Array<unsigned>& same_memory) {
  numbers[0] = 1;
  same_memory[0] = 0x4000'0000;
  numbers[1] = numbers[0];
  const unsigned three = 0x4040'0000;
  std::memcpy(&numbers[0], &three, sizeof(three));
  numbers[2] = numbers[0];
}

TEST(Pointers, AccessesOfDifferentTypesMayAlias) {
  const auto numbers = test::zeros<float>(3);
  test::launch_cube<pun>(1, numbers,
                         cube::Array<unsigned>({}, cube::Slice<unsigned>(numbers.__cube_view())));
  EXPECT_EQ(test::read(numbers), (std::vector{3.0F, 2.0F, 3.0F}));
}

[[cube::kernel]] void pick_memory(cube::Array<int>& global, int which) {
  cube::SharedMemory<int> shared(2);
  int local[2] = {10, 20};
  shared[0] = 30;
  shared[1] = 40;
  const int* chosen = which == 0 ? local : which == 1 ? shared.begin() : global.begin();
  global[2] = chosen[0] + chosen[1];
}

TEST(Pointers, ChooseAmongLocalSharedAndGlobalMemory) {
  for (const auto& [which, sum] : {std::pair{0, 30}, {1, 70}, {2, 3}}) {
    const auto global = test::array_of<int>({1, 2, 0});
    test::launch_cube<pick_memory>(1, global, which);
    EXPECT_EQ(test::read(global)[2], sum);
  }
}

}  // namespace
