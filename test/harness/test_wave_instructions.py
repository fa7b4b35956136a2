"""One lane of the wave interpreter: values against the JIT, and undef and poison."""

import itertools
import subprocess

import pytest

from harness.drivers.tools import require_tool
from harness.generators import shapes
from harness.oracles import jit
from harness.oracles.wave import (
    ExecutionError,
    StepLimitError,
    UnsupportedIRError,
    assert_same_results,
    run_reference,
)
from harness.oracles.wave.arithmetic import BINARY

BOUNDARY_VALUES = (0, 1, 2, 7, 31, 2**31 - 1, 2**31, 2**32 - 3, 2**32 - 1)


def build_function(body):
    lines = body.replace("; ", "\n  ")
    return f"declare void @emit(i32)\ndefine i32 @f(i32 %a, i32 %b) {{\nentry:\n  {lines}\n}}\n"


def evaluate_body(body, a=0, b=0):
    return run_reference(build_function(body), [(a, b)]).results[0]


def assert_agrees_with_jit(text, inputs):
    for arguments, (value, trace) in zip(inputs, jit.run(text, inputs), strict=True):
        outcome = run_reference(text, [arguments])
        events = [event[-1] for event in outcome.traces[0] if event[1] != "@trace.length"]
        assert (outcome.results[0], events) == (value % 2**32, [v % 2**32 for v in trace]), (
            arguments
        )


@pytest.mark.parametrize("seed", range(40))
def test_generated_functions_agree_with_the_jit(seed):
    assert_agrees_with_jit(shapes.generate_sample(seed), jit.INPUTS[::3])


@pytest.mark.parametrize("opcode", BINARY)
def test_binary_operations_agree_with_the_jit(opcode):
    inputs = list(itertools.product(BOUNDARY_VALUES, BOUNDARY_VALUES))
    if "sh" in opcode:
        inputs = [(a, b) for a, b in inputs if b < 32]
    if opcode[1:] in ("div", "rem"):
        inputs = [(a, b) for a, b in inputs if b and (a, b) != (2**31, 2**32 - 1)]
    assert_agrees_with_jit(build_function(f"%r = {opcode} i32 %a, %b; ret i32 %r"), inputs)


@pytest.mark.parametrize(
    "body",
    [
        *(
            f"%c = icmp {predicate} i32 %a, %b; %r = sext i1 %c to i32"
            for predicate in ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
        ),
        *(
            f"%r = call i32 @llvm.{name}(i32 %a, i32 %b)"
            for name in ("umin", "umax", "smin", "smax", "ucmp", "scmp")
        ),
        *(f"%r = call i32 @llvm.{n}.sat(i32 %a, i32 %b)" for n in ("uadd", "usub", "sadd", "ssub")),
        *(f"%r = call i32 @llvm.{n}(i32 %a, i32 305419896, i32 %b)" for n in ("fshl", "fshr")),
        *(f"%r = call i32 @llvm.{name}(i32 %a, i1 false)" for name in ("abs", "ctlz", "cttz")),
        *(f"%r = call i32 @llvm.{name}(i32 %a)" for name in ("ctpop", "bswap", "bitreverse")),
        "%v = bitcast i32 %a to <4 x i8>; %w = mul <4 x i8> %v, splat (i8 3)"
        "; %s = shufflevector <4 x i8> %v, <4 x i8> %w, <4 x i32> <i32 7, i32 0, i32 4, i32 1>"
        "; %c = icmp slt <4 x i8> %s, %v; %t = select <4 x i1> %c, <4 x i8> %w, <4 x i8> %s"
        "; %r = bitcast <4 x i8> %t to i32",
        "%v = insertelement <2 x i32> <i32 5, i32 9>, i32 %a, i32 0"
        "; %r = call i32 @llvm.vector.reduce.smax(<2 x i32> %v)",
        "%p = alloca { i8, [2 x i32] }; %s = insertvalue { i8, [2 x i32] } zeroinitializer, i32 %a"
        ", 1, 1; store { i8, [2 x i32] } %s, ptr %p; %q = getelementptr i8, ptr %p, i32 10"
        "; %h = load i16, ptr %q; %r = zext i16 %h to i32",
    ],
)
def test_other_operations_agree_with_the_jit(body):
    assert_agrees_with_jit(
        build_function(f"{body}; ret i32 %r"),
        list(itertools.product(BOUNDARY_VALUES, BOUNDARY_VALUES)),
    )


@pytest.mark.parametrize("seed", range(12))
def test_optimized_functions_give_the_same_results(seed):
    text = shapes.generate(("c-like", "gotos")[seed % 2], 30, seed, corner_cases=True, wave="calls")
    command = [require_tool("opt-22"), "-S", "-O2"]
    process = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert_same_results(text, process.stdout)


@pytest.mark.parametrize(
    ("after", "message"),
    [
        ("store i32 %b, ptr @g; ret i32 %a", "different values"),
        ("store i32 %a, ptr @g; ret i32 %b", "returns"),
    ],
)
def test_detects_incorrect_optimization(after, message):
    header = "@g = global i32 0\n"
    with pytest.raises(ExecutionError, match=message):
        assert_same_results(
            header + build_function("store i32 %a, ptr @g; ret i32 %a"),
            header + build_function(after),
        )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = add i32 undef, 1", "undef"),
        ("%r = add i32 undef, poison", "poison"),
        ("%r = and i32 undef, 0", 0),
        ("%r = and i32 poison, 0", "poison"),
        ("%r = or i32 -1, undef", 2**32 - 1),
        ("%r = shl i32 1, 32", "poison"),
        ("%r = lshr i32 1, undef", "poison"),
        ("%r = add nsw i32 2147483647, 1", "poison"),
        ("%r = add nsw i32 -1, 1", 0),
        ("%r = add nuw i32 -1, 1", "poison"),
        ("%r = shl nsw i32 1, 31", "poison"),
        ("%r = lshr exact i32 3, 1", "poison"),
        ("%r = or disjoint i32 3, 1", "poison"),
        ("%r = zext nneg i8 -1 to i32", "poison"),
        ("%r = trunc nuw i64 -1 to i32", "poison"),
        ("%r = trunc nsw i64 -1 to i32", 2**32 - 1),
        ("%c = icmp samesign ult i32 -1, 1; %r = zext i1 %c to i32", "poison"),
        ("%c = icmp eq i32 undef, 1; %r = zext i1 %c to i32", "undef"),
        ("%r = select i1 true, i32 4, i32 poison", 4),
        ("%r = select i1 undef, i32 4, i32 4", 4),
        ("%r = select i1 undef, i32 4, i32 5", "undef"),
        ("%r = select i1 poison, i32 4, i32 4", "poison"),
        ("%x = freeze i32 poison; %r = sub i32 %x, %x", 0),
        ("%r = freeze i32 6", 6),
        ("%s = insertvalue {i32, i32} poison, i32 3, 0; %r = extractvalue {i32, i32} %s, 0", 3),
        ("%r = extractelement <2 x i32> <i32 1, i32 undef>, i32 1", "undef"),
        ("%r = extractelement <2 x i32> <i32 1, i32 2>, i32 2", "poison"),
        ("%p = alloca i32; %r = load i32, ptr %p", "undef"),
        ("br label %x; x:; %r = phi i32 [ undef, %entry ]", "undef"),
    ],
)
def test_undef_and_poison_are_distinguished(body, expected):
    if isinstance(expected, int):
        assert evaluate_body(f"{body}; ret i32 %r") == expected
    else:
        with pytest.raises(ExecutionError, match=f"returns {expected}"):
            evaluate_body(f"{body}; ret i32 %r")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("br i1 poison, label %x, label %x; x:; ret i32 0", "%entry branches on poison in lane 0"),
        ("switch i32 undef, label %x []; x:; ret i32 0", "branches on undef"),
        ("call void @emit(i32 undef); ret i32 0", "passes undef"),
        (
            "%p = alloca i64; store <2 x i32> <i32 1, i32 poison>, ptr %p; ret i32 0",
            "stores poison",
        ),
        ("%r = load i32, ptr poison; ret i32 0", "loads from poison"),
        ("%p = alloca i16; store i32 0, ptr %p; ret i32 0", "outside any object"),
        ("%r = udiv i32 1, %a; ret i32 0", "divides 1 by 0"),
        ("%r = udiv i32 1, undef; ret i32 0", "divides by undef"),
        ("call void @llvm.assume(i1 false); ret i32 0", "assumes a false condition"),
        ("unreachable", "executes unreachable"),
        ("%r = add i32 %r, 1; ret i32 %r", "not valid"),
    ],
)
def test_undefined_behavior_raises(body, message):
    with pytest.raises(ExecutionError, match=message):
        evaluate_body(body)


def test_freeze_chooses_a_value_per_lane():
    text = build_function("%r = freeze i32 undef; ret i32 %r")
    assert len(set(run_reference(text, [(0, 0)] * 8).results)) == 8


def test_phis_are_parallel_copies():
    swap = "%x = phi i32 [ 1, %entry ], [ %y, %l ]; %y = phi i32 [ 2, %entry ], [ %x, %l ]"
    test = "%c = icmp eq i32 %x, 1; br i1 %c, label %l, label %out"
    assert evaluate_body(f"br label %l; l:; {swap}; {test}; out:; ret i32 %y") == 1


def test_infinite_loop_exceeds_max_steps():
    with pytest.raises(StepLimitError, match="after 50 blocks"):
        run_reference(build_function("br label %l; l:; br label %l"), [(0, 0)], max_steps=50)


def test_unsupported_instruction_is_rejected():
    with pytest.raises(UnsupportedIRError, match="sitofp"):
        evaluate_body("%x = sitofp i32 %a to float; ret i32 0")
