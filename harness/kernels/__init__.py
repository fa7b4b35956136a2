"""Kernels from four front ends and from Numba, with inputs and the CPU's results.

python -m harness.kernels save FILE    # Needs clang and rustc.
python -m harness.kernels run FILE     # Needs only the package, on the machine under test.
python -m harness.kernels numba
"""
