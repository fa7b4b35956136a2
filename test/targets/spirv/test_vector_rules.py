"""Vectors are selected, shuffled, reduced and multiplied as on the CPU.

A vector of two to four 32-bit elements stays one value in SPIR-V, and any other is split.
"""

import numpy as np
import pytest

LANE_COUNT = 32
INTEGER_REDUCTIONS = "add mul and or xor smin smax umin umax"


def format_mask(*indices):
    return f"<{len(indices)} x i32> <{', '.join(f'i32 {index}' for index in indices)}>"


@pytest.mark.parametrize(("element", "dtype"), [("i32", np.int32), ("i8", np.int8)])
def test_integer_vectors(check_operations, element, dtype):
    e, t, rng = element, f"<4 x {element}>", np.random.default_rng(0)
    a, b = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (2, LANE_COUNT, 4), dtype)
    indices = np.arange(LANE_COUNT, dtype=np.int32) % 4
    operands = {f"{t} %a": a, f"{t} %b": b, "i32 %i": indices}
    shuffle = f"shufflevector {t} %a, {t} %b"
    inserted = f"insertelement {t} %a, {e} 77"
    operations = [
        (t, f"%c = icmp slt {t} %a, %b; select <4 x i1> %c, {t} %a, {t} %b"),
        (t, f"%c = trunc i32 %i to i1; select i1 %c, {t} %a, {t} %b"),
        *[(e, f"extractelement {t} %a, i32 {index}") for index in ("%i", 2)],
        *[(t, f"{inserted}, i32 {index}") for index in ("%i", 2)],
        *[(t, f"{shuffle}, {format_mask(*each)}") for each in [(7, 0, 5, 2), (3, 2, 4, 0)]],
        (f"<2 x {e}>", f"{shuffle}, {format_mask(3, 1)}"),
        (t, f"{shuffle}, <4 x i32> zeroinitializer"),
        (e, f"%s = {shuffle}, {format_mask(6, 1, 4, 3, 5)}; extractelement <5 x {e}> %s, i32 %i"),
        *[
            (e, f"call {e} @llvm.vector.reduce.{name}({t} %a)")
            for name in INTEGER_REDUCTIONS.split()
        ],
        (t, f"call {t} @llvm.abs({t} %a, i1 false)"),
        (t, f"srem {t} %a, splat ({e} -7)"),
        ("i4", f"%c = icmp ult {t} %a, %b; bitcast <4 x i1> %c to i4"),
        ("<4 x i1>", "%m = trunc i32 %i to i4; bitcast i4 %m to <4 x i1>"),
        (t, f"%p = call {{ {t}, <4 x i1> }} @llvm.sadd.with.overflow({t} %a, {t} %b);"
            f"%o = extractvalue {{ {t}, <4 x i1> }} %p, 1; sext <4 x i1> %o to {t}"),
    ]  # fmt: skip
    check_operations(operands, operations)


def test_float_vectors(check_operations):
    t, rng = "<4 x float>", np.random.default_rng(0)
    a, b = rng.uniform(-9, 9, (2, LANE_COUNT, 4)).astype(np.float32)
    operations = [
        (t, f"%c = fcmp olt {t} %a, %b; select <4 x i1> %c, {t} %a, {t} %b"),
        ("<4 x i32>", f"bitcast {t} %a to <4 x i32>"),
        ("<2 x i64>", f"bitcast {t} %a to <2 x i64>"),
        *[
            ("float", f"call float @llvm.vector.reduce.{name}(float 1.5, {t} %a)")
            for name in ("fadd", "fmul")
        ],
        *[
            ("float", f"call float @llvm.vector.reduce.{name}({t} %a)")
            for name in ("fmin", "fmax", "fminimum", "fmaximum")
        ],
    ]
    check_operations({f"{t} %a": a, f"{t} %b": b}, operations)


@pytest.mark.parametrize(("element", "dtype"), [("i32", np.int32), ("float", np.float32)])
def test_matrices_are_in_column_major_order(run_operations, element, dtype):
    """The CPU's code generator has no matrix intrinsics, so NumPy is the reference."""
    rng, e = np.random.default_rng(0), element
    # A 2 x 3 matrix is multiplied by a 3 x 2 one. Each is split over two operands.
    left, right = rng.integers(-9, 9, (2, LANE_COUNT, 6)).astype(dtype)
    halves = [left[:, :3], left[:, 3:], right[:, :3], right[:, 3:]]
    operands = {f"<3 x {e}> %{name}": half for name, half in zip("abcd", halves, strict=True)}
    six, four, join = f"<6 x {e}>", f"<4 x {e}>", format_mask(*range(6))
    matrices = (
        f"%left = shufflevector <3 x {e}> %a, <3 x {e}> %b, {join};"
        f"%right = shufflevector <3 x {e}> %c, <3 x {e}> %d, {join}"
    )
    product = f"call {four} @llvm.matrix.multiply({six} %left, {six} %right, i32 2, i32 3, i32 2)"
    transpose = (
        f"%t = call {six} @llvm.matrix.transpose({six} %left, i32 2, i32 3);"
        f"shufflevector {six} %t, {six} poison, {format_mask(1, 2, 3, 4)}"
    )
    operations = [(four, f"{matrices}; {steps}") for steps in (product, transpose)]
    _, actual = run_operations(operands, operations, [("i32", "add i32 0, 0")] * 2)
    # NumPy's row-major reading of each vector is the transposed matrix.
    left, right = left.reshape(-1, 3, 2), right.reshape(-1, 2, 3)
    assert np.array_equal(actual[0].view(dtype), (right @ left).reshape(-1, 4))
    assert np.array_equal(actual[1].view(dtype), left.swapaxes(1, 2).reshape(-1, 6)[:, 1:5])
