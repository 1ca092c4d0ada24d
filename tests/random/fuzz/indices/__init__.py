"""Writes random loop nests whose indices may leave their arrays.

The harness chooses the arguments, and launches with none that would make a program overflow,
divide by zero, race or go on for long. So a program need only be sound for some.

A check is reported by its line, so no statement spans two. No expression changes anything.
"""
