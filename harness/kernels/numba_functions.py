"""Plain Python functions whose first parameter is the thread index, with their inputs.

The inputs take a thread count `n`, so that a benchmark can scale them.
"""

import cmath
import math
from typing import NamedTuple

import numba
import numpy as np
from numpy import float32, float64, int32, int64, uint8, uint32, uint64

from harness.kernels.inputs import Inputs, assert_equal_results

FUNCTIONS = []


class Function(NamedTuple):
    function: object
    create_inputs: object
    """A function from `Inputs` and the thread count to the arguments."""

    @property
    def name(self):
        return self.function.__name__

    def create_arguments(self, thread_count, may_raise=True):
        """Return the arguments. Unless `may_raise`, no thread raises, even in a second launch."""
        arguments = list(self.create_inputs(Inputs(self.name), thread_count))
        if self.name in ("divide", "newton_root") and not may_raise:
            arguments[-1][arguments[-1] <= 0] = 1
        return arguments

    def run_on_cpu(self, thread_count, may_raise=True):
        """Return the arguments after `numba.njit` has run each thread, and the first exception."""
        arguments, errors = self.create_arguments(thread_count, may_raise), []
        compiled = numba.njit(self.function)
        for index in range(thread_count):
            try:
                compiled(index, *arguments)
            except (ArithmeticError, ValueError) as error:
                errors.append(repr(error))
        return arguments, errors[:1]

    def check(self, thread_count=203):
        """Assert that `gpu_kernel` gives the CPU's arrays and its exception."""
        from llvm_structurize.numba import gpu_kernel

        arguments, errors = self.create_arguments(thread_count), []
        try:
            gpu_kernel(self.function).launch(thread_count, *arguments)
        except (ArithmeticError, ValueError) as error:
            errors.append(repr(error))
        expected, expected_errors = self.run_on_cpu(thread_count)
        assert errors == expected_errors, (errors, expected_errors)
        assert_equal_results(arguments, expected)


def with_inputs(create_inputs):
    def register(function):
        FUNCTIONS.append(Function(function, create_inputs))
        return function

    return register


@with_inputs(lambda r, n: [r.floats(float32, n), r.floats(float32, n), float32(2.5)])
def saxpy(i, x, y, a):
    y[i] = a * x[i] + y[i]


@with_inputs(lambda r, n: [r.integers(int32, n, 1, 9999), np.zeros(n, int32)])
def collatz(i, numbers, steps):
    n, count = numbers[i], 0
    while n != 1:
        if count == 100:
            steps[i] = -1
            return
        count += 1
        if n % 2:
            n = 3 * n + 1
            continue
        n //= 2
    steps[i] = count


@with_inputs(lambda r, n: [r.floats(float32, (n, 2), -1.5, 0.5), np.zeros(n, int32), 40])
def mandelbrot(i, points, counts, limit):
    x = y = float32(0)
    for count in range(limit):
        x, y = x * x - y * y + points[i, 0], (x + x) * y + points[i, 1]
        if x * x + y * y > float32(4):
            counts[i] = count
            break
    else:
        counts[i] = -1


@with_inputs(
    lambda r, n: [r.floats(float32, (n, 16)), r.floats(float32, (16, 4)), np.zeros((n, 4), float32)]
)
def multiply_matrices(i, a, b, c):
    for column in range(b.shape[1]):
        total = float32(0)
        for k in range(b.shape[0]):
            total += a[i, k] * b[k, column]
        c[i, column] = total


@with_inputs(lambda r, n: [r.integers(uint8, (n, 3)), np.zeros(n, uint8)])
def convert_to_gray(i, pixels, gray):
    gray[i] = (77 * pixels[i, 0] + 150 * pixels[i, 1] + 29 * pixels[i, 2]) >> 8


@with_inputs(lambda r, n: [r.floats(float32, n, -3, 3), np.zeros(n, float32)])
def activate(i, x, y):
    value = x[i]
    y[i] = math.tanh(value) * math.exp(-abs(value)) + math.sqrt(value * value + float32(1))


@with_inputs(lambda r, n: [r.floats(float64, (n, 2), -1.5, 1.5), np.zeros(n), 0.4, -1.2])
def haversine(i, points, distances, latitude, longitude):
    across = math.sin((points[i, 0] - latitude) / 2) ** 2
    along = (
        math.cos(latitude) * math.cos(points[i, 0]) * math.sin((points[i, 1] - longitude) / 2) ** 2
    )
    distances[i] = 2 * math.asin(math.sqrt(across + along))


@with_inputs(lambda r, n: [r.floats(float64, n, 0.1, 6), np.zeros(n)])
def special_functions(i, x, y):
    value = x[i]
    y[i] = math.erf(value - 2) + math.log1p(value) * math.atan2(value, -1) + math.gamma(value)


@with_inputs(lambda r, n: [np.sort(r.integers(int32, 999, 0, 3000)), r.integers(int32, n, 0, 3000)])
def binary_search(i, table, keys):
    low, high = 0, len(table)
    while low < high:
        middle = (low + high) >> 1
        if table[middle] == keys[i]:
            keys[i] = middle
            return
        if table[middle] < keys[i]:
            low = middle + 1
        else:
            high = middle
    keys[i] = -1


@with_inputs(lambda r, n: [r.integers(int32, (n, 8))])
def sort_rows(i, rows):
    row = rows[i]
    for start in range(1, len(row)):
        key, j = row[start], start
        while j > 0 and row[j - 1] > key:
            row[j] = row[j - 1]
            j -= 1
        row[j] = key


@with_inputs(lambda r, n: [r.floats(float32, n + 8), np.zeros(n, float32), 8])
def measure_windows(i, signal, spreads, width):
    window = signal[i : i + width]
    spreads[i] = window.max() - window.min() + window[::-2].sum()


@with_inputs(lambda r, n: [r.floats(float32, (3 * n, 5))[::-3, 1::2], np.zeros((3, n), float32).T])
def gather_strided(i, source, destination):
    for column, value in enumerate(source[i]):
        destination[i, column] = value
    destination[i, -1] = source[i, 0] - source[i, -1]


@with_inputs(lambda r, n: [r.integers(int32, (n, 3, 4), -99, 99), np.ones((n, 6), int64)])
def reduce_blocks(i, blocks, results):
    results[i, 1::2] = 0
    for row in range(blocks.shape[1]):
        for value in blocks[i, row, 1:]:
            results[i, 2 * row] *= value


@with_inputs(lambda r, n: [r.integers(int64, n, -999, 999), r.integers(int64, n, -9, 9)])
def divide(i, dividends, divisors):
    dividends[i] = dividends[i] // divisors[i] + 1000 * (dividends[i] % divisors[i])


@with_inputs(lambda r, n: [r.floats(float64, n, -0.1, 9)])
def newton_root(i, values):
    if values[i] < 0:
        raise ValueError("negative operand", 7)
    root = 1.0 + values[i]
    for _ in range(30):
        step = (root - values[i] / root) / 2
        if step < 1e-15 * root:
            break
        root -= step
    values[i] = root


@numba.njit
def _mix(state):
    state = (state ^ state >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    return state ^ state >> uint64(27), state >> uint64(60)


@with_inputs(lambda r, n: [r.integers(uint64, n)])
def hash_seeds(i, seeds):
    state, round_count = _mix(seeds[i])
    for _ in range(round_count):
        state, _ = _mix(state)
    seeds[i] = state


@with_inputs(lambda r, n: [r.floats(float64, 2 * n).view(np.complex128), 0.3 - 0.2j, (2, 0.5)])
def rotate_complex(i, numbers, factor, weights):
    count, scale = weights
    z = numbers[i]
    for _ in range(count):
        z = z * z + factor
    numbers[i] = cmath.exp(z * scale) + abs(z)


_CRC_TABLE = np.array([n * 0x1DB71064 % 2**32 for n in range(16)], uint32)


@with_inputs(lambda r, n: [r.integers(uint8, (n, 12)), np.zeros(n, uint32)])
def checksum(i, messages, sums):
    state = uint32(0xFFFFFFFF)
    for k in range(messages.shape[1]):
        state = uint32(state ^ messages[i, k])
        for _ in range(2):
            state = uint32(_CRC_TABLE[state & 15] ^ state >> 4)
    sums[i] = state


_ACCOUNT = [("is_open", np.bool_), ("balance", float64), ("visits", np.int16)]


def _create_accounts(inputs, count):
    accounts = inputs.records(_ACCOUNT, count, is_packed=True)
    accounts["is_open"] = inputs.integers(uint8, count) > 99
    return accounts


@with_inputs(lambda r, n: [_create_accounts(r, n), 0.05, True])
def pay_interest(i, accounts, rate, counts_visit):
    account = accounts[i]
    if account.is_open:
        account.balance += max(account.balance * rate, 0.0)
        account.visits += counts_visit


@with_inputs(lambda r, n: [r.integers(int32, n, 2, 5000), np.zeros(n, np.bool_)])
def mark_primes(i, numbers, is_prime):
    n = numbers[i]
    for divisor in range(2, int(math.sqrt(float32(n))) + 2):
        if n % divisor == 0 and divisor < n:
            return
    is_prime[i] = True
