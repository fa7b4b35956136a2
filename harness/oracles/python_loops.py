"""Checks patched bytecode against its source. It imports nothing outside the stdlib."""

import ast
import dis
import random
import sys
from contextlib import suppress

_JUMPS = {*dis.hasjrel, *dis.hasjabs}
_UNUSED_LOCATION = {"lineno": 10**6, "end_lineno": 10**6, "col_offset": 0, "end_col_offset": 0}
_NO_FALL_THROUGH = (
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
    "JUMP_ABSOLUTE",
    "RETURN_",
    "RAISE_",
    "RERAISE",
)


class _StepLimitError(Exception):
    pass


def trace_calls(function, seed):
    """Return the line of each call of `flip` in `function(flip)`, for at most 200 calls."""
    rng, lines = random.Random(seed), []

    def flip():
        lines.append(sys._getframe(1).f_lineno)
        if len(lines) == 200:
            raise _StepLimitError
        return rng.random() < 0.5

    with suppress(_StepLimitError):
        function(flip)
    return lines


def find_loops(code):
    """Return the lines that load `flip` in each natural loop of `code`, sorted."""
    instructions = {each.offset: each for each in dis.get_instructions(code)}
    next_offset = dict(zip(instructions, list(instructions)[1:], strict=False))
    lines = {offset: line for start, end, line in code.co_lines() for offset in range(start, end)}

    def get_successors(offset):
        instruction = instructions[offset]
        targets = [instruction.argval] if instruction.opcode in _JUMPS else []
        falls_through = not instruction.opname.startswith(_NO_FALL_THROUGH)
        return iter([*targets, next_offset[offset]] if falls_through else targets)

    predecessors, latches, path = {0: []}, {}, {0: get_successors(0)}
    while path:
        offset = next(reversed(path))
        target = next(path[offset], None)
        if target is None:
            del path[offset]
            continue
        if target in path:
            latches.setdefault(target, []).append(offset)
        elif target not in predecessors:
            path[target] = get_successors(target)
        predecessors.setdefault(target, []).append(offset)
    loops = []
    for header, worklist in latches.items():
        members = {header}
        while worklist:
            if (offset := worklist.pop()) not in members:
                members.add(offset)
                worklist += predecessors[offset]
        loops.append(
            sorted({lines[member] for member in members if "flip" in instructions[member].argrepr})
        )
    return sorted(loops)


def find_source_loops(source):
    """Return what `find_loops` must give for the one function in `source`.

    Each `while` is compiled in a form that CPython does not invert: `while True`, with the test in
    its body and a `continue` at the end. No `else` of a loop may have a `break` or a `continue`.
    """
    tree = ast.parse(source)
    for loop in [node for node in ast.walk(tree) if isinstance(node, ast.While)]:
        test = ast.If(loop.test, [ast.Pass()], [*loop.orelse, ast.Break()])
        loop.body = [test, *loop.body, ast.Continue(**_UNUSED_LOCATION)]
        loop.test, loop.orelse = ast.Constant(True), []
    namespace = {}
    exec(compile(ast.fix_missing_locations(tree), "<source>", "exec"), namespace)
    return find_loops(namespace["f"].__code__)
