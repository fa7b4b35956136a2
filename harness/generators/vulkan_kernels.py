"""Twenty kernels for numba-vulkan, and their expected results.

Each is `kernel(data, out)` on 64 lanes in one work group. In most, the lanes are independent, so
running the same function in Python gives the expected result. The others have a formula.
"""

import math
from types import FunctionType, SimpleNamespace
from typing import NamedTuple

import numba_vulkan as nv
import numpy as np

LANE_COUNT = 64
SAMPLES = []
INTEGERS = np.random.default_rng(0).integers(1, 1000, LANE_COUNT).astype(np.int32)
FLOATS = (INTEGERS / 64).astype(np.float32)


class Sample(NamedTuple):
    function: FunctionType
    data: np.ndarray
    formula: object
    options: dict

    @property
    def name(self):
        return self.function.__name__

    def run(self, jit):
        """Launch the kernel with the decorator `jit`. Return the output and the compiled kernel."""
        dispatcher, out = jit(**self.options)(self.function), np.zeros_like(self.data)
        dispatcher[1, LANE_COUNT](self.data.copy(), out)
        (kernel,) = dispatcher._launched.values()
        return out, kernel

    def compute_expected(self):
        if self.formula:
            return np.asarray(self.formula(self.data), self.data.dtype)
        out, kernel_globals = np.zeros_like(self.data), self.function.__globals__
        python_globals = {
            name: getattr(value, "py_func", value) for name, value in kernel_globals.items()
        }
        local = SimpleNamespace(array=np.empty)
        for lane in range(LANE_COUNT):
            python_globals["nv"] = SimpleNamespace(
                global_id=lambda axis, lane=lane: lane, local=local
            )
            FunctionType(self.function.__code__, python_globals)(self.data, out)
        return out

    def is_correct(self, out):
        is_exact = self.data.dtype.kind == "i"
        return np.allclose(out, self.compute_expected(), rtol=0 if is_exact else 1e-4, atol=1e-5)


def register_sample(data=INTEGERS, formula=None, **options):
    def register(function):
        SAMPLES.append(Sample(function, data, formula, options))
        return function

    return register


@register_sample(FLOATS)
def scale(data, out):
    i = nv.global_id(0)
    if i < data.shape[0]:
        out[i] = data[i] * np.float32(2) + np.float32(1)


@register_sample()
def collatz(data, out):
    i = nv.global_id(0)
    n, steps = data[i], 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
        if steps > 100:
            out[i] = -1
            return
    out[i] = steps


@nv.jit
def is_prime(n):
    for factor in range(2, n):
        if factor * factor > n:
            break
        if n % factor == 0:
            return False
    return n > 1


@register_sample()
def next_prime(data, out):
    i = nv.global_id(0)
    for n in range(data[i], data[i] + 12):
        if is_prime(n):
            out[i] = n
            break
    else:
        out[i] = -1


@register_sample()
def binary_gcd(data, out):
    i = nv.global_id(0)
    a, b, twos = data[i], data[63 - i], 0
    while (a | b) & 1 == 0:
        a, b, twos = a >> 1, b >> 1, twos + 1
    while a != b:
        if a & 1 == 0:
            a >>= 1
        elif b & 1 == 0:
            b >>= 1
        elif a > b:
            a -= b
        else:
            b -= a
    out[i] = a << twos


@register_sample(np.sort(INTEGERS))
def binary_search(data, out):
    i = nv.global_id(0)
    key, low, high = data[i] + i % 2, 0, len(data) - 1
    while low <= high:
        middle = (low + high) // 2
        if data[middle] == key:
            out[i] = middle
            return
        if data[middle] < key:
            low = middle + 1
        else:
            high = middle - 1
    out[i] = -low


@register_sample(FLOATS)
def mandelbrot(data, out):
    i = nv.global_id(0)
    cx, cy = data[i] / np.float32(8) - np.float32(1.5), np.float32(i % 8) / np.float32(8)
    x = y = np.float32(0)
    for step in range(10):
        if x * x + y * y > np.float32(4):
            out[i] = step
            return
        x, y = x * x - y * y + cx, np.float32(2) * x * y + cy
    out[i] = -1


@register_sample(FLOATS)
def newton(data, out):
    i = nv.global_id(0)
    x = data[i]
    while True:
        next_x = (x + data[i] / x) / np.float32(2)
        if abs(next_x - x) < np.float32(1e-5):
            break
        x = next_x
    out[i] = x


@register_sample(FLOATS)
def piecewise(data, out):
    i = nv.global_id(0)
    x = data[i]
    if x < 3:
        out[i] = math.sin(x)
    elif x < 6 or i == 7:
        out[i] = math.exp(-x)
    elif x < 12 and i % 3:
        out[i] = math.log(x)
    else:
        out[i] = math.sqrt(x)


@register_sample()
def calendar(data, out):
    i = nv.global_id(0)
    year, month = 1500 + data[i], i % 14
    if month < 1 or month > 12:
        return
    if month == 2:
        out[i] = 29 if year % 4 == 0 and (year % 100 != 0 or year % 400 == 0) else 28
    elif month == 4 or month == 6 or month == 9 or month == 11:
        out[i] = 30
    else:
        out[i] = 31


@register_sample()
def interpreter(data, out):
    i = nv.global_id(0)
    pc, total = i, 1
    for _ in range(30):
        word = data[pc % 64]
        opcode, pc = word % 7, pc + 1
        if opcode == 0:
            total += word
        elif opcode == 1:
            total = total * 3 % 1009
        elif opcode == 2:
            pc += word
            continue
        elif opcode == 3:
            if total % 5 == 0:
                break
        elif opcode == 4 and total > 2000:
            return
        total ^= 5
    out[i] = total


@register_sample()
def median(data, out):
    i = nv.global_id(0)
    window = nv.local.array(7, np.int32)
    for size in range(7):
        value, index = data[(i + size) % 64], size
        while index > 0 and window[index - 1] > value:
            window[index] = window[index - 1]
            index -= 1
        window[index] = value
    out[i] = window[3]


@register_sample()
def three_sum(data, out):
    i = nv.global_id(0)
    for j in range(12):
        if data[j] > data[i]:
            continue
        for k in range(j + 1, 12):
            if (data[i] + data[j] + data[k]) % 17 == 0:
                out[i] = 100 * j + k
                return
    out[i] = -1


@register_sample()
def pattern_count(data, out):
    i = nv.global_id(0)
    for start in range(len(data) - 2):
        for offset in range(3):
            if data[start + offset] % 3 != data[(i + offset) % 64] % 3:
                break
        else:
            out[i] += 1


@register_sample(boundscheck=True, error_model="python")
def checked(data, out):
    i = nv.global_id(0)
    total = 0
    for k in range(1, 5):
        if data[i] < 0:
            raise ValueError("negative")
        total += data[(i * k) % 64] // data[i] + data[i] % k
    out[i] = total


@register_sample()
def life(data, out):
    i = nv.global_id(0)
    row, column, alive = i // 8, i % 8, 0
    for y in range(row - 1, row + 2):
        for x in range(column - 1, column + 2):
            if (y != row or x != column) and 0 <= y < 8 and 0 <= x < 8:
                alive += data[y * 8 + x] & 1
    out[i] = alive == 3 or (alive == 2 and data[i] & 1 == 1)


@register_sample(formula=lambda data: [data.max()] * LANE_COUNT)
def reduction(data, out):
    i = nv.local_id(0)
    best = nv.shared.array(64, np.int32)
    best[i] = data[i]
    stride = 32
    while stride > 0:
        nv.barrier()
        if i < stride and best[i + stride] > best[i]:
            best[i] = best[i + stride]
        stride //= 2
    nv.barrier()
    out[i] = best[0]


@register_sample(formula=np.sort)
def bitonic_sort(data, out):
    i = nv.local_id(0)
    keys = nv.shared.array(64, np.int32)
    keys[i] = data[i]
    for level in range(1, 7):
        for bit in range(level - 1, -1, -1):
            nv.barrier()
            partner = i ^ (1 << bit)
            if partner < i:
                continue
            if (keys[i] > keys[partner]) == ((i >> level) & 1 == 0):
                keys[i], keys[partner] = keys[partner], keys[i]
    nv.barrier()
    out[i] = keys[i]


def digit_counts(data):
    return np.bincount([int(digit) for n in data for digit in str(n)], minlength=LANE_COUNT)


@register_sample(formula=digit_counts)
def histogram(data, out):
    rest = data[nv.global_id(0)]
    while rest:
        nv.atomic.add(out, rest % 10, 1)
        rest //= 10


@register_sample(
    FLOATS, lambda data: [data[data > 4].sum(), data.max(), (data <= 4).sum()] + [0] * 61
)
def float_atomics(data, out):
    x, index = data[nv.global_id(0)], 2
    if x > 4:
        nv.atomic.add(out, 0, x)
        index = -1
    nv.atomic.max(out, 1, x)
    if index >= 0:
        nv.atomic.add(out, index, np.float32(1))


@register_sample(formula=lambda data: [n // 100 + 1 for n in data])
def subgroup_rounds(data, out):
    """Keep all lanes in the loop until the last finishes, for a full subgroup each time."""
    i = nv.global_id(0)
    rest = data[i]
    while nv.subgroup.any(rest >= 0):
        is_full = nv.subgroup.sum(1) == nv.subgroup.size()
        if rest >= 0 and is_full:
            out[i] += 1
        rest -= 100
