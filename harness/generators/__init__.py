"""Generators of test inputs: seeded functions, shaders and text layouts, and sketched CFGs."""
