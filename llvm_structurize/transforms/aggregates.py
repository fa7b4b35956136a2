"""Splits each struct or array phi into a phi for each element, as LLVM's SPIR-V back end needs.

    a:    br join(%v)                       a:    %v0 = extractvalue %v, 0
                                      =>          %v1 = extractvalue %v, 1
    join(%p: {i32, i1}):                          br join(%v0, %v1)
                                            join(%p0: i32, %p1: i1):
                                                  %p = insertvalue (insertvalue poison, %p0), %p1

A value that goes from one such phi to another stays split. The cost is the number
of elements, for each phi and each edge into it.
"""

from __future__ import annotations

from typing import NamedTuple

from ..ir import Block, Function, Param, Value
from ..ir.types import Type


class _Element(NamedTuple):
    type: str
    indices: str
    """The index list that selects it, such as ", 2, 0"."""


def split_aggregate_params(function: Function) -> bool:
    """Split the struct and array phis of `function`, and return whether it had any."""
    type_texts = dict.fromkeys(param.type for block in function.blocks for param in block.params)
    types = map(function.module.types.parse, type_texts)
    elements = {type_.text: _flatten_type(type_) for type_ in types if type_.is_aggregate}
    if not elements:
        return False
    element_params = {
        param.name: [
            Param(function.create_unique_name("part", param.name), element.type)
            for element in elements[param.type]
        ]
        for block in function.blocks
        for param in block.params
        if param.type in elements
    }
    for block in function.blocks:
        # Duplicate edges must keep identical arguments.
        extracted: dict[str, list[Value]] = {}
        for edge in block.terminator.edges:
            args: list[Value] = []
            for param, arg in zip(edge.target.params, edge.args, strict=True):
                if param.name not in element_params:
                    args.append(arg)
                elif arg is None or arg in ("poison", "undef", "zeroinitializer"):
                    args += [arg] * len(element_params[param.name])
                elif arg in element_params:
                    args += [element_param.name for element_param in element_params[arg]]
                else:
                    aggregate = f"{param.type} {arg}"
                    if aggregate not in extracted:
                        extracted[aggregate] = _extract_elements(
                            function, block, aggregate, elements[param.type]
                        )
                    args += extracted[aggregate]
            edge.args = args
    for block in function.blocks:
        for param in block.params:
            if param.name in element_params:
                instructions = _build_aggregate(
                    function, param, element_params[param.name], elements[param.type]
                )
                block.prepend(instructions)
        block.params = [
            element_param
            for old in block.params
            for element_param in element_params.get(old.name, [old])
        ]
    return True


def _flatten_type(type_: Type) -> list[_Element]:
    if not type_.is_aggregate:
        return [_Element(type_.text, "")]
    return [
        _Element(inner.type, f", {index}{inner.indices}")
        for index in range(type_.length)
        for inner in _flatten_type(type_.get_member(index))
    ]


def _extract_elements(
    function: Function, block: Block, aggregate: str, elements: list[_Element]
) -> list[Value]:
    """Append an `extractvalue` to `block` for each of `elements`, and return the results."""
    names: list[Value] = []
    for element in elements:
        names.append(function.create_unique_name("part"))
        block.append(f"{names[-1]} = extractvalue {aggregate}{element.indices}")
    return names


def _build_aggregate(
    function: Function, aggregate: Param, element_params: list[Param], elements: list[_Element]
) -> list[str]:
    """Return the instructions that define `aggregate` from `element_params`."""
    if not element_params:
        return [
            f"{aggregate.name} = select i1 true, {aggregate.type} undef, {aggregate.type} undef"
        ]
    instructions, partial = [], function.module.undef_value
    for element_param, element in zip(element_params, elements, strict=True):
        name = (
            aggregate.name
            if element_param is element_params[-1]
            else function.create_unique_name("partial", aggregate.name)
        )
        inserted = f"{element_param.type} {element_param.name}"
        operands = f"{aggregate.type} {partial}, {inserted}{element.indices}"
        instructions.append(f"{name} = insertvalue {operands}")
        partial = name
    return instructions
