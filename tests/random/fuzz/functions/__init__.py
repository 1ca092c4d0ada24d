"""Writes random C++ functions that are free of undefined behaviour.

Expressions change nothing, so the order of their operands does not matter. Whatever has an effect
is a statement, or is ordered by `&&`, `||` or `?:`.
"""
