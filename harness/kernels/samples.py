"""The grid and the inputs of each kernel."""

from typing import NamedTuple

import numpy as np
from numpy import float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64

from harness.kernels.inputs import Inputs


class Sample(NamedTuple):
    language: str
    name: str
    create_inputs: object
    """A function from `Inputs` to the arguments."""
    thread_count: tuple = (200,)
    workgroup_size: tuple = (64,)
    has_barrier: bool = False

    def create_arguments(self):
        return list(self.create_inputs(Inputs(self.name)))


def _create_transform():
    fields = [("matrix", int32, 4), ("offset", int32, 2), ("shift", uint8)]
    return np.array([([3, -1, 2, 5], [100, -7], 2)], np.dtype(fields, align=True))[0]


def _create_search_tree(depth=5):
    """Return a complete binary search tree, in which node N has the children 2N+1 and 2N+2."""
    tree = np.zeros(2**depth - 1, [("key", int32), ("left", int16), ("right", int16)])
    for index in range(len(tree)):
        level = (index + 1).bit_length()
        key = (2 * (index + 1 - 2 ** (level - 1)) + 1) * 3 << depth - level
        tree[index] = key, *((2 * index + 1, 2 * index + 2) if level < depth else (-1, -1))
    return tree


_PARTICLE = [
    *[("position", float32, 3), ("velocity", float32, 3)],
    *[("flags", uint8), ("bounces", uint16), ("age", float64)],
]
_RECORD = [("tag", uint8), ("key", uint32), ("length", uint16)]

# fmt: off
SAMPLES = [
    Sample("c", "collatz", lambda r: [r.integers(uint32, 200, 1, 9999), uint32(90)]),
    Sample("c", "parse_number", lambda r: [
        r.text("0123456789 -_x", 1200), np.zeros(200, int32), int32(6)]),
    Sample("c", "duff_checksum", lambda r: [r.integers(uint32, 216), np.zeros(200, uint32)]),
    Sample("c", "move_particles", lambda r: [r.records(_PARTICLE, 200), float32(0.375), int32(9)]),
    Sample("c", "update_packed", lambda r: [r.records(_RECORD, 201, is_packed=True)], (201,)),
    Sample("c", "encode_base64", lambda r: [r.integers(uint8, 600), np.zeros(800, uint8)]),
    Sample("c", "sum_groups", lambda r: [r.integers(int32, 192), np.zeros(3, int32)],
           (192,), has_barrier=True),
    Sample("c", "count_bytes", lambda r: [
        r.integers(uint8, 999), np.zeros(16, uint32), np.full(1, -999, int32), uint32(999)]),
    Sample("c", "sort_rows", lambda r: [r.integers(uint32, (200, 12))]),
    Sample("c", "interpret", lambda r: [r.integers(uint8, 40), r.integers(uint32, 200), int32(40)]),
    Sample("c", "power_modulo", lambda r: [
        r.integers(uint64, 200), uint64(2**40 + 12345), uint32(4294967291)]),
    Sample("c", "price_options", lambda r: [
        r.floats(float64, 200, 50, 150), np.zeros(200), float64(100), float64(0.3)]),
    Sample("c", "mandelbrot", lambda r: [np.zeros((19, 27), uint16), int32(27), float32(0.1)],
           (27, 19), (8, 8)),
    Sample("c", "search_tables", lambda r: [
        np.arange(0, 300, 6, int32), np.arange(1, 200, 4, int32), r.integers(int32, 200, 0, 220),
        int32(50)]),
    Sample("c", "transform_points", lambda r: [
        r.integers(int32, (200, 2), -999, 999), _create_transform(), int8(-3), np.True_]),
    Sample("c", "accumulate_wide", lambda r: [
        r.records([("words", uint64, 4)], 200), uint64(0xFEDC_BA98_7654_3210)]),
    Sample("opencl", "saxpy", lambda r: [
        r.floats(float32, 200), r.floats(float32, 200), float32(2.5)]),
    Sample("opencl", "multiply_tiles", lambda r: [*r.floats(float32, (3, 16, 16)), int32(16)],
           (16, 16), (8, 8), has_barrier=True),
    Sample("opencl", "scan_groups", lambda r: [r.integers(uint32, 256)],
           (256,), (128,), has_barrier=True),
    Sample("opencl", "sort_bitonic", lambda r: [r.integers(int32, 256)],
           (256,), (128,), has_barrier=True),
    Sample("opencl", "count_digits", lambda r: [r.integers(uint32, 256), np.zeros(10, uint32)],
           (256,), (128,), has_barrier=True),
    Sample("opencl", "find_extremes", lambda r: [
        r.integers(int32, 200), np.zeros(2, int32), np.zeros(5, uint32)]),
    Sample("opencl", "blur", lambda r: [r.integers(uint8, (11, 23)), np.zeros((11, 23), uint8)],
           (23, 11), (16, 4)),
    Sample("opencl", "shade", lambda r: [*r.floats(float32, (2, 200, 4)), float32(2.5)]),
    Sample("opencl", "hash_rounds", lambda r: [r.integers(uint32, 200), uint32(12)]),
    Sample("opencl", "sum_range", lambda r: [
        _create_search_tree(), r.integers(int32, 200, 0, 110)]),
    Sample("opencl", "diffuse", lambda r: [*r.integers(int32, (2, 5, 6, 7), -999, 999)],
           (7, 6, 5), (4, 4, 4)),
    Sample("rust", "dot_rows", lambda r: [
        r.integers(int32, (200, 11), -2**28, 2**28), r.integers(int32, 11), np.zeros(200, int64),
        uint64(11)]),
    Sample("rust", "next_prime", lambda r: [r.integers(uint32, 200, 0, 2100), uint32(2000)]),
    Sample("rust", "measure_shapes", lambda r: [
        r.floats(float32, 600, 0, 5), np.zeros(200, float32)]),
    Sample("rust", "count_utf8", lambda r: [
        r.text("abc \u00e9\u20ac", 1800), np.zeros(200, int32), uint64(9)]),
    Sample("rust", "edit_distance", lambda r: [
        r.text("acgt", 2010), np.zeros(200, uint8), uint64(10)]),
    Sample("rust", "mix_seeds", lambda r: [r.integers(uint64, 200)]),
    Sample("rust", "mark_buckets", lambda r: [r.integers(uint32, 200), np.zeros(9, uint32)]),
    Sample("llvmlite", "softmax_rows", lambda r: [r.floats(float32, (200, 7), -4, 4), int32(7)]),
    Sample("llvmlite", "multiply_sparse", lambda r: [
        np.sort(r.integers(int32, 201, 0, 900)), r.integers(int32, 900, 0, 199),
        *r.floats(float64, (2, 200))]),
    Sample("llvmlite", "subtract_to_gcd", lambda r: [r.integers(int32, 200, 1, 999), int32(360)]),
    Sample("llvmlite", "reverse_groups", lambda r: [r.integers(uint8, 192)],
           (192,), (96,), has_barrier=True),
    Sample("llvmlite", "scatter_add", lambda r: [
        r.integers(int32, 200, -2, 7), r.integers(int8, 200).astype(float32),
        np.zeros(8, float32)]),
    Sample("llvmlite", "count_coins", lambda r: [r.integers(int32, 200, 0, 999), int32(1)]),
]
# fmt: on
