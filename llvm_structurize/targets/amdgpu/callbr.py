r"""Lowers `callbr`, C's asm goto, for passes that support only `br` and `switch`.

LLVM's structurizer skips the region of a `callbr`, and a divergent loop around one then loses
lanes. Our passes get a call and a switch instead, and afterwards the call is replaced by a diamond.
For the enclosing control flow, that diamond is straight-line code:

    callbr asm to %a [%b]         call asm                          callbr asm
                           =>     %goto = call MARKER         =>      /    \
                                  switch %goto, %a [1, %b]            \    /
                                                                    %goto = phi [0], [1]
"""

from __future__ import annotations

from itertools import pairwise

from ...ir import Block, Edge, Function, Instruction, Jump, Module, Opaque, Param, Switch
from ...ir.calls import convert_call_to_callbr, format_callbr_as_call, get_asm_template

_MARKER_PREFIX = "structurize.goto "
"""The start of a marker's assembly code. The number of indirect destinations follows."""


def lower_callbrs(text: str) -> str:
    """Return the module `text` with each asm goto replaced by a call, a marker and a switch."""
    if "callbr" not in text:
        return text
    module = Module(text)
    for function in module.functions:
        for block in function.blocks:
            _lower_callbr(function, block)
    return str(module)


def _lower_callbr(function: Function, block: Block) -> None:
    terminator = block.terminator
    if not (isinstance(terminator, Opaque) and terminator.opcode == "callbr" and block.source):
        return
    callbr = Instruction(terminator.text)
    if get_asm_template(callbr) is None:
        return
    line_offset = function.module.text.rfind("\n", 0, block.source.terminator_offset) + 1
    selector = function.create_unique_name(f"goto.{line_offset}")
    cases = [str(index) for index in range(1, len(terminator.edges))]
    block.append(format_callbr_as_call(callbr))
    block.append(_format_marker(selector, len(cases)))
    block.terminator = Switch("i32", selector, cases, terminator.edges)


def _format_marker(selector: str, indirect_count: int) -> str:
    """Return the marker that defines `selector`. Its VGPR constraint makes that divergent."""
    return f'{selector} = call i32 asm sideeffect "{_MARKER_PREFIX}{indirect_count}", "=v"()'


def _find_lowered_callbr(block: Block) -> tuple[Instruction, Instruction, int] | None:
    """Return the first lowered `callbr` in `block`: its call, marker and indirect count."""
    for call, marker in pairwise(block.find_calls()):
        template = get_asm_template(marker) or ""
        if template.startswith(_MARKER_PREFIX):
            return call, marker, int(template.removeprefix(_MARKER_PREFIX))
    return None


def has_lowered_callbr(function: Function) -> bool:
    """Return whether `lower_callbrs` has replaced a `callbr` in `function`."""
    return any(map(_find_lowered_callbr, function.blocks))


def restore_callbrs(text: str) -> str:
    """Return the module `text` with a diamond for each `callbr` that `lower_callbrs` replaced."""
    if _MARKER_PREFIX not in text:
        return text
    module = Module(text)
    for function in module.functions:
        function.blocks = [each for block in function.blocks for each in _expand_diamonds(block)]
    return str(module)


def _expand_diamonds(block: Block) -> list[Block]:
    """Split `block` at each lowered `callbr`, and return the resulting blocks in order."""
    blocks = [block]
    while lowered := _find_lowered_callbr(blocks[-1]):
        header, (call, marker, indirect_count) = blocks[-1], lowered
        assert marker.result
        name_prefix = marker.result[1:]
        join = header.split(f"{name_prefix}.join", marker.end)
        join.params = [Param(marker.result, "i32")]
        arms = [Block(f"{name_prefix}.to.{index}") for index in range(indirect_count + 1)]
        for index, arm in enumerate(arms):
            arm.terminator = Jump(Edge(join, [str(index)]))
        convert_call_to_callbr(header, call, arms)
        blocks += [*arms, join]
    return blocks


def collapse_diamonds(function: Function) -> None:
    """Replace each diamond from `restore_callbrs` by straight-line code, for the verifier."""
    bypassed: set[Block] = set()
    incoming = function.incoming()
    for block in function.blocks:
        arms = block.successors
        if block.terminator.opcode != "callbr":
            continue
        join = arms[0].successors[0] if arms[0].successors else block
        is_diamond = {predecessor for predecessor, _ in incoming[join]} == set(arms) and all(
            isinstance(arm.terminator, Jump) and len(incoming[arm]) == 1 and not arm.instructions
            for arm in arms
        )
        if is_diamond and len(join.params) == 1:
            # The phi becomes a marker again, so that the branches on it are divergent.
            block.append(_format_marker(join.params.pop().name, len(arms) - 1))
            block.terminator = Jump(Edge(join))
            bypassed.update(arms)
    function.blocks = [block for block in function.blocks if block not in bypassed]
