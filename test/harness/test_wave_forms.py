"""The mask stack on each form, and the errors that it must detect."""

import re
import subprocess

import pytest

from harness.drivers.spirv import OPT_PASSES
from harness.drivers.tools import CASES, require_tool
from harness.generators import shapes
from harness.generators.sketch import build_sketch, encode_paths, format_lane_sets
from harness.oracles.wave import (
    ExecutionError,
    FormError,
    assert_same_waves,
    compute_overhead,
    generate_divergent_inputs,
    generate_uniform_inputs,
    run,
)

BREAK_PATH = (CASES / "wave-on-loop-break-path.ll").read_text()
BREAK_PATH_INSIDE = """
declare void @emit(i32)
declare i32 @wave(i32) convergent
define i32 @f(i32 %a, i32 %b) convergent {
entry:
  %mine = and i32 %a, 7
  br label %serve
serve:
  %turn = phi i32 [ 0, %entry ], [ %next, %Flow1 ]
  %seen = call i32 @wave(i32 %turn)
  %called = icmp eq i32 %turn, %mine
  br i1 %called, label %leave, label %Flow
leave:
  %group = call i32 @wave(i32 %b)
  call void @emit(i32 %group)
  br label %Flow
Flow:
  %else = phi i1 [ true, %serve ], [ false, %leave ]
  %r = phi i32 [ -1, %serve ], [ %group, %leave ]
  br i1 %else, label %wait, label %Flow1
wait:
  call void @emit(i32 %seen)
  %turn.next = add i32 %turn, 1
  %closed = icmp uge i32 %turn.next, 6
  br label %Flow1
Flow1:
  %next = phi i32 [ poison, %Flow ], [ %turn.next, %wait ]
  %done = phi i1 [ true, %Flow ], [ %closed, %wait ]
  br i1 %done, label %after, label %serve
after:
  %all = call i32 @wave(i32 %r)
  ret i32 %all
}
"""
DX_LOOP = "entry -> head : LoopBegin; latch -> head : LoopBackEdge; exit -> end : LoopExit; end*"


def run_opt(text):
    command = [require_tool("opt-22"), "-S", f"-passes={OPT_PASSES}"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    ("form", "description", "choices", "expected"),
    [
        pytest.param(
            "flow",
            "entry -> head; head* -> then latch; then* -> latch; latch* -> end head; end*",
            ("00", "1100", "0110"),
            {"head": "012 12", "then": "02 1", "latch": "012 12", "end": "012"},
            id="flow: an if in a loop",
        ),
        pytest.param(
            "opt-flow",
            "entry -> head; head* -> latch head; latch* -> end head; end",
            ("0100", "100"),
            {"head": "01 1 0", "latch": "01 0"},
            id="opt-flow: two latches are two loops",
        ),
        pytest.param(
            "regions",
            "entry -> p q q join; p* -> join; q* -> join; join* -> loop; loop* -> loop end; end*",
            ("01", "101", "21", "31"),
            {"p": "0", "q": "12", "join": "0123", "loop": "0123 1", "end": "0123"},
            id="regions: a switch, and a loop on its true side",
        ),
        pytest.param(
            "scopenest",
            f"""{DX_LOOP}; head* -> out rest : IfNoEnd; out* -> exit : LoopBreak
            rest -> p q : IfBegin; p* -> join; q -> join; join* -> on : IfEnd
            on -> latch : LoopContinue""",
            ("0", "100", "110"),
            {"head": "012 12", "out": "0 12", "p": "1", "join": "12", "end": "012"},
            id="scopenest: a break path runs in its iteration",
        ),
        pytest.param(
            "scopenest",
            """entry -> join p p q : SwitchBegin; p* -> leave early : IfNoEnd; early*
            leave -> join : SwitchBreak; q* -> join : SwitchBreak; join* -> end : SwitchEnd; end""",
            ("0", "10", "21", "3"),
            {"p": "12", "early": "2", "q": "3", "join": "013"},
            id="scopenest: a switch with a return",
        ),
        pytest.param(
            "spirv",
            "entry -> end p q : end; p* -> q; q* -> end; end*",
            ("0", "1", "2"),
            {"p": "1", "q": "1 2", "end": "012"},
            id="spirv: fall-through does not reconverge",
        ),
        pytest.param(
            "spirv",
            """entry -> head; head* -> end body : end next; body -> next work; work -> next
            next* -> head; end*""",
            ("10", "11", "0"),
            {"head": "012 0 1", "next": "0 1", "end": "012"},
            id="spirv: no reconvergence at a continue target or in the next iteration",
        ),
        pytest.param(
            "spirv",
            "entry -> end p p : end; p* -> end; end*",
            ("0", "1", "2", "2"),
            {"p": "1 23", "end": "0123"},
            id="spirv: two labels of a case stay diverged",
        ),
        pytest.param(
            "spirv",
            """entry -> head; head -> end body : end next; body -> work join : join
            work -> join end; join* -> next; next* -> head; end*""",
            ("100", "11", "101"),
            {"join": "01", "next": "01", "end": "012"},
            id="spirv: lanes that did not break reconverge at a merge block",
        ),
        pytest.param(
            "spirv",
            "entry -> head; head* -> end head : end head; end*",
            ("0", "10"),
            {"head": "01 1", "end": "01"},
            id="spirv: a loop of one block",
        ),
    ],
)
def test_lane_sets(form, description, choices, expected):
    assert (
        format_lane_sets(run(build_sketch(description), encode_paths(*choices), form)) == expected
    )


@pytest.mark.parametrize(
    ("form", "description", "message"),
    [
        ("flow", "entry -> p q; p -> end; q -> end; end", "%end has several predecessors"),
        ("flow", "entry -> end p; p -> end; end", "%end has several predecessors"),
        ("flow", "entry -> p end; p -> q end; q -> end; end", "%p shares its join"),
        ("flow", "entry -> end end end; end", "ends in a switch"),
        ("flow", "entry -> l; l -> l end; end", "loops on its true side"),
        ("flow", "entry -> l; l -> l", "without exactly one exit"),
        ("flow", "entry -> h; h -> l h; l -> end h; end", "several latches"),
        ("flow", "entry -> h; h -> i; i -> l; l -> m h; m -> end i; end", "%l is a latch inside"),
        ("flow", "entry -> p end; p; end", "%p exits inside"),
        ("regions", "entry -> p q; p; q", "has 2 exit blocks"),
        ("regions", "entry -> p q; p -> q end; q -> end; end", "%q has several predecessors"),
        ("regions", "entry -> h; h -> l end; l -> end h; end", "%end exits inside"),
        ("regions", "entry -> p q; p -> q; q -> end p; end", "several predecessors|latch"),
        ("scopenest", "entry -> p q; p; q", "does not match its kind"),
        ("scopenest", "entry -> p q : IfNoEnd; p -> q; q", "%q has several predecessors"),
        (
            "scopenest",
            "entry -> p j : IfNoEnd; p -> j; j -> e : IfEnd; e",
            "may not branch to the IfEnd",
        ),
        (
            "scopenest",
            "entry -> p q : IfBegin; p -> e : IfEnd; q -> e : IfEnd; e",
            "may not branch",
        ),
        ("scopenest", "entry -> l; l -> l", "against the declared loops"),
        ("scopenest", f"{DX_LOOP}; head -> exit latch : IfNoEnd", "may not branch to the LoopExit"),
        ("scopenest", f"{DX_LOOP}; head -> latch : LoopBreak", "does not target its scope's end"),
        ("spirv", "entry -> p q; p; q", "with no merge"),
        ("spirv", "entry -> p q q; p; q", "no selection merge"),
        ("spirv", "entry -> e e : e; e", "one target twice"),
        ("spirv", "entry -> p e : e; p -> q e : e; q -> e; e", "%e is declared twice"),
        ("spirv", "entry -> p e : e; p -> e j : j; j -> e; e", "%p may not branch to %e"),
        ("spirv", "entry -> l; l -> l", "against the declared loops"),
        ("spirv", "entry -> h; h -> k e : e c; k -> h c; c -> h; e", "several back edges"),
        (
            "spirv",
            "entry -> h; h -> i : e c; i -> e k : x k; k -> i x; x -> c; c -> h; e",
            "%i may not branch to %e",
        ),
    ],
)
def test_form_violation_is_detected_on_any_input(form, description, message):
    with pytest.raises(FormError, match=message):
        run(build_sketch(description), encode_paths(""), form)


def test_empty_mask_issues_no_instructions():
    text = build_sketch("entry -> then end : end; then* -> end; end")
    # The entry has 8 instructions besides its merge call, the arm 3 and the last block 1.
    assert [run(text, encode_paths(*c), "spirv").issued for c in ("11", "01", "00")] == [9, 12, 12]


def test_overhead_is_the_cost_of_the_flow_blocks():
    # One iteration, which breaks: both Flow blocks run, and %after has lost its phi.
    assert compute_overhead(BREAK_PATH, BREAK_PATH_INSIDE, "flow", [(0, 0)] * 8) == 3 + 3 - 1


def test_input_generators_are_seeded():
    assert (
        len(set(generate_uniform_inputs(64, 1)))
        == 1
        < 32
        < len(set(generate_divergent_inputs(64, 1)))
    )
    assert (
        generate_divergent_inputs(8, 1)
        == generate_divergent_inputs(8, 1)
        != generate_divergent_inputs(8, 2)
    )


@pytest.mark.parametrize("lanes", [8, 64])
def test_token_requires_the_exit_block_inside_its_loop(lanes):
    assert_same_waves(BREAK_PATH, BREAK_PATH_INSIDE, "flow", lanes)


def test_detects_exit_block_moved_into_its_loop():
    without_tokens = re.sub(r'.*= call token.*\n| \[ "convergencectrl.*', "", BREAK_PATH)
    with pytest.raises(ExecutionError, match="site %group is run by other lanes"):
        assert_same_waves(without_tokens, BREAK_PATH_INSIDE, "flow")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[ true, %Flow ]", "[ poison, %Flow ]", "new function, %Flow1 branches on poison"),
        ("icmp uge", "icmp ult", "site %seen is run by other lanes"),
        ("[ -1, %serve ]", "[ %turn, %serve ]", r"lane \d returns"),
        ("@emit(i32 %seen)", "@emit(i32 %turn)", r"side effect \d of lane \d"),
    ],
)
def test_detects_injected_bugs(old, new, message):
    with pytest.raises(ExecutionError, match=message):
        assert_same_waves(BREAK_PATH, BREAK_PATH_INSIDE.replace(old, new), "flow")


@pytest.mark.parametrize(
    ("lanes", "message"), [(8, "site 1 is run by other lanes"), (1, "site 1 has been cloned")]
)
def test_detects_cloned_convergent_call(lanes, message):
    def build_with_site(description):
        return (
            build_sketch(description).replace("@wave(i32 %b)", "@wave(i32 %b), !site !0")
            + "!0 = !{i32 1}"
        )

    before = build_with_site("entry -> p q; p -> end; q -> end; end*")
    after = build_with_site("entry -> p q; p* -> end; q* -> end; end")
    with pytest.raises(ExecutionError, match=message):
        assert_same_waves(before, after, "regions", lanes)


@pytest.mark.parametrize("shape", ["c-like", "gotos", "ladder", "many-exits", "nested-loops"])
@pytest.mark.parametrize("seed", range(3))
def test_opt_preserves_the_lane_sets_of_reducible_code(shape, seed):
    text = shapes.generate(shape, 25, seed, wave="calls")
    structured = run_opt(text)
    assert_same_waves(text, structured, "flow", runs=3)
    assert_same_waves(text, structured, "regions", runs=1)


def test_opt_moves_a_token_use_out_of_its_loop():
    with pytest.raises(ExecutionError, match="site %group is run by other lanes"):
        assert_same_waves(BREAK_PATH, run_opt(BREAK_PATH), "flow")
