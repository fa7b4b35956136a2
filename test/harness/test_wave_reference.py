"""The reference interpreter's lane sets, against sets derived from the convergence rules."""

import re

import pytest

from harness.drivers.tools import CASES
from harness.generators import shapes
from harness.generators.sketch import build_sketch, encode_paths, format_lane_sets
from harness.oracles.wave import generate_divergent_inputs, run_reference

LANE_ID_INPUTS = [(lane, 1) for lane in range(8)]
ALL_LANES = "01234567"
BREAK_PATH = (CASES / "wave-on-loop-break-path.ll").read_text()
GROUP_EMIT = "  call void @emit(i32 %group)\n"
ANCHOR = "declare token @llvm.experimental.convergence.anchor()\n"


def compute_lane_sets(text):
    return format_lane_sets(run_reference(text, LANE_ID_INPUTS))


def format_wave_call(name, token):
    return f'  %{name} = call i32 @wave(i32 1) [ "convergencectrl"(token %{token}) ]\n'


def test_lanes_reconverge_at_a_fallthrough_case():
    outcome = run_reference((CASES / "switch-fallthrough-wave.ll").read_text(), LANE_ID_INPUTS)
    assert format_lane_sets(outcome) == {"u": "36", "l": "136", "all": ALL_LANES}
    # %u is 2, %l is 2 + 2 + 9, and lanes 0, 2, 5 and 7 contribute their keys.
    assert outcome.traces[3] == [("emit", 2), ("emit", 13)]
    assert outcome.results == [3 * 13 + 41 + 14] * 8
    assert outcome.issued == 2 + 3 + 4 + 2 + 3


def test_lanes_reconverge_at_a_latch():
    text = (CASES / "wave-in-two-predecessor-latch.ll").read_text()
    assert compute_lane_sets(text) == {"shared": " ".join([ALL_LANES] * 4)}


def test_token_separates_the_iterations_of_a_break_path():
    seen = " ".join(ALL_LANES[turn:] for turn in range(6))
    assert compute_lane_sets(BREAK_PATH) == {"seen": seen, "group": "0 1 2 3 4 5", "all": ALL_LANES}


def test_without_tokens_a_break_path_is_after_the_loop():
    without_tokens = re.sub(r'.*= call token.*\n| \[ "convergencectrl.*', "", BREAK_PATH)
    assert compute_lane_sets(without_tokens)["group"] == "012345"


def test_token_intrinsics_are_not_issued():
    assert run_reference(BREAK_PATH, [(0, 0)]).issued == 2 + 4 + 3 + 3


def test_an_outer_token_ends_the_loop_within_a_block():
    actual = compute_lane_sets(BREAK_PATH.replace(GROUP_EMIT, format_wave_call("late", "outer")))
    assert (actual["group"], actual["late"]) == ("0 1 2 3 4 5", "012345")


def test_an_anchor_in_an_extended_loop_extends_it_further():
    anchor = "  %here = call token @llvm.experimental.convergence.anchor()\n"
    text = BREAK_PATH.replace(
        GROUP_EMIT, f"{anchor}  br label %on\non:\n{format_wave_call('late', 'here')}"
    )
    assert (
        compute_lane_sets(ANCHOR + text.replace("%group, %leave", "%group, %on"))["late"]
        == "0 1 2 3 4 5"
    )


def test_anchor_after_the_last_token_use_merges_all_iterations():
    anchor = "  %here = call token @llvm.experimental.convergence.anchor()\n"
    text = BREAK_PATH.replace(
        GROUP_EMIT, f"  br label %on\non:\n{anchor}{format_wave_call('late', 'here')}"
    )
    assert (
        compute_lane_sets(ANCHOR + text.replace("%group, %leave", "%group, %on"))["late"]
        == "012345"
    )


@pytest.mark.parametrize(
    ("description", "choices", "expected"),
    [
        pytest.param(
            "entry -> p q; p -> both end; q -> both; both* -> end; end*",
            ("00", "01", "1"),
            {"both": "02", "end": "012"},
            id="a join before the post-dominator",
        ),
        pytest.param(
            "entry -> head; head* -> body head; body* -> end head; end*",
            ("00", "100", "0100"),
            {"head": "012 12", "body": "02 12", "end": "012"},
            id="two back edges are one loop",
        ),
        pytest.param(
            "entry -> outer; outer -> inner; inner* -> latch inner; latch* -> end outer; end",
            ("0100", "1100"),
            {"inner": "01 1 1 0", "latch": "01 0"},
            id="nested loops are not fused",
        ),
        pytest.param(
            "entry -> p q; p* -> q; q* -> end p; end*",
            ("00", "10", "110"),
            # The search visits q first, so an iteration is q and then p, and p -> q starts the
            # next.
            {"q": "12 02", "p": "02", "end": "012"},
            id="an irreducible cycle iterates in reverse post-order",
        ),
        pytest.param(
            "entry -> p q; p* -> q; q -> r; r* -> s q; s -> out p; out* -> end; end",
            ("000", "1100", "10100"),
            {"r": "12 1 02", "p": "02", "out": "012"},
            id="a natural loop in an irreducible cycle is a separate loop",
        ),
        pytest.param(
            "entry -> p q; p* -> q; q* -> end again p; again -> q; end",
            ("00", "110", "120"),
            {"q": "12 1 02", "p": "02"},
            id="a member's latch is in the cycle",
        ),
    ],
)
def test_maximal_convergence(description, choices, expected):
    assert (
        format_lane_sets(run_reference(build_sketch(description), encode_paths(*choices)))
        == expected
    )


@pytest.mark.parametrize("seed", range(40))
def test_grouping_does_not_affect_independent_lanes(seed):
    text, inputs = shapes.generate_sample(seed), generate_divergent_inputs(8, seed)
    together = run_reference(text, inputs)
    assert together.traces == [run_reference(text, [lane]).traces[0] for lane in inputs]


@pytest.mark.parametrize("seed", range(40))
def test_dynamic_instances_of_tokens_are_not_split(seed):
    # The reference checks that itself, and raises if its order splits a token's lanes.
    outcome = run_reference(
        shapes.generate_sample(seed, wave="tokens"), generate_divergent_inputs(16, seed)
    )
    assert None not in outcome.results
