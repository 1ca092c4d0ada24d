// Gives the harness kernels that differ from their models in each way that it must notice.
#include <cstdio>

#include "harness/indices/program.hpp"

namespace {

using namespace fuzz;

enum Fault : u32 {
  None,
  Silent,
  FalseAlarm,
  WrongLine,
  WrongIndex,
  WrongItem,
  WrongResult,
  Undefined
};

template <Fault What, class Size, class Items>
Size body(Size /*unit*/, Items items, Size index) {
  if (What == Undefined) return index / (index & 0);
  if (What == Silent && index >= items.len()) return 0;
  if (What == FalseAlarm) items[items.len()] = 1;
  if (What == WrongLine && index >= items.len()) return items[index];
  if (What == WrongIndex && index >= items.len()) ++index;
  const Size old = items[index]++;
  if (What == WrongItem && index < items.len()) items[index] = 0;
  return What == WrongResult ? old + 1 : old;
}

template <Fault What>
indices::Program program_with() {
  constexpr Fault of_model = What == Undefined ? Undefined : None;
  return indices::program<body<What, kernel_types::u64, kernel_types::InOut<kernel_types::i32>>,
                          body<of_model, model_types::u64, model_types::InOut<model_types::i32>>,
                          false>(What, 2);
}

}  // namespace

int main() {
  const int status = indices::judge({program_with<None>(), program_with<Silent>(),
                                     program_with<FalseAlarm>(), program_with<WrongLine>(),
                                     program_with<WrongIndex>(), program_with<WrongItem>(),
                                     program_with<WrongResult>(), program_with<Undefined>()});
  std::printf("status %d\n", status);
}
