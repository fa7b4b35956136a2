"""Signed operations, the optimizer's intrinsics and illegal integer widths compute correct
results."""

import random

import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.drivers.tools import scaled
from harness.generators import shaders
from llvm_structurize.targets import compile_spirv

BOUNDARY_VALUES = (0, 1, -1, 2, -(2**31), 2**31 - 1, 65536, -65536)


def format_body(steps):
    """Return a body that runs each of `steps`, and emits the %r that it defines."""
    lines = ["entry:"]
    for number, step in enumerate(steps):
        text = f"{step}; call void @emit(i32 %r)".replace("%", f"%s{number}.")
        lines += text.replace(f"%s{number}.a", "%a").replace(f"%s{number}.b", "%b").split(";")
    return "\n".join([*lines, "  ret i32 0"])


def test_signed_operations(run_bodies):
    divisor = "%c = and i32 %b, -3; %d = or i32 %c, 4"
    pair = "%v = insertelement <2 x i32> splat (i32 -9), i32 %a, i64 0"
    steps = [
        f"{divisor}; %r = sdiv i32 %a, %d",
        f"{divisor}; %r = srem i32 %a, %d",
        "%c = and i32 %b, 31; %r = ashr i32 %a, %c",
        "%r = call i32 @llvm.smax(i32 %a, i32 %b)",
        "%r = call i32 @llvm.smin(i32 %a, i32 %b)",
        "%r = call i32 @llvm.abs(i32 %a, i1 false)",
        "%f = sitofp i32 %a to float; %r = bitcast float %f to i32",
        "%c = srem i32 %a, 99; %f = sitofp i32 %c to float; %r = fptosi float %f to i32",
        f"{pair}; %w = sdiv <2 x i32> %v, splat (i32 3); %r = extractelement <2 x i32> %w, i64 0",
    ]
    run_bodies({step: format_body([step]) for step in steps})


def test_select_of_structs(run_bodies):
    pairs = "%s = insertvalue P poison, i32 %a, 0; %t = insertvalue P zeroinitializer, i32 %b, 0"
    select = "%c = icmp slt i32 %a, %b; %u = select i1 %c, P %s, P %t; %r = extractvalue P %u, 0"
    run_bodies({"select": format_body([f"{pairs}; {select}".replace("P", "{i32, i32}")])})


def generate_intrinsic_steps(x, y):
    steps = [f"%r = call i32 @llvm.{op}.sat(i32 {x}, i32 {y})" for op in ("uadd", "usub")]
    steps += [f"%r = call i32 @llvm.{op}.sat(i32 {x}, i32 {y})" for op in ("sadd", "ssub")]
    steps += [f"%r = call i32 @llvm.{op}(i32 {x}, i32 77, i32 {y})" for op in ("fshl", "fshr")]
    steps += [f"%r = call i32 @llvm.{op}(i32 {x}, i1 false)" for op in ("ctlz", "cttz")]
    steps.append(f"%r = call i32 @llvm.bswap(i32 {x})")
    return steps + [
        f"%s = call {{i32, i1}} @llvm.{op}.with.overflow(i32 {x}, i32 {y});"
        "%v = extractvalue {i32, i1} %s, 0; %o = extractvalue {i32, i1} %s, 1;"
        "%r = select i1 %o, i32 77, i32 %v"
        for op in ("uadd", "usub", "umul", "sadd", "ssub", "smul")
    ]


def test_intrinsics(run_bodies):
    pairs = [
        ("%a", "%b"),
        (-1, -(2**31)),
        (-(2**31), -1),
        *((value, "%a") for value in BOUNDARY_VALUES),
    ]
    vector = (
        "%v = insertelement <2 x i32> splat (i32 9), i32 %a, i64 1;"
        "%w = call <2 x i32> @llvm.usub.sat(<2 x i32> %v, <2 x i32> splat (i32 5));"
        "%r = extractelement <2 x i32> %w, i64 1"
    )
    run_bodies({pair: format_body([*generate_intrinsic_steps(*pair), vector]) for pair in pairs})


def generate_step(rng):
    """Return one operation at an illegal width, with every bit of its result folded into an i32."""
    bits = rng.choice((2, 8, 16, 24, 33, 48, 64, 64))
    t = f"i{bits}"
    if bits < 32:
        lines = [f"%x = trunc i32 %a to {t}", f"%y = trunc i32 %b to {t}"]
        fold = f"%r = {rng.choice(('zext', 'sext'))} {t} %z to i32"
    else:
        lines = [f"%p = sext i32 %a to {t}", f"%x = mul {t} %p, {rng.getrandbits(bits - 1)}"]
        lines += [f"%q = zext i32 %b to {t}", f"%y = sub {t} {rng.getrandbits(bits - 1)}, %q"]
        fold = f"%h = lshr {t} %z, {bits - 32}; %f = add {t} %h, %z; %r = trunc {t} %f to i32"
    predicate = rng.choice(["eq", "ne", "ult", "uge", "slt", "sle", "sgt"])
    choices = [
        f"%z = {rng.choice(('add', 'sub', 'mul', 'and', 'or', 'xor'))} {t} %x, %y",
        f"%z = {rng.choice(('shl', 'lshr', 'ashr'))} {t} %x, {rng.randrange(bits)}",
        f"%z = call {t} @llvm.{rng.choice(('umin', 'umax', 'smin', 'smax'))}({t} %x, {t} %y)",
        f"%c = icmp {predicate} {t} %x, %y; %z = select i1 %c, {t} %x, {t} -1",
        f"%z = freeze {t} %x",
    ]
    if 2 < bits < 32:
        choices += [
            f"%z = {rng.choice(('udiv', 'urem', 'sdiv', 'srem'))} {t} %x, {rng.choice((3, -7))}",
            f"%f = {rng.choice(('uitofp', 'sitofp'))} {t} %x to float; %g = fptosi float %f to i32;"
            f"%k = ashr i32 %g, 3; %z = trunc i32 %k to {t}",
        ]
    return ";".join([*lines, rng.choice(choices), fold])


@pytest.mark.parametrize("seed", range(scaled(1, 20)))
def test_illegal_widths(run_bodies, seed):
    rng = random.Random(seed)
    run_bodies({index: format_body([generate_step(rng) for _ in range(20)]) for index in range(8)})


def test_illegal_widths_in_phis_and_a_switch(run_bodies):
    body = """entry:
  %start = sext i32 %a to i64
  br label %loop
loop:
  %wide = phi i64 [ %start, %entry ], [ %next, %loop ], [ %next, %loop ]
  %small = phi i8 [ -4, %entry ], [ %more, %loop ], [ %more, %loop ]
  %next = mul i64 %wide, 100003
  %more = add i8 %small, 1
  switch i8 %more, label %done [ i8 -3, label %loop  i8 -2, label %loop ]
done:
  %high = lshr i64 %next, 32
  %r = trunc i64 %high to i32
  ret i32 %r"""
    run_bodies({"loop": body})


def test_64_bit_remainder_requires_int64():
    step = "%x = zext i32 %a to i64; %y = mul i64 %x, %x; %z = urem i64 %y, 4294967311"
    body = format_body([f"{step}; %r = trunc i64 %z to i32"])
    shader = shaders.wrap_function(f"define i32 @f(i32 %a, i32 %b) {{\n{body}\n}}\n")
    spv = compile_spirv(shader)
    assert "OpCapability Int64" in spirv.disassemble(spv)
    assert lavapipe.run(spv, shaders.build_input_buffer()) == shaders.compute_expected_buffer(
        shader
    )
