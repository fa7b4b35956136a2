"""Transforms that only the AMDGPU pipeline runs."""
