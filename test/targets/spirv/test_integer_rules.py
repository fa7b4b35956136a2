"""Each rule for integers gives the CPU's result, at each kind of width.

The generated shaders of `test_differential.py` sample the rules at random. These tables list them.
"""

import random
import re

import numpy as np
import pytest

from harness.drivers.consumers import get_optional_capabilities, lavapipe
from harness.drivers.tools import scaled
from harness.generators.differential.integers import PREDICATES, choose_integer
from harness.generators.ir_shader import create_buffer, wrap_body
from llvm_structurize.targets import compile_spirv

LANE_COUNT = 128
BINARY_INTRINSICS = "smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat"


def create_operands(bits):
    """Return `%a` and `%b`, a shift amount `%n`, and a divisor `%d` that is defined for `%a`."""
    rng, minimum, all_ones = random.Random(bits), 1 << bits - 1, 2**bits - 1
    a, b = ([choose_integer(rng, bits) for _ in range(LANE_COUNT)] for _ in "ab")
    amounts = [rng.choice((0, bits - 1, rng.randrange(bits))) for _ in a]
    divisors = [
        1 if not y or (x, y) == (minimum, all_ones) else y for x, y in zip(a, b, strict=True)
    ]
    return {
        f"i{bits} %{name}": np.array(
            [[*value.to_bytes(16, "little")] for value in values], np.uint8
        )
        for name, values in zip("abnd", (a, b, amounts, divisors), strict=True)
    }


def list_operations(bits):
    t = f"i{bits}"

    def call(name, *arguments):
        return t, f"call {t} @llvm.{name}({', '.join(arguments)})"

    a, b, amount = f"{t} %a", f"{t} %b", f"{t} %n"
    operations = [
        *[(t, f"{opcode} {a}, %b") for opcode in ("add", "sub", "mul", "and", "or", "xor")],
        *[(t, f"{opcode} {a}, %n") for opcode in ("shl", "lshr", "ashr")],
        *[("i1", f"icmp {predicate} {a}, %b") for predicate in PREDICATES],
        *[call(name, a, b) for name in BINARY_INTRINSICS.split()],
        *[call(f"{sign}shl.sat", a, amount) for sign in "su"],
        *[call(name, a, "i1 false") for name in ("abs", "ctlz", "cttz")],
        *[call(name, a) for name in ("ctpop", "bitreverse", "bswap")[: 2 if bits % 16 else 3]],
        *[call(name, a, b, each) for name in ("fshl", "fshr") for each in (b, f"{t} {bits // 3}")],
        *[("i8", f"call i8 @llvm.{sign}cmp({a}, {b})") for sign in "su"],
    ]
    pair = f"{{ {t}, i1 }}"
    for name in ("sadd", "uadd", "ssub", "usub", "umul", "smul"):
        steps = f"%p = call {pair} @llvm.{name}.with.overflow({a}, {b}); extractvalue {pair} %p"
        operations += [(t, f"{steps}, 0"), ("i1", f"{steps}, 1")]
    if 1 < bits <= 64:
        operations += [(t, f"{opcode} {a}, %d") for opcode in ("udiv", "urem", "sdiv", "srem")]
    return operations


@pytest.mark.parametrize("bits", scaled([1, 20, 48], [1, 2, 8, 16, 20, 32, 33, 48, 64, 96, 128]))
def test_scalar_operations(check_operations, bits):
    check_operations(create_operands(bits), list_operations(bits))


def test_operations_that_need_more_than_the_widest_container(check_operations):
    """Clang checks a product of signed and unsigned 64-bit integers as an i65."""
    operations = [each for each in list_operations(65) if re.search(r"mul\.with|fshl", each[1])]
    check_operations(create_operands(65), operations)


def test_a_funnel_shift_by_a_variable_needs_no_int64():
    body = """%a = load i48, GLOBAL %own
  %r = call i48 @llvm.fshl(i48 %a, i48 5, i48 %a)
  store i48 %r, GLOBAL %own"""
    assert not get_optional_capabilities(compile_spirv(wrap_body(body)))


def test_wide_operations_with_constant_halves(check_operations):
    """The builder folds each word of a result by itself."""
    low = "%low = and i64 %a, 4294967295"
    high = "%high = shl i64 %a, 32"
    steps = [
        f"{low}; lshr i64 %low, 32",
        f"{low}; %m = or i64 %low, {5 << 32}; lshr i64 %m, 32",
        f"{high}; %m = or i64 %high, 7; shl i64 %m, 32",
        f"{high}; %m = or i64 %high, 7; %k = and i64 %m, 255; add i64 %k, {9 << 32}",
        "%s = and i64 %a, 65535; %t = and i64 %b, 65535; mul i64 %s, %t",
        "%s = and i64 %a, 131071; %t = and i64 %b, 65535; mul i64 %s, %t",
    ]
    check_operations(create_operands(64), [("i64", each) for each in steps])


def test_a_switch_compares_both_words_of_its_selector(check_shaders):
    body = f"""%selector = load i64, GLOBAL %own
  switch i64 %selector, label %join [ i64 1, label %a  i64 {2**32 + 1}, label %b  i64 -1, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %r = phi i32 [ 10, %entry ], [ 11, %a ], [ 12, %b ], [ 13, %c ]
  store i32 %r, GLOBAL %own.z"""
    inputs = [(low, high) for low in (0, 1, -1) for high in (0, 1, -1)]
    shaders = {"switch": wrap_body(body, lane_count=len(inputs))}
    check_shaders(shaders, create_buffer(inputs), [lavapipe])
