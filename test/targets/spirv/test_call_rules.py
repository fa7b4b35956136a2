"""Intrinsics that the lowering expands or drops equal their definitions in generic IR."""

import numpy as np

LANE_COUNT = 32


def create_operands():
    """Return random words `%a`, `%b` and `%c`, and vectors `%u` and `%v` with some zeros."""
    rng = np.random.default_rng(0)
    scalars = rng.integers(-(2**31), 2**31, (3, LANE_COUNT), np.int32)
    vectors = rng.integers(-(2**31), 2**31, (2, LANE_COUNT, 3), np.int32)
    vectors[rng.random(vectors.shape) < 0.4] = 0
    names = "i32 %a", "i32 %b", "i32 %c", "<3 x i32> %u", "<3 x i32> %v"
    return dict(zip(names, [*scalars, *vectors], strict=True))


def check_definitions(check_operations, table):
    """Check `table`, whose rows are a result type, the steps under test and their definition."""
    operations, references = ([(row[0], row[column]) for row in table] for column in (1, 2))
    check_operations(create_operands(), operations, references)


def define_dot_product(name, element):
    t = f"<3 x {element}>"
    narrow = f"%s = trunc <3 x i32> %u to {t}; %t = trunc <3 x i32> %v to {t};"
    prefix, (left, right) = ("", ("%u", "%v")) if element == "i32" else (narrow, ("%s", "%t"))
    return (
        element,
        f"{prefix} call {element} @llvm.spv.{name}({t} {left}, {t} {right})",
        f"{prefix} %p = mul {t} {left}, {right}; call {element} @llvm.vector.reduce.add({t} %p)",
    )


def define_packed_dot_product(name, extension):
    widen = [
        f"%{word}8 = bitcast i32 %{word} to <4 x i8>;"
        f"%{word}32 = {extension} <4 x i8> %{word}8 to <4 x i32>"
        for word in "ab"
    ]
    return (
        "i32",
        f"call i32 @llvm.spv.dot4add.{name}(i32 %c, i32 %a, i32 %b)",
        f"{';'.join(widen)}; %p = mul <4 x i32> %a32, %b32;"
        "%s = call i32 @llvm.vector.reduce.add(<4 x i32> %p); add i32 %s, %c",
    )


def define_clamp(sign):
    bounds = ";".join(
        f"%{name} = call i32 @llvm.{sign}{name}(i32 %b, i32 %c)" for name in ("min", "max")
    )
    return (
        "i32",
        f"{bounds}; call i32 @llvm.spv.{sign}clamp(i32 %a, i32 %min, i32 %max)",
        f"{bounds}; %low = call i32 @llvm.{sign}min(i32 %a, i32 %max);"
        f"call i32 @llvm.{sign}max(i32 %low, i32 %min)",
    )


def define_boolean_reduction(name, opcode, argument):
    tests = "%t = icmp ne <3 x i32> %u, zeroinitializer"
    return (
        "i1",
        f"{tests}; call i1 @llvm.spv.{name}({argument})",
        f"{tests}; call i1 @llvm.vector.reduce.{opcode}(<3 x i1> %t)",
    )


def test_integer_intrinsics_of_spirv(check_operations):
    table = [
        *[define_dot_product(name, t) for name in ("sdot", "udot") for t in ("i32", "i16")],
        define_packed_dot_product("i8packed", "sext"),
        define_packed_dot_product("u8packed", "zext"),
        *map(define_clamp, "su"),
        *[
            define_boolean_reduction(name, opcode, argument)
            for name, opcode in [("all", "and"), ("any", "or")]
            for argument in ("<3 x i32> %u", "<3 x i1> %t")
        ],
        ("i1", "%t = and i32 %a, 1; call i1 @llvm.spv.any(i32 %t)", "trunc i32 %a to i1"),
    ]
    check_definitions(check_operations, table)


def test_hints_and_constrained_arithmetic(check_operations):
    floats = "%f = sitofp i32 %a to float; %g = sitofp i32 %b to float"
    constrained = "call float @llvm.experimental.constrained"
    modes = 'metadata !"round.tonearest", metadata !"fpexcept.strict"'
    object_size = "call i32 @llvm.objectsize(GLOBAL %words, i1 {}, i1 false, i1 false)"
    table = [
        ("i32", "call i32 @llvm.expect(i32 %a, i32 5)", "freeze i32 %a"),
        ("i1", "call i1 @llvm.is.constant(i32 %a)", "freeze i1 false"),
        ("i32", object_size.format("true"), "freeze i32 0"),
        ("i32", object_size.format("false"), "freeze i32 -1"),
        (
            "float",
            f"{floats}; call float @llvm.arithmetic.fence(float %f)",
            f"{floats}; freeze float %f",
        ),
        (
            "float",
            f"{floats}; {constrained}.fsub(float %f, float %g, {modes})",
            f"{floats}; fsub float %f, %g",
        ),
        (
            "float",
            f"{floats}; {constrained}.fma(float %f, float %g, float %f, {modes})",
            f"{floats}; call float @llvm.fma(float %f, float %g, float %f)",
        ),
    ]
    check_definitions(check_operations, table)
