"""Test the branch kinds, block names and events of a scope nest, and its verifier."""

import re

import pytest

from harness.drivers.tools import CASES
from harness.generators.sketch import build_outline
from harness.oracles import jit
from harness.oracles.measures import parse_first_function
from llvm_structurize import StructurizeError, scope_events, structurize
from llvm_structurize.ir import Edge, Jump
from llvm_structurize.verify.scopenest import get_branch_kind

IF_ELSE = "entry -> yes no; yes -> join; no -> join; join"
SWITCH = "entry -> end one two; one -> end; two -> end; end"
LOOP = "entry -> head; head -> body done; body -> head; done"
NESTED = (
    "entry -> head; head -> inner done; inner -> work step; work -> inner step; step -> head; done"
)


def build_scope_nest(edges, options=""):
    return parse_first_function(structurize(build_outline(edges), f"scopenested{options}"))


def get_branch_kinds(function):
    """Return (block name, dx.BranchKind) pairs for `function`, parsed from its text as DXC
    would."""
    numbers = dict(re.findall(r"(!\d+) = !\{i32 (\d+)\}", str(function.module)))
    marked = ((b.name, b.terminator.metadata.get("dx.BranchKind")) for b in function.blocks)
    return {(re.sub(r"\.\d+$", "", name), int(numbers[node])) for name, node in marked if node}


LOOP_KINDS = {("dx.LoopContinue", 12), ("dx.LoopLatch", 13)}
EXIT_KINDS = {("entry", 8), ("head", 3), ("dx.LoopExit", 9), ("dx.LoopExitHelper", 11)}
KINDS = {
    IF_ELSE: {("entry", 1), ("dx.EndIfScope", 2)},
    "entry -> yes no; yes; no": {("entry", 3)},
    SWITCH: {("entry", 4), ("dx.EndSwitchScope", 5), ("dx.SwitchBreak", 7)},
    "entry -> one two three; one; two; three": {("entry", 6)},
    LOOP: EXIT_KINDS | LOOP_KINDS,
    "entry -> spin; spin -> spin": {("entry", 10)} | LOOP_KINDS,
}


@pytest.mark.parametrize("edges", KINDS)
def test_all_thirteen_kinds_and_their_helpers(edges):
    assert get_branch_kinds(build_scope_nest(edges, "<no-terminal-exits>")) == KINDS[edges]


def format_events(function):
    return " ".join(kind + (f":{b.name}" if b else "") for kind, b in scope_events(function))


def test_events_of_an_if():
    assert format_events(build_scope_nest(IF_ELSE)) == (
        "TopLevel_Begin If_Begin:entry Body:yes If_Else Body:no If_End:dx.EndIfScope "
        "Body:join TopLevel_End"
    )


def test_events_of_an_infinite_loop():
    assert format_events(build_scope_nest("entry -> spin; spin -> spin")) == (
        "TopLevel_Begin Loop_Begin:entry Body:spin Loop_Continue:dx.LoopContinue "
        "Body:dx.LoopLatch Loop_End TopLevel_End"
    )


def test_cases_with_one_target_are_one_case():
    function = build_scope_nest(
        "entry -> other one two one; one -> end; two -> end; other -> end; end"
    )
    assert re.findall(r"Switch_Case Body:(\w+)", format_events(function)) == ["other", "one", "two"]


@pytest.mark.parametrize("edges", [*KINDS, NESTED, "entry -> a b; a -> b end; b -> a end; end"])
def test_each_block_is_in_one_event(edges):
    function = build_scope_nest(edges)
    names = [block.name for _, block in scope_events(function) if block]
    assert sorted(names) == sorted(block.name for block in function.blocks)


def test_events_need_the_form():
    with pytest.raises(StructurizeError, match=r"not in scope-nested form: .*%entry"):
        list(scope_events(parse_first_function(build_outline(IF_ELSE))))


def remove_kind(block, _):
    del block.terminator.metadata["dx.BranchKind"]


def set_kind(number):
    def mutate_block(block, function):
        block.terminator.metadata["dx.BranchKind"] = function.module.metadata.node(f"i32 {number}")

    return mutate_block


def redirect_branch(name):
    def mutate_block(block, function):
        metadata = block.terminator.metadata
        block.terminator = Jump(Edge(next(b for b in function.blocks if b.name == name)))
        block.terminator.metadata = metadata

    return mutate_block


def append_call(block, _):
    block.append("call void @emit(i32 0)")


@pytest.mark.parametrize(
    ("edges", "name", "mutate", "message"),
    [
        (IF_ELSE, "entry", remove_kind, "%entry ends in 'br' and has no dx.BranchKind"),
        (IF_ELSE, "entry", set_kind(14), "%entry has a dx.BranchKind that is not one of"),
        (IF_ELSE, "entry", set_kind(4), "%entry has the wrong terminator"),
        (IF_ELSE, "entry", set_kind(3), "%yes leads to %dx.EndIfScope, not the innermost"),
        (IF_ELSE, "dx.EndIfScope", remove_kind, "%no leads to %dx.EndIfScope, which is already"),
        (SWITCH, "one", redirect_branch("two"), "leads to %two, which is already"),
        (SWITCH, "dx.SwitchBreak", set_kind(11), "%dx.SwitchBreak is a LoopBreak, but"),
        (LOOP, "dx.LoopContinue", remove_kind, "%dx.LoopContinue reaches the LoopBackEdge"),
        (LOOP, "dx.LoopExitHelper", remove_kind, "%dx.LoopExitHelper reaches the LoopExit"),
        (
            LOOP,
            "dx.LoopLatch",
            append_call,
            "%dx.LoopLatch is a LoopBackEdge, and so must be empty",
        ),
        (
            LOOP,
            "dx.LoopLatch",
            redirect_branch("body"),
            "%dx.LoopLatch is a LoopBackEdge that does not",
        ),
        (
            LOOP,
            "entry",
            set_kind(10),
            "%dx.LoopExitHelper leads to %dx.LoopExit, not the innermost",
        ),
    ],
)
def test_verifier_names_the_mutated_block(edges, name, mutate, message):
    function = build_scope_nest(edges)
    mutate(next(block for block in function.blocks if block.name == name), function)
    with pytest.raises(StructurizeError, match=message):
        structurize(str(function.module), "verify<scopenest>")


def test_verifier_rejects_a_break_from_two_loops():
    function = build_scope_nest(NESTED)
    outer, _, inner = (b for b in function.blocks if get_branch_kind(function, b) == 11)
    inner.terminator.edges = [Edge(outer.successors[0])]
    with pytest.raises(StructurizeError, match=f"%{inner.name} leads to .*not the innermost"):
        structurize(str(function.module), "verify<scopenest>")


def get_exit_opcodes(text):
    return {
        block.terminator.opcode
        for block in parse_first_function(text).blocks
        if not block.successors
    }


@pytest.mark.parametrize("passes", ["scopenested", "scopenested<no-terminal-exits>"])
def test_unreachable_becomes_ret(passes):
    before = (CASES / "core" / "scopenest-unreachable-default.ll").read_text()
    before = before.replace("@select_value(i32 %x", "@f(i32 %x, i32 %y")
    after = structurize(before, passes, verify_each=True)
    assert get_exit_opcodes(after) == {"ret"}
    assert structurize(after, passes) == after
    jit.assert_same_behavior(before, after)


@pytest.mark.parametrize(
    "return_type", ["void", "ptr", "<2 x float>", "{ i32, i1 }", "%pair", 'target("spirv.Event")']
)
def test_single_unreachable_block_becomes_ret(return_type):
    before = f"%pair = type {{ i8, i8 }}\ndefine {return_type} @f() {{\n  unreachable\n}}"
    with pytest.raises(StructurizeError, match="%0 ends in 'unreachable'"):
        structurize(before, "verify<scopenest>")
    assert get_exit_opcodes(structurize(before, "scopenested")) == {"ret"}


def test_chain_call_is_followed_by_its_marker_and_ret():
    before = (CASES / "regressions" / "chain-call-in-two-arms.ll").read_text()
    before = before.replace("  unreachable", "  ; llvm.amdgcn.unreachable\n  unreachable")
    after = structurize(before, "scopenested")
    assert after.count("call void @llvm.amdgcn.unreachable()\n  ret void") == 2
