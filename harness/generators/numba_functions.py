"""Twenty Python functions that Numba compiles, with arguments that cover their branches."""

import math

import numba
import numpy as np
from numba import prange
from numba.typed import Dict, List

SAMPLES = []
NUMBERS = np.array([5, -3, 8, 0, 13, 8, -21, 4, 2, 1], dtype=np.int64)
GRID = np.arange(30, dtype=np.int64).reshape(5, 6) * 7 % 11


class Sample:
    """A function, its options for `njit`, and argument tuples that all have one signature."""

    def __init__(self, function, calls, options):
        self.function = function
        self.name = function.__name__
        self.calls = calls
        self.options = options

    def compile(self, njit, **options):
        dispatcher = njit(**self.options, **options)(self.function)
        dispatcher.compile(tuple(numba.typeof(argument) for argument in self.calls[0]))
        return dispatcher

    def collect_outcomes(self, function):
        """Return the result or exception type of each call of `function`, as built-in values."""
        return [_capture_outcome(function, arguments) for arguments in self.calls]


def _capture_outcome(function, arguments):
    try:
        result = function(*arguments)
        if hasattr(result, "__next__"):
            return list(result)
    except (ValueError, ZeroDivisionError, IndexError) as error:
        return type(error)
    return result.tolist() if isinstance(result, np.ndarray) else result


def register_sample(*calls, **options):
    def register(function):
        SAMPLES.append(Sample(function, calls, options))
        return function

    return register


@register_sample((1,), (27,), (97,), (-4,), (703,))
def collatz(n):
    if n < 1:
        return -1
    steps = 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
        if steps > 150:
            break
    return steps


@register_sample((0.0, 0.0), (0.3, 0.5), (-0.75, 0.1), (2.0, 2.0))
def mandelbrot(x, y):
    z, c = 0j, complex(x, y)
    for step in range(60):
        z = z * z + c
        if z.real * z.real + z.imag * z.imag > 4:
            return step
    return -1


@register_sample(*((np.sort(NUMBERS), key) for key in (-21, 4, 13, 7, 99)))
def binary_search(values, key):
    low, high = 0, len(values) - 1
    while low <= high:
        middle = (low + high) // 2
        if values[middle] == key:
            return middle
        if values[middle] < key:
            low = middle + 1
        else:
            high = middle - 1
    return -low - 1


@register_sample((GRID, 0), (GRID, 9), (GRID, 4), (GRID, 50))
def find_in_grid(grid, key):
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            if grid[row, column] == key:
                return row, column
            if grid[row, column] == 10:
                break
    return -1, -1


@register_sample((NUMBERS,), (NUMBERS[:1],), (NUMBERS[:0],))
def insertion_sort(values):
    values = values.copy()
    for i in range(1, len(values)):
        current, j = values[i], i
        while j > 0 and values[j - 1] > current:
            values[j] = values[j - 1]
            j -= 1
        values[j] = current
    return values


@register_sample((2,), (30,), (100,))
def primes_below(limit):
    primes = []
    for n in range(2, limit):
        for prime in primes:
            if n % prime == 0:
                break
        else:
            primes.append(n)
    return primes


@register_sample(*((a, b, c) for a in (-1, 3) for b in (0, 2, 7) for c in (1, 6)))
def short_circuits(a, b, c):
    if (a > 0 and b > 0 and c // b > 1) or (a < 0 and (b == 0 or c % b == 1)):
        return a + b
    if not (a > c or b > c) and a != b:
        return a * c
    return c


@register_sample((np.array([0, 0, 1, 2, 3, 4]),), (np.array([0, 5, 2, 9]),), (np.array([0, 1]),))
def interpreter(program):
    counter = value = 0
    while counter < len(program):
        operation = program[counter]
        counter += 1
        if operation == 0:
            value += 3
        elif operation == 1:
            value *= 2
        elif operation == 2:
            value -= 1
        elif operation == 3:
            counter = 0 if value < 100 else counter
        elif operation == 4:
            break
        elif operation != 5:
            return -1
    return value


@register_sample((2.0,), (1e6,), (0.0,), (-1.0,))
def newton_root(x):
    if x < 0:
        raise ValueError("negative")
    guess = x
    while True:
        next_guess = (guess + x / guess) / 2
        if math.fabs(next_guess - guess) < 1e-9:
            return next_guess
        guess = next_guess


@numba.njit
def _checked(value):
    if value < 0:
        raise ValueError("negative")
    return 100 // value


@register_sample((NUMBERS,), (NUMBERS[:1],))
def catch_exceptions(values):
    total = 0
    for value in values:
        try:
            total += _checked(value)
        except Exception:
            total -= 1
    return total


@register_sample((NUMBERS, 9), (NUMBERS, 3), (NUMBERS, 2), (NUMBERS, 40), boundscheck=True)
def follow_links(links, index):
    for _ in range(6):
        if links[index] == 0:
            break
        index = links[index]
    return index


@register_sample((0,), (9,), (40,))
def generate_odd_squares(limit):
    for n in range(limit):
        if n % 2 == 0:
            continue
        if n > 20:
            return
        yield n * n


# Numba resolves a recursive call through the global name, which must be a dispatcher.
@numba.njit
def _ackermann(m, n):
    if m == 0:
        return n + 1
    if n == 0:
        return _ackermann(m - 1, 1)
    return _ackermann(m - 1, _ackermann(m, n - 1))


@register_sample((0, 5), (2, 9), (3, 100))
def call_recursive(m, bound):
    n = 0
    while _ackermann(m, n) < bound:
        n += 1
    return n


@register_sample((NUMBERS,), (NUMBERS[:4],))
def typed_dict_first_repeat(values):
    seen = Dict.empty(numba.int64, numba.int64)
    for index, value in enumerate(values):
        if value in seen:
            return index - seen[value]
        seen[value] = index
    return -len(seen)


@register_sample((NUMBERS,), (NUMBERS[:0],))
def typed_list_stack(values):
    stack = List.empty_list(numba.int64)
    for value in values:
        if len(stack) > 0 and stack[-1] > value:
            stack[-1] = value
        else:
            stack.append(value)
    return len(stack)


@register_sample((GRID,), (GRID[:1],), parallel=True)
def parallel_rows(grid):
    total = 0
    for row in prange(grid.shape[0]):
        for column in range(grid.shape[1]):
            if grid[row, column] > 8:
                break
            total += grid[row, column]
    return total


@register_sample((12, 18), (0, 5), (17, 0), (-9, 6), debug=True)
def debug_gcd(a, b):
    if a < 0 or b < 0:
        return 0
    while b:
        a, b = b, a % b
        if a == 1:
            break
    return a


@register_sample(("(a(b))",), ("(()",), (")(",), ("",))
def bracket_depth(text):
    depth = max_depth = 0
    for character in text:
        if character == "(":
            depth += 1
            max_depth = max(max_depth, depth)
        elif character == ")":
            if depth == 0:
                return -1
            depth -= 1
    return max_depth if depth == 0 else -2


@register_sample((NUMBERS, 6), (NUMBERS, 50))
def optional_first_above(values, bound):
    for value in values:
        if value > bound:
            return value
    return None


@register_sample((NUMBERS * 0.5, 2.0), (NUMBERS * 0.5, -1.0), fastmath=True, nogil=True)
def array_expression(values, bound):
    if bound < 0:
        return -values
    return np.minimum(values * 2 + 1, bound)
