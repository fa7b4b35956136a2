"""The math functions that are computed in software, against the C library's."""

import ctypes
import ctypes.util

import numpy as np
import pytest

from harness.drivers import spirv
from harness.drivers.tools import scaled
from llvm_structurize.runtime import launch_kernel
from llvm_structurize.targets import build_kernel

pytestmark = pytest.mark.usefixtures("gpu_device")

INTRINSICS = "exp exp2 exp10 log log2 log10 sin cos tan asin acos atan sinh cosh tanh pow atan2"
OTHERS = "expm1 log1p asinh acosh atanh cbrt erf erfc tgamma lgamma hypot nextafter"
ALL_FUNCTIONS = [("double", name) for name in f"{INTRINSICS} {OTHERS}".split()]
ALL_FUNCTIONS += [("float", name) for name in OTHERS.split()]
QUICK = [("double", "pow"), ("double", "tan"), ("double", "acos"), ("float", "erfc")]
MAX_ULPS = {"tgamma": 16, "lgamma": 16, "erfc": 6, "nextafter": 0}
"""The others have 4. For lgamma the unit is at least that of 1."""
TYPES = {"float": (np.float32, ctypes.c_float, "f"), "double": (np.float64, ctypes.c_double, "")}


def apply_on_device(type_, body, x, y, declarations=""):
    """Return `%result` of the instructions `body` for each `%x` and `%y`."""
    text = f"""{declarations}
    declare i32 @get_global_id(i32)
    define void @k(ptr %xs, ptr %ys) {{
      %index = call i32 @get_global_id(i32 0)
      %x.address = getelementptr {type_}, ptr %xs, i32 %index
      %y.address = getelementptr {type_}, ptr %ys, i32 %index
      %x = load {type_}, ptr %x.address
      %y = load {type_}, ptr %y.address
      {body}
      store {type_} %result, ptr %x.address
      ret void
    }}"""
    kernel = build_kernel(text, "k")
    spirv.validate(kernel.binary)
    launch_kernel(kernel, len(x), results := x.copy(), y)
    return results


def create_operands(dtype, count):
    """Return all pairs of special values, and `count` random pairs from each of eight ranges."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    special = [0, 0.5, 1, 2, 3, 10, 171.5, 709.7, 2.0**53, 1e22, np.pi, np.inf, np.nan]
    special += [171.025, 173 - 2.0**-45, 34.09, 37 - 2.0**-18]  # Gamma is barely normal.
    special = np.array([*special, limits.max, limits.tiny])
    special = np.concatenate([special, -special])
    exponents = [rng.uniform(limits.minexp, limits.maxexp, count), rng.uniform(-30, 60, count)]
    ranges = [rng.uniform(-limit, limit, count) for limit in (1, 2, 10, 200, 2000)]
    ranges += [rng.choice([-1, 1], count) * 2.0**each for each in exponents]
    ranges.append(1 + rng.normal(0, 1, count) * 10 ** rng.uniform(-12, 0, count))
    random = np.concatenate(ranges)
    x = np.concatenate([np.repeat(special, len(special)), random])
    y = np.concatenate([np.tile(special, len(special)), rng.permutation(random)])
    return x.astype(dtype), y.astype(dtype)


@pytest.mark.parametrize(("type_", "name"), scaled(QUICK, ALL_FUNCTIONS))
@np.errstate(all="ignore")
def test_error_is_within_the_documented_bound(type_, name):
    dtype, c_type, suffix = TYPES[type_]
    x, y = create_operands(dtype, scaled(200, 5000))
    count = 2 if name in ("pow", "atan2", "hypot", "nextafter") else 1
    call = f"{type_} @{name}{suffix}({', '.join([f'{type_} %x', f'{type_} %y'][:count])})"
    actual = apply_on_device(type_, f"%result = call {call}", x, y, f"declare {call}")
    reference = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name + suffix)
    reference.restype, reference.argtypes = c_type, [c_type] * count
    expected = np.array([*map(reference, *[x.tolist(), y.tolist()][:count])], dtype)
    limits = np.finfo(dtype)
    unit = np.spacing(np.clip(abs(expected), int(name == "lgamma"), limits.max / 2))
    is_close = (abs(actual - expected) <= MAX_ULPS.get(name, 4) * unit) | (actual == expected)
    is_close &= (np.signbit(actual) == np.signbit(expected)) | (expected != 0)
    is_subnormal = (abs(expected) < limits.tiny) & (expected != 0) & (abs(actual) < limits.tiny)
    is_wrong = ~(is_close | is_subnormal | np.isnan(actual) & np.isnan(expected))
    assert not is_wrong.any(), np.stack([x, y, actual, expected], 1)[is_wrong][:5]


def test_rounding_error_of_a_double_sum_is_recovered():
    """A driver that reassociates the subtractions computes 0."""
    body = """
      %left = fmul double %x, 3.0
      %right = fmul double %y, 5.0
      %sum = fadd double %left, %right
      %rounded = fsub double %sum, %left
      %rest = fsub double %sum, %rounded
      %left.error = fsub double %left, %rest
      %right.error = fsub double %right, %rounded
      %result = fadd double %left.error, %right.error
    """
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 256))
    left, right = x * 3, y * 5
    rounded = left + right - left
    expected = (left - (left + right - rounded)) + (right - rounded)
    assert expected.any() and np.array_equal(apply_on_device("double", body, x, y), expected)
