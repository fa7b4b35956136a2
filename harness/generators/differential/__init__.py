"""Seeded compute shaders with only defined behavior, for comparing a device with the CPU."""
