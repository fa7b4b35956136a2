"""Each rule for floats gives the CPU's result, or one within Vulkan's error bound.

The generated shaders of `test_differential.py` sample the rules at random. These tables list them.
"""

import math
import re

import numpy as np
import pytest

from harness.drivers.tools import scaled
from harness.generators.ir_shader import wrap_body
from harness.oracles.float_accuracy import FORMATS, is_acceptable
from llvm_structurize.targets import compile_spirv

DTYPES = {"half": np.float16, "float": np.float32, "double": np.float64}
SPECIAL_VALUES = [0.0, -0.0, 1.0, -1.0, 0.5, -3.0, 2.0, math.inf, -math.inf, math.nan]
ROUNDINGS = "floor ceil trunc round roundeven"
EXTREMES = "minnum maxnum minimum maximum minimumnum maximumnum"
TRANSCENDENTALS = "sqrt exp exp2 exp10 log log2 log10 sin cos tan asin acos atan sinh cosh tanh"
PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
RELAXING_FLAGS = "reassoc nnan ninf nsz"


def create_operands(type_, magnitudes):
    """Return `%a`, `%b` and `%c`: each pair of special values, and `magnitudes` with both signs."""
    rng = np.random.default_rng(0)
    others = np.array([*magnitudes, *[-each for each in magnitudes]])
    a = np.concatenate([np.repeat(SPECIAL_VALUES, len(SPECIAL_VALUES)), others])
    b = np.concatenate([np.tile(SPECIAL_VALUES, len(SPECIAL_VALUES)), rng.permutation(others)])
    with np.errstate(over="ignore"):
        arrays = [each.astype(DTYPES[type_]) for each in (a, b, rng.permutation(a))]
    return {f"{type_} %{name}": array for name, array in zip("abc", arrays, strict=True)}


def get_boundary_magnitudes(type_):
    """Return ties, the limits of `type_` and of integer types, and their neighbors."""
    format_ = FORMATS[type_]
    epsilon, integral = 2.0 ** (1 - format_.precision), 2.0 ** (format_.precision - 1)
    magnitudes = [0.5 - epsilon / 4, 0.5 + epsilon / 2, 1 - epsilon / 2, 1 + epsilon, 1.5, 2.5]
    magnitudes += [integral - 1.5, integral - 0.5, integral, integral + 1, 2 * integral + 2]
    magnitudes += [127.5, 128, 255.5, 256, 2.0**31, 2.0**32, 2.0**47, 2.0**64]
    magnitudes += [format_.min_normal, format_.max_finite, *np.geomspace(0.013, 977, 12)]
    # lavapipe flushes the subnormal numbers of the other types.
    return magnitudes + ([2.0**-24, 3 * 2.0**-20, 2.0**-14 - 2.0**-24] if type_ == "half" else [])


def format_call(name, type_, arity, flags=""):
    """Return the entry of a table of operations for the intrinsic `name`."""
    arguments = ", ".join([f"{type_} %{operand}" for operand in "abc"[:arity]])
    return name, type_, f"call {flags} {type_} @llvm.{name}({arguments})"


@pytest.fixture
def check_floats(run_operations):
    """A function that checks `operations`: each a name for `is_acceptable`, a type and steps.

    Only the results for which `is_specified(name, operand values, expected)` holds are compared.
    With `ignores_zero_sign`, -0.0 equals +0.0.
    """

    def check(operands, operations, is_specified=lambda *_: True, ignores_zero_sign=False):
        results = run_operations(operands, [operation[1:] for operation in operations])
        failures = []
        for (name, type_, steps), *pair in zip(operations, *results, strict=True):
            scalar = type_.strip("<>").split()[-1]
            length = int(type_[1]) if type_[0] == "<" else 1
            dtype = DTYPES.get(scalar, np.uint64)
            arrays = [each for key, each in operands.items() if key.split()[-1] in steps]
            arrays += [each.view(dtype)[:, :length] for each in pair]
            for *values, expected, actual in zip(
                *[a.ravel().tolist() for a in arrays], strict=True
            ):
                if expected == actual and (ignores_zero_sign or scalar not in FORMATS):
                    continue
                if is_specified(name, values, expected) and not (
                    scalar in FORMATS
                    and is_acceptable(name, FORMATS[scalar], values, expected, actual)
                ):
                    failures.append(f"{steps} on {values}: expected {expected}, actual {actual}")
                    break
        assert not failures, "\n".join(failures)

    return check


def list_exact_operations(t):
    """Return the operations on the type `t` that have no error, and `fdiv`."""
    pair = f"{{ {t}, i32 }}"
    frexp = f"%f = call {pair} @llvm.frexp({t} %a)"
    operations = [
        *[(name, t, f"{name} {t} %a, %b") for name in ("fadd", "fsub", "fmul", "frem")],
        ("fneg", t, f"fneg {t} %a"),
        *[format_call(name, t, 1) for name in f"fabs {ROUNDINGS}".split()],
        *[format_call(name, t, 2) for name in f"copysign {EXTREMES}".split()],
        *[format_call(name, t, 3) for name in ("fma", "fmuladd")],
        ("ldexp", t, f"call {t} @llvm.ldexp({t} %a, i32 %n)"),
        ("frexp", t, f"{frexp}; extractvalue {pair} %f, 0"),
        ("frexp exponent", "i32", f"{frexp}; extractvalue {pair} %f, 1"),
        *[(name, t, f"{name} i32 %n to {t}") for name in ("sitofp", "uitofp")],
    ]
    for other in DTYPES.keys() - {t}:
        opcode = "fpext" if FORMATS[other].width > FORMATS[t].width else "fptrunc"
        operations.append((opcode, other, f"{opcode} {t} %a to {other}"))
    if t != "half":  # LLVM's x86 code generator aborts on that.
        modf = f"%f = call {{ {t}, {t} }} @llvm.modf({t} %a); extractvalue {{ {t}, {t} }} %f"
        operations += [("modf", t, f"{modf}, {index}") for index in (0, 1)]
    return sorted(operations)


def list_predicates_and_conversions(t):
    """Return the operations on the type `t` that have an integer result."""
    return [
        *[("fcmp", "i1", f"fcmp {predicate} {t} %a, %b") for predicate in PREDICATES.split()],
        *[
            ("saturation", result, f"call {result} @llvm.{opcode}.sat({t} %a)")
            for opcode in ("fptosi", "fptoui")
            for result in ("i8", "i48" if t == "double" else "i32")
        ],
        *[("to integer", "i32", f"call i32 @llvm.{name}({t} %a)") for name in ("lround", "lrint")],
    ]


@pytest.mark.parametrize("type_", DTYPES)
def test_exact_operations(check_floats, type_):
    def is_specified(name, values, expected):
        if name == "to integer":
            return abs(values[0]) < 2**31 - 1
        return name != "frexp exponent" or math.isfinite(values[0])

    operands = create_operands(type_, get_boundary_magnitudes(type_))
    limit = FORMATS[type_].max_exponent
    exponents = [0, 1, -1, 7, -9, limit, -limit, 2 * limit, -2 * limit, 2**31 - 1, -(2**31)]
    operands["i32 %n"] = np.resize(np.array(exponents, np.int32), len(operands[f"{type_} %a"]))
    operations = list_exact_operations(type_) + list_predicates_and_conversions(type_)
    check_floats(operands, operations, is_specified)


def list_class_boundaries(type_):
    """Return the bits of the first and the last value of each class of `llvm.is.fpclass`."""
    format_ = FORMATS[type_]
    normal, infinity = format_.encode(format_.min_normal), format_.encode(math.inf)
    sign_bit, quiet = 1 << format_.width - 1, infinity + normal // 2
    starts = [0, 1, normal, infinity, infinity + 1, quiet]
    magnitudes = starts + [start - 1 for start in [*starts[1:], sign_bit]]
    return np.array([sign + each for sign in (0, sign_bit) for each in magnitudes], np.uint64)


def test_class_of_each_boundary_value(check_operations):
    names = {"half": "%h", "float": "%f", "double": "%d"}
    operands = {f"{t} {name}": list_class_boundaries(t) for t, name in names.items()}
    operations = [
        ("i1", f"call i1 @llvm.is.fpclass({operand}, i32 {1 << bit})")
        for operand in operands
        for bit in range(10)
    ]
    check_operations(operands, operations)


def test_nonfinite_constants(check_operations):
    """naga rejects them as literals, so the module computes them."""
    literals = {
        "half": ("0xH7C00", "0xHFC00", "0xH7E00"),
        "float": ("0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"),
        "double": ("0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"),
    }
    select = "%c = trunc i32 %n to i1; select i1 %c"
    operations = [
        (t, f"{select}, {t} {literal}, {t} 1.0") for t in literals for literal in literals[t]
    ]
    vector = f"<2 x float> <float 2.0, float {literals['float'][1]}>"
    operations.append(("<2 x float>", f"{select}, {vector}, <2 x float> zeroinitializer"))
    # The fix-up for signed types runs later, and reads the type of the computed operand.
    conversion = f"%i = fptosi {vector} to <2 x i32>; extractelement <2 x i32> %i, i32 0"
    operations.append(("i32", conversion))
    check_operations({"i32 %n": np.arange(2, dtype=np.int32)}, operations)


def is_in_domain(name, values, expected):
    """Return whether Vulkan bounds the error of the operation `name` on `values`."""
    limit = {"sin": math.pi, "cos": math.pi, "tan": 1.5}.get(name, math.inf)
    return not limit < abs(values[0]) < math.inf


@pytest.mark.parametrize("type_", scaled(["float"], ["half", "float"]))
def test_approximate_operations(check_floats, type_):
    t, magnitudes = type_, [0.97, 1.03, 5, 9, 11, 50, 95, 300, *np.geomspace(0.01, 3.1, 16)]
    operands = create_operands(t, magnitudes)
    operands["i32 %n"] = np.resize(np.arange(-3, 4, dtype=np.int32), len(operands[f"{t} %a"]))
    sincos = f"%f = call {{ {t}, {t} }} @llvm.sincos({t} %a); extractvalue {{ {t}, {t} }} %f"
    operations = [
        ("fdiv", t, f"fdiv {t} %a, %b"),
        *[format_call(name, t, 1) for name in TRANSCENDENTALS.split()],
        *[format_call(name, t, 2) for name in ("pow", "atan2")],
        ("powi", t, f"call {t} @llvm.powi({t} %a, i32 %n)"),
        *[(name, t, f"{sincos}, {index}") for index, name in enumerate(("sin", "cos"))],
    ]
    check_floats(operands, operations, is_in_domain)


def test_relaxed_operations_on_vectors(check_floats):
    """The operands are multiples of 1/8, so reassociation and contraction change no result."""
    t, flags = "<2 x float>", RELAXING_FLAGS
    numbers = np.random.default_rng(0).choice([*range(-28, 0), *range(1, 29)], (3, 64, 2)) / 8
    operands = {f"{t} %{n}": a.astype(np.float32) for n, a in zip("abc", numbers, strict=True)}
    operations = [
        *[(name, t, f"{name} {flags} {t} %a, %b") for name in ("fadd", "fmul", "fdiv", "frem")],
        ("fneg", t, f"fneg {flags} {t} %a"),
        *[format_call(n, t, 1, flags) for n in f"fabs {ROUNDINGS} {TRANSCENDENTALS}".split()],
        *[format_call(n, t, 2, flags) for n in f"copysign pow atan2 {EXTREMES}".split()],
        *[format_call(name, t, 3, flags) for name in ("fma", "fmuladd")],
        ("fptrunc", "<2 x half>", f"fptrunc {flags} {t} %a to <2 x half>"),
        ("sitofp", t, f"%i = fptosi {t} %a to <2 x i32>; sitofp <2 x i32> %i to {t}"),
    ]

    def is_specified(name, values, expected):
        return math.isfinite(expected) and is_in_domain(name, values, expected)

    check_floats(operands, operations, is_specified, ignores_zero_sign=True)


def test_relaxed_operations_test_no_special_case():
    names = "fabs floor roundeven sqrt exp log sin tan asin atan sinh"
    operations = [format_call(name, "float", 1, RELAXING_FLAGS)[2] for name in names.split()]
    operations += [format_call(name, "float", 2, RELAXING_FLAGS)[2] for name in EXTREMES.split()]
    operations += [f"{name} {RELAXING_FLAGS} float %a, %b" for name in ("fadd", "fmul", "fdiv")]
    operations.append(format_call("fma", "float", 3, RELAXING_FLAGS)[2])
    lines = [f"%{name} = bitcast i32 %{word} to float" for name, word in ("ax", "by", "cz")]
    for index, operation in enumerate(operations):
        lines += [f"%r{index} = {operation}", f"store volatile float %r{index}, GLOBAL %own"]
    assembly = compile_spirv(wrap_body("\n".join(lines)), filetype="asm").decode()
    assert assembly.count("OpStore") == len(operations)
    assert not re.findall(r"OpSelect|OpBitwise", assembly)
