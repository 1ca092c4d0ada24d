"""Choices that depend on a seed alone."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class Dice:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)

    def bits(self) -> int:
        return self._random.getrandbits(64)

    def below(self, count: int) -> int:
        return self.bits() % count

    def between(self, least: int, most: int) -> int:
        return least + self.below(most - least + 1)

    def one_in(self, count: int) -> bool:
        return self.below(count) == 0

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def some(self, items: Sequence[T], count: int) -> list[T]:
        """Up to `count` of the items, each at most once, in any order."""
        return sorted(items, key=lambda _: self.bits())[:count]

    def weighted(self, weights: dict[T, int]) -> T:
        return self.pick([item for item, weight in weights.items() for _ in range(weight)])
