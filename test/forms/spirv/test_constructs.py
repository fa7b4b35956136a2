"""Test the constructs that specific control flow compiles to in the SPIR-V binary."""

import re

import pytest

from harness.drivers import spirv
from harness.drivers.spirv import Merge
from harness.drivers.tools import CASES
from harness.generators import shaders
from harness.generators.sketch import build_sketch
from harness.oracles import jit, wave
from llvm_structurize import StructurizeError, parse_module, spirv_merges, structurize

DECLARATIONS = "declare void @emit(i32)\ndeclare i32 @wave(i32) convergent\n"
NON_CONVERGENT, CONVERGENT = "add i32 %b, 0", "call i32 @wave(i32 %b)"
CONVERGENT_IN_SUCCESSOR = (
    f"{NON_CONVERGENT}\n  br label %later\nlater:\n  %x = {CONVERGENT}\n  call void @emit(i32 %x)"
)


def build_function(body, metadata=""):
    return f"{DECLARATIONS}define i32 @f(i32 %a, i32 %b) convergent {{{body}}}\n{metadata}\n"


def build_counted_loop(step=NON_CONVERGENT, loop_hint='!"none"', branch_hint=0):
    """Return @f for this loop, with the given hints:

    for (i = 0; i < a % 8; step, i++) { if (i & 1) emit(i); if (i == b) continue; emit(7); }
    """
    body = f"""
entry:
  %count = and i32 %a, 7
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %step ]
  %more = icmp ult i32 %i, %count
  br i1 %more, label %body, label %done
body:
  %odd = trunc i32 %i to i1
  br i1 %odd, label %then, label %join, !hlsl.controlflow.hint !2
then:
  call void @emit(i32 %i)
  br label %join
join:
  %skip = icmp eq i32 %i, %b
  br i1 %skip, label %step, label %rest
rest:
  call void @emit(i32 7)
  br label %step
step:
  %seen = {step}
  call void @emit(i32 %seen)
  %next = add i32 %i, 1
  br label %head, !llvm.loop !0
done:
  ret i32 %i
"""
    metadata = f"!0 = distinct !{{!0, !1}}\n!1 = !{{{loop_hint}}}\n"
    return build_function(body, metadata + f'!2 = !{{!"hlsl.controlflow.hint", i32 {branch_hint}}}')


def build_fallthrough_switch(lower):
    """Return @f with a switch whose last-listed case, with nonadjacent values, falls through to
    `lower`."""
    return build_function(f"""
entry:
  %key = and i32 %a, 7
  switch i32 %key, label %after [ i32 1, label %lower  i32 3, label %upper
                                  i32 4, label %alone  i32 6, label %upper ]
upper:
  call void @emit(i32 1)
  br label %lower
lower:
  %seen = {lower}
  call void @emit(i32 %seen)
  br label %after
alone:
  call void @emit(i32 2)
  br label %after
after:
  ret i32 %key
""")


def index_merges_by_header(statistics):
    return {merge.header: merge for merge in statistics.merges}


def get_switch_targets(shader):
    """Return the names of the targets of the first OpSwitch in `shader`, except its default."""
    text = spirv.disassemble(spirv.compile_checked(shader))
    names = dict(re.findall(r'OpName (%\d+) "(.*)"', text))
    return [names[label] for label in re.search("OpSwitch .*", text)[0].split()[4::2]]


@pytest.mark.parametrize(
    ("hint", "mask"),
    [
        ('!"llvm.loop.mustprogress"', "None"),
        ('!"llvm.loop.unroll.enable"', "Unroll"),
        ('!"llvm.loop.unroll.full"', "Unroll"),
        ('!"llvm.loop.unroll.disable"', "DontUnroll"),
        ('!"llvm.loop.unroll.count", i32 1', "DontUnroll"),
        ('!"llvm.loop.unroll.count", i32 4', "PartialCount 4"),
    ],
)
def test_a_loop_hint_is_the_loop_control(hint, mask):
    constant_count = build_counted_loop(loop_hint=hint).replace("%i, %count", "%i, 7")
    spv = spirv.compile_checked(shaders.wrap_function(constant_count))
    assert index_merges_by_header(spirv.compute_statistics(spv))["head"] == Merge(
        "head", "done", "step", mask
    )


@pytest.mark.parametrize(("hint", "mask"), [(0, "None"), (1, "DontFlatten"), (2, "Flatten")])
def test_a_branch_hint_is_the_selection_control(hint, mask):
    spv = spirv.compile_checked(shaders.wrap_function(build_counted_loop(branch_hint=hint)))
    assert index_merges_by_header(spirv.compute_statistics(spv))["body"] == Merge(
        "body", "join", None, mask
    )


def test_a_switch_takes_a_hint_too():
    text = build_fallthrough_switch(NON_CONVERGENT).replace(
        "%upper ]", "%upper ], !hlsl.controlflow.hint !0"
    )
    spv = spirv.compile_checked(
        shaders.wrap_function(text + '!0 = !{!"hlsl.controlflow.hint", i32 2}\n')
    )
    assert index_merges_by_header(spirv.compute_statistics(spv))["entry"].control == "Flatten"


@pytest.mark.parametrize(
    "first",
    [NON_CONVERGENT, CONVERGENT, CONVERGENT_IN_SUCCESSOR],
    ids=["non-convergent", "first", "later"],
)
def test_no_case_falls_through(run_checked, first):
    shader = shaders.wrap_function(build_fallthrough_switch(first))
    run_checked(shader)
    assert {"upper", "alone"} <= set(get_switch_targets(shader))
    assert "lower" not in get_switch_targets(shader)


@pytest.mark.parametrize(
    ("description", "cases"),
    [
        ("entry -> end p p q; p -> end; q -> end; end*", {"p", "q"}),
        ("entry -> end p p q; p* -> end; q* -> end; end*", {"q"}),
        ("entry -> p q end; p -> r; r* -> end; q* -> end; end*", {"q"}),
    ],
    ids=["no call", "two values", "the default"],
)
def test_a_case_with_a_convergent_call_has_one_value(description, cases):
    text = build_sketch(description)
    after = structurize(text, "spirv-structurizer")
    (result,) = parse_module(after).functions
    assert {block.name for block in result.blocks[0].successors} & {"p", "q"} == cases
    wave.assert_same_waves(text, after, "spirv", lanes=64)


@pytest.mark.parametrize(("caller", "edges"), [("entry", 3), ("inner", 1), ("end", 1)])
def test_a_loop_has_no_continue_before_a_convergent_call(caller, edges):
    description = """entry -> head; head -> end inner; inner -> body inner; body -> step more
        more -> step work; work -> step; step -> head; end"""
    text = build_sketch(re.sub(rf"(^|; ){caller}", r"\g<0>*", description))
    after = structurize(text, "spirv-structurizer")
    (result,) = parse_module(after).functions
    (loop,) = [merge for merge in spirv_merges(result) if merge.header.name == "head"]
    assert len(result.incoming()[loop.continue_target]) == edges
    wave.assert_same_waves(text, after, "spirv")


@pytest.mark.parametrize(("step", "is_target"), [(NON_CONVERGENT, True), (CONVERGENT, False)])
def test_a_continue_target_has_no_convergent_call(run_checked, step, is_target):
    merges = index_merges_by_header(run_checked(shaders.wrap_function(build_counted_loop(step))))
    assert (merges["head"].continue_target == "step") == is_target
    assert is_target or merges["join"].merge == "step"


@pytest.mark.parametrize(
    "cycle",
    [
        "br label %spin",
        "br i1 %odd, label %spin, label %spin",
        "br i1 %odd, label %spin, label %more\nmore:\n  call void @emit(i32 2)\n  br label %spin",
        "br label %more\nmore:\n  call void @emit(i32 2)\n  br i1 %odd, label %more, label %spin",
    ],
)
@pytest.mark.parametrize("start", ["label %spin", "i1 %never, label %spin, label %done"])
def test_infinite_loop_has_a_merge_block(run_checked, start, cycle):
    shader = shaders.wrap_function(
        build_function(f"""
entry:
  %odd = trunc i32 %a to i1
  %square = mul i32 %a, %a
  %never = icmp eq i32 %square, 2
  br {start}
spin:
  call void @emit(i32 1)
  {cycle}
done:
  ret i32 %b
""")
    )
    terminates = "%done" in start
    statistics = (
        run_checked(shader)
        if terminates
        else spirv.compute_statistics(spirv.compile_checked(shader))
    )
    assert any(merge.continue_target for merge in statistics.merges)


@pytest.mark.parametrize(
    "cases",
    [
        "",
        "i1 true, label %one",
        "i1 false, label %one",
        "i1 true, label %one  i1 false, label %two",
        "i1 true, label %one  i1 false, label %one",
    ],
)
def test_a_switch_on_a_boolean_becomes_a_branch(run_checked, cases):
    text = build_function(f"""
entry:
  %odd = trunc i32 %a to i1
  switch i1 %odd, label %other [ {cases} ]
one:
  ret i32 1
two:
  ret i32 2
other:
  ret i32 3
""")
    assert "switch" not in structurize(text, "spirv-structurizer")
    run_checked(shaders.wrap_function(text))


def test_a_switch_on_64_bits_becomes_branches(run_checked):
    text = build_fallthrough_switch(NON_CONVERGENT).replace(
        "switch i32 %key", "%wide = zext i32 %key to i64\nswitch i64 %wide"
    )
    text = re.sub(r"i32 (\d), label", r"i64 \1, label", text)
    assert "switch i64" not in structurize(text, "spirv-structurizer")
    run_checked(shaders.wrap_function(text))


def test_no_phi_has_an_aggregate_type(run_checked):
    """Cover both an input phi, %pair, and a synthetic phi, which %sum needs."""
    text = "%both = type { i32, [2 x i32] }\n" + build_function("""
entry:
  %count = and i32 %a, 7
  br label %head
head:
  %pair = phi %both [ { i32 1, [2 x i32] [i32 2, i32 3] }, %entry ], [ %new, %body ]
  %i = extractvalue %both %pair, 0
  %more = icmp ult i32 %i, %count
  br i1 %more, label %body, label %early
body:
  %sum = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %i, i32 %b)
  %next = add i32 %i, 1
  %new = insertvalue %both %pair, i32 %next, 0
  %again = icmp ult i32 %next, 5
  br i1 %again, label %head, label %late
late:
  %low = extractvalue { i32, i1 } %sum, 0
  call void @emit(i32 %low)
  br label %done
early:
  call void @emit(i32 7)
  br label %done
done:
  %seen = call i32 @wave(i32 %i)
  ret i32 %seen
""")
    after = structurize(text, "spirv-structurizer,verify<spirv>")
    assert set(re.findall(r"= phi (.*?) \[ ", after)) == {"i32", "i1"}
    jit.assert_same_behavior(text, after)
    flat = text.replace("i32, [2 x i32] }", "i32, i32 }").replace(
        "[2 x i32] [i32 2, i32 3]", "i32 2"
    )
    run_checked(shaders.wrap_function(flat))


WRAPPABLE = [p for p in sorted(CASES.glob("*.ll")) if "i32 @f(i32 %a, i32 %b)" in p.read_text()]


@pytest.mark.parametrize("path", WRAPPABLE, ids=lambda path: path.stem)
def test_case_file(run_checked, path):
    run_checked(shaders.wrap_function(path.read_text()))


def test_spirv_merges_returns_blocks_and_controls():
    text = build_counted_loop(loop_hint='!"llvm.loop.unroll.count", i32 4', branch_hint=1)
    (result,) = parse_module(structurize(text, "spirv-structurizer")).functions
    actual = {
        merge.header.name: (*(block and block.name for block in merge[1:3]), merge.control)
        for merge in spirv_merges(result)
    }
    assert actual["head"] == ("done", "step", [0x100, 4])
    assert actual["body"] == ("join", None, [0x2])


def test_there_are_no_merges_before_the_pass():
    (original,) = parse_module(build_counted_loop()).functions
    with pytest.raises(StructurizeError, match=r"not in SPIR-V form: block %step \[back-edge\]"):
        spirv_merges(original)
