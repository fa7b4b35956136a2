r"""Undoes CPython's loop inversion, so that each `while` loop has one header.

CPython 3.10 to 3.13 copy a loop's test to the bottom, and `continue` jumps to the copy at the top:

    test:  if not c: goto exit            test:  if not c: goto exit
    body:  ...                            body:  ...
           if d: goto test         =>            if d: goto test
           ...                                   ...
           if c: goto body                       goto test

That is two nested loops. Lanes reconverge after the inner one, so a lane that takes the `continue`
waits there while the others reach the next iteration's barriers without it. `while True` has the
same shape, with a `NOP` for its test.

The bytecode is patched in place, so offsets, line numbers and exception tables stay valid. The
bottom test is recognized by its line, which precedes the line of the body that it jumps to.
"""

from __future__ import annotations

import dis
import sys
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from types import CodeType

_CODE_UNIT_SIZE = 2
"""The size in bytes of an opcode with its argument, and of an inline cache entry."""
_NO_FALL_THROUGH = (
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
    "JUMP_ABSOLUTE",
    "RETURN_",
    "RAISE_",
    "RERAISE",
)
_NO_COMPUTATION = ("NOP", "POP_TOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST")


class BytecodeError(Exception):
    """A loop that must be patched, and whose patch cannot be encoded."""

    def __init__(self, code: CodeType, line: int, reason: str) -> None:
        super().__init__(
            f"{code.co_filename}:{line}: cannot compile this 'while' loop as one loop: {reason}"
        )


@dataclass
class _Instruction:
    start: int
    """The offset of its first `EXTENDED_ARG` prefix, or else of its opcode."""
    end: int
    opname: str
    argument: str
    line: int
    """The source line number, or 0 if it has none."""
    target: int | None
    """The offset of its jump target, or None if it is not a jump."""

    @property
    def is_back_edge(self) -> bool:
        return self.target is not None and self.target <= self.start


def undo_loop_inversion(code: CodeType) -> CodeType:
    """Return `code` with one header for each loop, or `code` itself if it already has that.

    The functions that `code` defines are patched too. Raises `BytecodeError`.
    """
    constants = tuple(
        undo_loop_inversion(each) if isinstance(each, CodeType) else each for each in code.co_consts
    )
    bytecode = _LoopPatcher(code).patch_loops()
    if bytecode == code.co_code and all(a is b for a, b in zip(constants, code.co_consts)):  # noqa: B905
        return code
    return code.replace(co_code=bytecode, co_consts=constants)


def _decode_instructions(code: CodeType) -> list[_Instruction]:
    line_ranges = list(code.co_lines())
    range_starts = [start for start, _, _ in line_ranges]
    decoded = list(dis.get_instructions(code))
    ends = [each.offset for each in decoded[1:]] + [len(code.co_code)]
    instructions = []
    start = 0
    for each, end in zip(decoded, ends, strict=True):
        if each.opname != "EXTENDED_ARG":
            line = line_ranges[bisect_right(range_starts, each.offset) - 1][2] or 0
            is_jump = each.opcode in dis.hasjrel or each.opcode in dis.hasjabs
            target = each.argval if is_jump else None
            instructions.append(_Instruction(start, end, each.opname, each.argrepr, line, target))
            start = end
    return instructions


def _encode_back_edge(start: int, target: int) -> bytes:
    """Return the shortest unconditional jump from offset `start` back to offset `target`."""
    cache = bytes(_CODE_UNIT_SIZE if sys.version_info >= (3, 13) else 0)
    for unit_count in range(1, 5):
        if sys.version_info >= (3, 11):
            opname = "JUMP_BACKWARD"
            argument = (start + len(cache) - target) // _CODE_UNIT_SIZE + unit_count
        else:
            opname, argument = "JUMP_ABSOLUTE", target // _CODE_UNIT_SIZE
        if argument >> 8 * unit_count == 0:
            break
    opnames = ["EXTENDED_ARG"] * (unit_count - 1) + [opname]
    pairs = zip(opnames, argument.to_bytes(unit_count, "big"), strict=True)
    return b"".join(bytes([dis.opmap[name], byte]) for name, byte in pairs) + cache


class _LoopPatcher:
    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._bytecode = bytearray(code.co_code)
        self._instructions = _decode_instructions(code)
        self._index_of = {each.start: index for index, each in enumerate(self._instructions)}

    def patch_loops(self) -> bytes:
        """Return the patched bytecode.

        Inner loops are patched first, since an inner loop's test may start the outer loop's body.
        """
        bottom_jumps: dict[int, list[int]] = {}
        for index, jump in enumerate(self._instructions):
            if jump.target is not None and jump.is_back_edge:
                body_index = self._index_of[jump.target]
                body = self._instructions[body_index]
                if 0 < jump.line < body.line and body.opname != "FOR_ITER":
                    bottom_jumps.setdefault(body_index, []).append(index)
        for body_index in sorted(bottom_jumps, reverse=True):
            # An exception handler may be placed last, and jump back without forming a loop.
            reachable = self._find_reachable(body_index)
            if jump_indices := [index for index in bottom_jumps[body_index] if index in reachable]:
                self._patch_loop(body_index, jump_indices)
        return bytes(self._bytecode)

    def _find_reachable(self, start_index: int) -> set[int]:
        """Return the indices that normal control flow reaches from `start_index`, via none below
        it."""
        reachable: set[int] = set()
        worklist = [start_index]
        while worklist:
            index = worklist.pop()
            if start_index <= index < len(self._instructions) and index not in reachable:
                reachable.add(index)
                instruction = self._instructions[index]
                if instruction.target is not None:
                    worklist.append(self._index_of[instruction.target])
                if not instruction.opname.startswith(_NO_FALL_THROUGH):
                    worklist.append(index + 1)
        return reachable

    def _patch_loop(self, body_index: int, jump_indices: list[int]) -> None:
        instructions = self._instructions
        body = instructions[body_index]
        loop = instructions[body_index : jump_indices[-1] + 1]
        test_lines = {each.line for each in loop if 0 < each.line < body.line}
        test_lines &= {each.line for each in instructions[:body_index]}
        top_test = self._find_top_test(body_index, test_lines)
        if not top_test:
            return  # No test precedes the target, so it is not the body of a `while`.
        header = top_test[0].start
        continues = [each for each in loop if each.target == header]
        is_body_a_header = any(
            each.target == body.start and each.line not in test_lines for each in loop
        )
        if not continues and not is_body_a_header:
            return
        bottom_test = [each for each in loop if each.line in test_lines]
        if _count_computations(top_test) != _count_computations(bottom_test):
            raise BytecodeError(self._code, top_test[0].line, "the two copies of its test differ")
        first = next((e for e in bottom_test if e.target is None and e.opname != "NOP"), None)
        if first:
            self._write_jump(first, loop[-1].end, [header])
            return
        # If the header is just out of a jump's range, an earlier jump to it is not.
        for jump in [instructions[index] for index in jump_indices]:
            trampolines = [e.start for e in loop if e.target == header and _is_unconditional(e)]
            self._retarget_jump(
                jump,
                [header, *(trampoline for trampoline in trampolines if trampoline < jump.start)],
            )

    def _find_top_test(self, body_index: int, test_lines: set[int]) -> list[_Instruction]:
        """Return the instructions on `test_lines` that lead to the one at `body_index`."""
        if not test_lines:
            return []
        test: list[_Instruction] = []
        for each in reversed(self._instructions[:body_index]):
            if 0 < each.line < min(test_lines) or each.opname == "PUSH_EXC_INFO":
                break
            if each.line in test_lines:
                test.append(each)
        return test[::-1]

    def _retarget_jump(self, jump: _Instruction, targets: list[int]) -> None:
        if not _is_unconditional(jump):
            raise BytecodeError(self._code, jump.line, f"its back edge is a {jump.opname}")
        self._write_jump(jump, jump.end, targets)

    def _write_jump(self, first: _Instruction, limit: int, targets: list[int]) -> None:
        """Overwrite the code from `first` to at most offset `limit` with a jump.

        Its target is the first of `targets` that the available bytes can encode.
        """
        for target in targets:
            jump = _encode_back_edge(first.start, target)
            end = first.start + len(jump)
            if end <= limit:
                end = next(each.end for each in self._instructions if each.end >= end)
                padding = bytes([dis.opmap["NOP"], 0]) * (
                    (end - first.start - len(jump)) // _CODE_UNIT_SIZE
                )
                self._bytecode[first.start : end] = jump + padding
                first.target = targets[0]
                return
        reason = "its back edge is at the limit of its range; add a 'pass' to the loop's body"
        raise BytecodeError(self._code, first.line, reason)


def _is_unconditional(jump: _Instruction) -> bool:
    return jump.opname in ("JUMP_BACKWARD", "JUMP_ABSOLUTE")


def _count_computations(test: list[_Instruction]) -> Counter[str]:
    """Count the operands of the instructions in `test` that both of its copies must have."""
    return Counter(
        each.argument
        for each in test
        if each.argument and each.target is None and each.opname not in _NO_COMPUTATION
    )
