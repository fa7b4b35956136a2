"""Reads and writes the instructions of a SPIR-V module, as a binary or as LLVM's assembly.

Both formats give the same `Instruction`, as far as the fix-ups look into it.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ....ir.float_bits import decode_float, encode_float
from .grammar import ENUMERANTS, GRAMMAR, get_operand_kinds, get_result_index, has_result_type

_HEADER_WORDS, _BOUND_INDEX = 5, 3
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|;.*|\S+')
_NAMES = {opcode: name for name, (opcode, _) in GRAMMAR.items()}


class Id(int):
    """An operand that names a result."""

    __slots__ = ()  # Otherwise the garbage collector would track each one.


Operand = Id | int | str
"""A `str` is a quoted string, or an assembly token that no fix-up needs to understand."""


class Instruction(NamedTuple):
    name: str
    """Such as "OpLoad". For a binary's instruction that the grammar lacks, it is the opcode."""
    operands: tuple[Operand, ...]
    """In the binary's order: the result type, the result, and the others."""

    @property
    def result(self) -> Id | None:
        index = get_result_index(self.name)
        return None if index is None else self.operands[index]  # type: ignore[return-value]

    @property
    def ids(self) -> list[Id]:
        return [operand for operand in self.operands if isinstance(operand, Id)]

    def get_id(self, index: int) -> Id:
        operand = self.operands[index]
        assert isinstance(operand, Id), self
        return operand

    def replace_operand(self, index: int, operand: Operand) -> Instruction:
        operands = list(self.operands)
        operands[index] = operand
        return Instruction(self.name, tuple(operands))


def create_instruction(name: str, *operands: Operand) -> Instruction:
    return Instruction(name, operands)


def read_binary(data: bytes) -> list[Instruction]:
    return list(decode_binary(data))


def decode_binary(data: bytes) -> Iterator[Instruction]:
    """Yield the instructions of the module `data`, so that a caller may stop early."""
    words = struct.unpack(f"<{len(data) // 4}I", data)
    start = _HEADER_WORDS
    while start < len(words):
        opcode, end = words[start] & 0xFFFF, start + (words[start] >> 16)
        name, operands = _NAMES.get(opcode) or str(opcode), words[start + 1 : end]
        pairs = zip(get_operand_kinds(name, len(operands)), operands, strict=True)
        yield Instruction(name, tuple([Id(w) if kind == "i" else w for kind, w in pairs]))
        start = end


def write_binary(instructions: list[Instruction], original: bytes, bound: int) -> bytes:
    """Return the module of `instructions`, with the header of `original` and ids below `bound`."""
    words = list(struct.unpack_from(f"<{_HEADER_WORDS}I", original))
    words[_BOUND_INDEX] = bound
    for name, operands in instructions:
        encoded: Sequence[Any] = operands
        if str in map(type, operands):
            encoded = [word for operand in operands for word in _encode_operand(operand)]
        opcode = GRAMMAR[name][0] if name in GRAMMAR else int(name)
        words += [len(encoded) + 1 << 16 | opcode, *encoded]
    return struct.pack(f"<{len(words)}I", *words)


def _encode_operand(operand: Operand) -> tuple[int, ...]:
    if isinstance(operand, int):
        return (operand,)
    data = operand.strip('"').encode()
    return struct.unpack(f"<{len(data) // 4 + 1}I", data + bytes(4 - len(data) % 4))


def get_binary_bound(data: bytes) -> int:
    return int(struct.unpack_from("<I", data, 4 * _BOUND_INDEX)[0])


def read_assembly(data: bytes) -> list[Instruction]:
    instructions: list[Instruction] = []
    scalar_types: dict[Operand, Instruction] = {}
    for line in data.decode(errors="surrogateescape").split("\n"):
        tokens = [token for token in _TOKEN.findall(line) if token[0] != ";"]
        if not tokens:
            continue
        if tokens[1:2] == ["="]:
            result, _, name, *tokens = tokens
            tokens.insert(has_result_type(name), result)
        else:
            name, *tokens = tokens
        pairs = zip(get_operand_kinds(name, len(tokens)), tokens, strict=True)
        operands = [_read_token(kind, token) for kind, token in pairs]
        if name == "OpConstant":
            operands[2:] = _read_constant(tokens[2], scalar_types[operands[0]])
        instructions.append(Instruction(name, tuple(operands)))
        if name in ("OpTypeInt", "OpTypeFloat"):
            scalar_types[operands[0]] = instructions[-1]
    return instructions


def _read_token(kind: str, token: str) -> Operand:
    if token[0] == "%":
        return Id(token[1:])
    return int(token) if token.isdigit() else ENUMERANTS.get(kind, {}).get(token, token)


def _read_constant(token: str, type_: Instruction) -> list[int]:
    """Return the words of a constant. LLVM prints a `half` as its bits."""
    bits = int(type_.operands[1])
    if type_.name == "OpTypeInt" or bits == 16:
        value = int(token) % (1 << bits)
    elif special := re.fullmatch(r"(-?)0x1(\.\w+)?p\+(?:128|1024)", token):
        value = encode_float(float(special[1] + ("nan" if special[2] else "inf")), bits)
    else:
        value = encode_float(float(token), bits)
    return [value >> shift & 0xFFFFFFFF for shift in range(0, bits, 32)]


def write_assembly(instructions: list[Instruction]) -> bytes:
    lines = []
    scalar_types: dict[Operand, Instruction] = {}
    for instruction in instructions:
        name, operands = instruction
        pairs = zip(get_operand_kinds(name, len(operands)), operands, strict=True)
        tokens = [_format_operand(kind, operand) for kind, operand in pairs]
        if name in ("OpTypeInt", "OpTypeFloat"):
            scalar_types[operands[0]] = instruction
        elif name == "OpConstant":
            tokens[2:] = [_format_constant(operands[2:], scalar_types[operands[0]])]
        index = get_result_index(name)
        result = "" if index is None else f"{tokens.pop(index)} = "
        lines.append(f"\t{result}{' '.join([name, *tokens])}\n")
    return "".join(lines).encode(errors="surrogateescape")


def _format_operand(kind: str, operand: Operand) -> str:
    if isinstance(operand, Id):
        return f"%{int(operand)}"
    return next(
        (name for name, n in ENUMERANTS.get(kind, {}).items() if n == operand), str(operand)
    )


def _format_constant(words: tuple[Operand, ...], type_: Instruction) -> str:
    bits = int(type_.operands[1])
    value = sum([int(word) << 32 * index for index, word in enumerate(words)])
    if type_.name == "OpTypeInt":
        return str(value)
    number = decode_float(value, bits)
    if number - number != 0:
        exponent = {16: 16, 32: 128, 64: 1024}[bits]
        return f"{'-' * (value >> bits - 1)}0x1{'.8' * (number != number)}p+{exponent}"
    # `spirv-as` reads a subnormal number exactly only in hexadecimal.
    return repr(number) if number == 0 or abs(number) > 1e-4 else str(number.hex())
