"""Seeded inputs, and the comparison of results. It imports nothing of the package."""

import zlib

import numpy as np
from numpy import float32, uint8

_TOLERANCES = {4: 2e-5, 8: 1e-13}
"""By a float's size in bytes. Vulkan's division and `float` functions are not exact."""


class Inputs:
    """Random arrays, seeded by `name`."""

    def __init__(self, name):
        self.rng = np.random.default_rng(zlib.crc32(name.encode()))

    def integers(self, dtype, shape, low=None, high=None):
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return self.rng.integers(low, high, shape, dtype, endpoint=True)

    def floats(self, dtype, shape, low=-1, high=1):
        return self.rng.uniform(low, high, shape).astype(dtype)

    def text(self, alphabet, length):
        """Return `length` bytes of random characters of `alphabet`, in UTF-8."""
        characters = self.rng.choice(list(alphabet), length)
        return np.frombuffer("".join(characters).encode()[:length], uint8).copy()

    def records(self, fields, count, *, is_packed=False):
        """Return `count` records, with random bytes in their padding and their integer fields."""
        dtype = np.dtype(fields, align=not is_packed)
        records = self.integers(uint8, count * dtype.itemsize).view(dtype)
        for name in dtype.names:
            if records[name].dtype.kind == "f":
                records[name] = self.floats(float32, records[name].shape)
        return records


def copy_arguments(arguments):
    return [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]


def assert_equal_results(actual, expected):
    """Compare two lists of arguments: floats within a tolerance, and all else exactly."""
    for index, (left, right) in enumerate(zip(actual, expected, strict=True)):
        if not isinstance(left, np.ndarray):
            continue
        if left.dtype.names:
            assert_equal_results(*[[each[n] for n in left.dtype.names] for each in (left, right)])
        elif left.dtype.kind in "fc":
            tolerance = _TOLERANCES[left.real.itemsize]
            np.testing.assert_allclose(
                left, right, tolerance, tolerance, err_msg=f"argument {index}"
            )
        else:
            np.testing.assert_array_equal(left, right, err_msg=f"argument {index}")
