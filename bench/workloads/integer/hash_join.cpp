// Looks keys up in a hash table with linear probing. Half of them are there.
#include "portable.hpp"

namespace bench::hash_join {
namespace {

constexpr unsigned no_key = 0;

struct Slot {
  unsigned key;
  int value;
};

HOST_DEVICE unsigned hash(unsigned key) {
  key = (key ^ (key >> 16)) * 0x85eb'ca6bU;
  key = (key ^ (key >> 13)) * 0xc2b2'ae35U;
  return key ^ (key >> 16);
}

struct Probe {
  DEVICE void operator()(int* values, const unsigned* keys, int count, const Slot* table,
                         unsigned capacity) const {
    const int i = global_x();
    if (i >= count) return;
    const unsigned key = keys[i];
    unsigned place = hash(key) % capacity;
    while (table[place].key != key && table[place].key != no_key) place = (place + 1) % capacity;
    values[i] = table[place].key == key ? table[place].value : -1;
  }
};

Problem make_problem(Scale scale) {
  constexpr unsigned capacity = 1'000'003;
  constexpr int entries = 600'000;
  std::vector<Slot> table(capacity, {no_key, 0});
  for (unsigned key = 1; key <= entries; ++key) {
    unsigned place = hash(key) % capacity;
    while (table[place].key != no_key) place = (place + 1) % capacity;
    table[place] = {key, static_cast<int>(key % 1000)};
  }
  const int count = scale.of(16'000'000, 1);
  Random random;
  std::vector<unsigned> keys(count);
  for (unsigned& key : keys) key = 1 + random.below(2 * entries);
  return {{(count + 255) / 256},
          {256},
          {output<int>(count), input(std::move(keys)), count, input(std::move(table)), capacity}};
}

const bool added = add_workload<Probe>("hash_join", make_problem);

}  // namespace
}  // namespace bench::hash_join
