"""A module's global variables and function attributes, read from text as LLVM prints it."""

from __future__ import annotations

from typing import Final, NamedTuple

from .lexer import (
    NAME,
    canonicalize_name,
    compile_pattern,
    find_item_end,
    find_parameter_list,
    find_type_end,
    mask_text,
)
from .module import Function, Module
from .module_index import Definition
from .operations import ATTACHMENT
from .text_edits import Edits
from .types import Type

_VARIABLE: Final = compile_pattern(
    rf"(?m)^@({NAME}) = ((?:[\w()]+ )*?)(?:addrspace\((\d+)\) )?(?:externally_initialized )?"
    r"(global|constant) "
)
_GROUP: Final = compile_pattern(r"(?m)^attributes (#\d+) = \{([^\n]*)\}")
_STRING_ATTRIBUTE: Final = compile_pattern(r'"([^"]*)"(?:="([^"]*)")?')
_INLINING_ATTRIBUTE: Final = compile_pattern(r" (?:optnone|noinline)(?= )")
_LINKAGE: Final = compile_pattern(
    r"define (?:(?:private|internal|available_externally|linkonce(?:_odr)?|weak(?:_odr)?|"
    r"dso_local|hidden|protected|dllexport) )*"
)
_AFTER_PARAMETERS: Final = compile_pattern(
    r"(?: (?:local_)?unnamed_addr)?(?: addrspace\(\d+\))?( #\d+)?"
)


class GlobalVariable(NamedTuple):
    name: str
    """With its `@`."""
    type: Type
    address_space: int
    is_constant: bool
    initializer: str | None
    """None for a declaration."""
    attachments: dict[str, str]
    """The numbered metadata node of each kind."""
    start: int
    end: int
    """The span of its line in the module's text."""


def find_global_variables(module: Module) -> dict[str, GlobalVariable]:
    """Return the global variables of `module` by name."""
    text, masked = module.text, module.masked
    variables = {}
    for match in _VARIABLE.finditer(masked):
        name = "@" + canonicalize_name(text[match.start(1) : match.end(1)])
        line_end = masked.index("\n", match.end())
        value_start = find_type_end(masked, match.end())
        variables[name] = GlobalVariable(
            name,
            module.types.parse(text[match.end() : value_start]),
            int(match[3] or 0),
            match[4] == "constant",
            text[value_start : find_item_end(masked, value_start, line_end)].strip() or None,
            dict(ATTACHMENT.findall(masked, value_start, line_end)),
            match.start(),
            line_end,
        )
    return variables


def get_string_attributes(function: Function) -> dict[str, str]:
    """Return the attributes of `function` that have the form `"key"="value"` or `"key"`."""
    group_name = _find_attribute_group(function)[0]
    text = function.module.text
    for group in _GROUP.finditer(function.module.masked):
        if group[1] == group_name:
            return dict(_STRING_ATTRIBUTE.findall(text, group.start(2), group.end(2)))
    return {}


def _find_attribute_group(function: Function) -> tuple[str, int]:
    """Return the name of the function's attribute group, or "", and the header offset after it."""
    masked = mask_text(function.header)
    match = _AFTER_PARAMETERS.match(masked, find_parameter_list(masked, 0)[1])
    assert match
    return (match[1] or "").strip(), match.end()


def add_function_attribute(function: Function, attribute: str) -> None:
    """Add `attribute` to the definition of `function`."""
    offset = _find_attribute_group(function)[1]
    function.header = f"{function.header[:offset]} {attribute}{function.header[offset:]}"


def set_linkage(function: Function, linkage: str) -> None:
    """Give `function` the linkage keyword `linkage`, and default visibility."""
    function.header = _LINKAGE.sub(f"define {linkage} ", function.header, count=1)


def internalize_function(module: Module, definition: Definition, attributes: str) -> Edits:
    """Return the edits that make `definition` internal and add `attributes`, without parsing it."""
    masked = module.masked
    linkage = _LINKAGE.match(masked, definition.start)
    suffix = _AFTER_PARAMETERS.match(masked, find_parameter_list(masked, definition.start)[1])
    assert linkage and suffix
    return {
        definition.start: (linkage.end(), "define internal "),
        suffix.end(): (suffix.end(), f" {attributes}"),
    }


def remove_inlining_barriers(module: Module) -> Edits:
    """Return the edits that remove `noinline` and `optnone` from all attribute groups."""
    edits: Edits = {}
    for group in _GROUP.finditer(module.masked):
        for word in _INLINING_ATTRIBUTE.finditer(module.masked, group.start(), group.end()):
            edits[word.start()] = word.end(), " nounwind"  # A group must not be empty.
    return edits


def find_named_metadata(module: Module, name: str) -> tuple[list[str], Edits]:
    """Return the operands of the named metadata `name`, and the edit that removes it."""
    start = module.masked.find(f"\n!{name} = ")
    if start < 0:
        return [], {}
    end = module.masked.index("\n", start + 1)
    node = module.text[start + len(f"\n!{name} = ") : end]
    return module.metadata.get_operands(node), {start: (end, "")}
