"""The prototypes of a module's functions, read from text as LLVM prints it."""

from __future__ import annotations

from typing import Final, NamedTuple

from .function_header import decode_symbol_name
from .instructions import Instruction
from .lexer import (
    NAME,
    canonicalize_name,
    compile_pattern,
    find_bracket_end,
    find_type_end,
    mask_text,
)
from .module import Module
from .types import Type, split_items

_HEADER: Final = compile_pattern(rf"(?m)^(declare|define)( [^@\n]*)@({NAME})\(")
_BY_VALUE: Final = compile_pattern(r" by(?:val|ref)\(")
_ALIGNMENT: Final = compile_pattern(r" align (\d+)")
_PARAMETER_NAME: Final = compile_pattern(rf" %({NAME})$")
_FUNCTION_ATTACHMENT: Final = compile_pattern(r" !([-\w$.]+) (!\d+)")


class Parameter(NamedTuple):
    name: str
    """Without its `%` and its quotes. It is "" in a declaration."""
    type: Type
    value_type: Type | None
    """The type in a `byval` or `byref` attribute."""
    alignment: int
    """The value of the `align` attribute, or 1."""


class Prototype(NamedTuple):
    name: str
    """With its `@`."""
    return_type: Type
    parameters: list[Parameter]
    is_variadic: bool
    is_declaration: bool
    attachments: dict[str, str]
    """The numbered metadata node of each kind."""
    start: int
    end: int
    """The span of its first line in the module's text."""


def format_global_name(name: str) -> str:
    """Return the canonical reference to the symbol `name`, with its `@`."""
    escaped = "".join([f"\\{byte:02X}" for byte in name.encode()])
    return "@" + canonicalize_name(f'"{escaped}"')


def get_symbol_name(reference: str) -> str:
    """Invert `format_global_name`."""
    return decode_symbol_name(reference[1:])


def find_prototypes(module: Module) -> dict[str, Prototype]:
    """Return the declared and the defined functions of `module` by name."""
    text, masked = module.text, module.masked
    prototypes = {}
    for header in _HEADER.finditer(masked):
        name = "@" + canonicalize_name(text[header.start(3) : header.end(3)])
        parameters_end = find_bracket_end(masked, header.end() - 1)
        line_end = masked.index("\n", parameters_end)
        items = split_items(text, masked, header.end())
        as_call = Instruction(f"call{text[header.start(2) : header.end(2)]}@f()")
        prototypes[name] = Prototype(
            name,
            module.types.parse(as_call.return_type),
            [_read_parameter(module, item) for item in items if item != "..."],
            "..." in items,
            header[1] == "declare",
            dict(_FUNCTION_ATTACHMENT.findall(masked, parameters_end, line_end)),
            header.start(),
            line_end,
        )
    return prototypes


def _read_parameter(module: Module, text: str) -> Parameter:
    masked = mask_text(text)
    attributes_start = find_type_end(masked, 0)
    name = _PARAMETER_NAME.search(masked, attributes_start)
    by_value = _BY_VALUE.search(masked, attributes_start)
    alignment = _ALIGNMENT.search(masked, attributes_start)
    value_type = None
    if by_value:
        value_type = module.types.parse(
            text[by_value.end() : find_type_end(masked, by_value.end())]
        )
    return Parameter(
        get_symbol_name(text[name.start() + 1 :]) if name else "",
        module.types.parse(text[:attributes_start]),
        value_type,
        int(alignment[1]) if alignment else 1,
    )
