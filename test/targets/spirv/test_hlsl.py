"""HLSL shaders from clang, at each level, compute the same buffer as Python reference functions.

The buffer has 128 words. Most shaders have 64 lanes, each of which replaces one word, and use the
other 64 words as a table. Each reference function has its shader's name.
"""

import random
import struct
import zlib

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import Job, lavapipe, naga, tint
from harness.drivers.tools import scaled
from harness.generators.shaders import SUBGROUP_SIZE
from llvm_structurize.targets import compile_spirv

LEVELS = scaled((0, 3), (0, 1, 2, 3, "s"))
MASK = 2**32 - 1
RANDOM = random.Random(1)
# The overflow shader takes its trip count from a lane's word, and exits early on overflow.
WORDS = [RANDOM.getrandbits(RANDOM.choice((32, 32, 8, 6))) for _ in range(128)]
WORDS[:4] = 0x41A9C342, 0x80989FF0, 0x61ACE2E2, 0x21AC82E2  # Some UTF-8.
LANE_WORDS, TABLE = WORDS[:64], WORDS[64:]


def map_lanes(function):
    return lambda: [function(lane, word) for lane, word in enumerate(LANE_WORDS)] + TABLE


def convert_to_signed(word):
    return (word + 2**31) % 2**32 - 2**31


def interpreter(pc, acc):
    stack, fuel = [], 40
    while fuel > 0:
        word, pc, fuel = TABLE[pc % 64], pc + 1, fuel - 1
        opcode, operand = word % 8, word // 8
        if opcode == 0 and len(stack) == 4:
            return ~acc
        if opcode == 1 and not stack:
            continue
        if opcode == 0:
            stack.append(acc)
        elif opcode == 1:
            acc += stack.pop()
        elif opcode in (2, 3):
            acc = acc * (3 if opcode == 2 else 1) + operand
        elif opcode in (4, 5):
            pc += operand * (acc % 2)
        else:
            fuel = 0 if opcode == 6 and acc % 5 == 0 else fuel
            acc ^= acc >> 3
        acc = (acc + 1) & MASK
    return acc


def mandelbrot(lane, word):
    z = c = complex(lane % 8 * 0.375 - 2, lane // 8 * 0.375 - 1.25)
    for step in range(4 + word % 8):
        if z.real**2 + z.imag**2 > 4:
            return step
        z = z * z + c
    return 4 + word % 8


def raycast(lane, direction):
    (y, x), dx, dy = divmod(lane, 8), direction % 16 - 8, direction // 16 % 16 - 8
    error, steps = abs(dx) - abs(dy), 0
    while 0 <= x < 8 and 0 <= y < 8:
        if TABLE[y * 8 + x] % 7 == 0:
            return y * 8 + x + 100 * steps
        if error > 0:
            x, error = x + (-1 if dx < 0 else 1), error - 2 * abs(dy)
        else:
            y, error = y + (-1 if dy < 0 else 1), error + 2 * abs(dx)
        steps += 1
    return 9999


def hash_table(lane, word):
    key = word % 24
    for probes in range(64):
        slot = (((key * 0x9E3779B1 & MASK) >> 26) + probes) % 64
        if TABLE[slot] % 24 == 0:
            break
        if TABLE[slot] % 24 == key != 1:
            return slot + 64 * (probes + 1)
    return -1


def utf8(lane, word):
    text, offset, count = word.to_bytes(4, "little"), 0, 0
    while offset < 4:
        continuation_count = [0, 0, 0, 0, 0, 0, 0, 0, 9, 9, 9, 9, 1, 1, 2, 3][text[offset] >> 4]
        if offset + continuation_count >= 4:
            return 100 + offset
        for index in range(offset + 1, offset + 1 + continuation_count):
            if text[index] >> 6 != 2:
                return 100 + index
        offset, count = offset + 1 + continuation_count, count + 1
    return count


def median(lane, word):
    window = sorted(TABLE[max(lane - 2, 0) : lane + 3])
    return window[len(window) // 2]


def matmul(lane, word):
    return sum(TABLE[lane // 8 * 8 + k] * TABLE[k * 8 + lane % 8] for k in range(8))


def buckets(lane, word):
    first = lane - lane % SUBGROUP_SIZE
    return sum(other % 5 == word % 5 for other in LANE_WORDS[first : first + SUBGROUP_SIZE])


def histogram(lane, word):
    low, high, digest = [0, 0, 0, 0], [1, 2, 3, 4], 0
    while word:
        (high if word & 4 else low)[word & 3] += 1
        word >>= 3
    for low_count, high_count in zip(low, high, strict=True):
        digest = ((digest << 5 | digest >> 27) + max(high_count - low_count, 0) & MASK) ^ low_count
    return digest


def overflow(lane, word):
    products = (word * TABLE[i % 64] for i in range(word))
    return next((product for product in products if product > MASK), 0)


def particles():
    def compute_remainder(word, modulus):
        return abs(convert_to_signed(word)) % modulus * (-1 if convert_to_signed(word) < 0 else 1)

    words = []
    for first in range(0, 128, 8):
        position = [compute_remainder(word, 50) for word in WORDS[first : first + 3]]
        velocity = [int(compute_remainder(word, 64) / 2) for word in WORDS[first + 3 : first + 6]]
        steps, bounces = WORDS[first + 6] % 5, 0
        for axis in [0, 1, 2] * steps:
            position[axis] += velocity[axis]
            if abs(position[axis]) > 50:
                velocity[axis], bounces = -velocity[axis], bounces + 1
        heat = struct.unpack("I", struct.pack("f", velocity[steps % 3] / 2))
        words += [*position, *velocity, bounces, *heat]
    return words


EXPECTED = {
    "bitonic": lambda: sorted(LANE_WORDS) + TABLE,
    "crc": map_lanes(lambda lane, word: zlib.crc32(word.to_bytes(4, "little"))),
    "particles": particles,
    "reduce": map_lanes(lambda lane, word: max(LANE_WORDS)),
    "scan": map_lanes(lambda lane, word: sum(LANE_WORDS[: lane + 1])),
    **{
        function.__name__: map_lanes(function)
        for function in [
            *(buckets, hash_table, histogram, interpreter, mandelbrot),
            *(matmul, median, overflow, raycast, utf8),
        ]
    },
}


@pytest.fixture(scope="module", params=LEVELS)
def modules(request):
    paths = sorted(spirv.HLSL.glob("*.hlsl"))
    return {path.stem: compile_spirv(spirv.compile_hlsl(path, request.param)) for path in paths}


def test_each_module_is_valid_and_needs_no_optional_type(modules):
    for name, spv in modules.items():
        spirv.validate(spv)
        assert "OpCapability Int" not in spirv.disassemble(spv), name


@pytest.mark.parametrize("device", [lavapipe, naga], ids=lambda device: device.name)
def test_each_module_computes_the_expected_buffer(modules, device):
    buffers = device.run_all([Job(spv, WORDS, groups=1) for spv in modules.values()])
    for name, buffer in zip(modules, buffers, strict=True):
        assert buffer == list(map(convert_to_signed, EXPECTED[name]())), name


def test_tint_accepts_each_module(modules):
    # This Tint reads no subgroup operation.
    version_1_3_modules = {
        name: spirv.downgrade_to_1_3(spv) for name, spv in modules.items() if name != "buckets"
    }
    assert dict(
        zip(version_1_3_modules, tint.find_errors(version_1_3_modules.values()), strict=True)
    ) == dict.fromkeys(version_1_3_modules)
