"""Generators, oracles and drivers for external tools, shared by the tests and the benchmarks."""
