"""Legalizes the `musttail` calls that are under divergent control.

A tail call is a jump of the whole wave, so the lanes that wait to reconverge would never resume. A
non-tail call returns to them but allocates a stack frame, and `musttail` guarantees constant stack
use:

| the call                               | becomes                           |
|----------------------------------------|-----------------------------------|
| is self-recursive                      | a branch to the function's start  |
| cannot be on a cycle of musttail calls | a non-tail call                   |
| any other                              | an error                          |
"""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import NamedTuple

from ...analysis.constraints import find_constrained_calls
from ...analysis.uniformity import Uniformity
from ...ir import Block, Edge, Function, Instruction, Jump, Module, Param, StructurizeError, Value
from ...ir.calls import format_without_tail_marker
from ...ir.function_header import count_global_references, get_prefix_keywords, has_header_keyword

_BY_VALUE_ATTRIBUTES = ("byval", "inalloca", "preallocated")
_LOCAL_LINKAGES = {"internal", "private"}
_INTERPOSABLE_LINKAGES = {"weak", "linkonce", "available_externally"}

_EXTERNAL = ""
"""The call graph's node for all code outside the module."""


class TailCallError(StructurizeError):
    """A `musttail` call to `callee`, with its `@`, in the function `function_name`, without."""

    def __init__(self, message: str, function_name: str = "", callee: str = "") -> None:
        super().__init__(message)
        self.function_name = function_name
        self.callee = callee


class _TailCall(NamedTuple):
    block: Block
    call: Instruction


def legalize_tail_calls(text: str) -> str:
    """Return the module `text` with no `musttail` call under divergent control.

    Raises `TailCallError` for one that may recurse, and cannot become a loop.
    """
    if "musttail" not in text:
        return text
    module = Module(text)
    graph = _TailCallGraph(Module(text))
    for function in module.functions:
        divergent = _find_divergent_tail_calls(function)
        if any(_is_self_call(function, call) for _, call in divergent):
            _convert_recursion_to_loop(function)
            divergent = _find_divergent_tail_calls(function)
        for block, call in divergent:
            if graph.may_recurse(function.name, call):
                raise _create_error(
                    function,
                    call,
                    f"it may recurse to @{function.name}, so a non-tail call could overflow the "
                    "stack; mark either function 'norecurse', or drop 'musttail'",
                )
            block.replace({call: format_without_tail_marker(call)})
    return str(module)


def locate_error(error: TailCallError, source: Module) -> StructurizeError:
    """Return `error` with the location of its call in `source`, the user's module."""
    for definition in source.definitions:
        if source.get_function_name(definition) == error.function_name:
            function = source.parse_function(definition)
            calls = _find_tail_calls(function)
            for block, call in [each for each in calls if each.call.callee == error.callee] + calls:
                return function.error(
                    error.message, block, offset_before=block.get_distance_to_terminator(call)
                )
            return function.error(error.message)
    return StructurizeError(f"in function @{error.function_name}: {error.message}")


def _create_error(function: Function, call: Instruction, reason: str) -> TailCallError:
    message = f"only some lanes reach the 'musttail' call to {call.callee}, and {reason}"
    return TailCallError(message, function.name, call.callee)


def _find_tail_calls(function: Function) -> list[_TailCall]:
    return [
        _TailCall(block, constrained.call)
        for block in function.blocks
        for constrained in find_constrained_calls(block)
        if "musttail" in constrained.call.flags
    ]


def _find_divergent_tail_calls(function: Function) -> list[_TailCall]:
    calls = _find_tail_calls(function)
    if not calls:
        return []
    uniformity = Uniformity(function)
    return [each for each in calls if uniformity.is_controlled(each.block)]


def _is_self_call(function: Function, call: Instruction) -> bool:
    return call.callee == f"@{function.name}"


def _convert_recursion_to_loop(function: Function) -> None:
    """Replace each `musttail` call of `function` to itself by a branch to a new loop header.

    The static allocas stay in the entry block: a tail call's callee may not use its caller's.
    """
    _check_convertible(function)
    entry = function.blocks[0]
    header = entry.split(function.fresh("tailrecurse"), 0)
    allocas = header.find_instructions("alloca")
    entry.prepend([alloca.text for alloca in allocas])
    header.erase(*allocas)
    function.blocks.insert(1, header)

    names = [name for _, name in function.arguments]
    header.params = [
        Param(function.create_unique_name("tr", name), type_) for type_, name in function.arguments
    ]
    phi_names = {name: param.name for name, param in zip(names, header.params, strict=True)}
    function.replace_uses(phi_names, function.blocks[1:])
    entry.terminator = Jump(Edge(header, [*names]))

    for block, call in _find_tail_calls(function):
        if _is_self_call(function, call):
            arguments: list[Value] = [value for _, value in call.operands[1 : 1 + len(names)]]
            block.truncate(call)
            block.terminator = Jump(Edge(header, arguments))


def _check_convertible(function: Function) -> None:
    """Raise `TailCallError` if a loop cannot replace the recursion of `function`."""
    unsupported_feature = None
    if by_value := [each for each in _BY_VALUE_ATTRIBUTES if has_header_keyword(function, each)]:
        unsupported_feature = f"a '{by_value[0]}' argument"
    elif any(block.find_calls("@llvm.experimental.convergence.") for block in function.blocks):
        unsupported_feature = "convergence tokens"
    elif any(
        instruction.opcode == "alloca"
        and (index > 0 or any(value[0] == "%" for _, value in instruction.operands))
        for index, block in enumerate(function.blocks)
        for instruction in block.instructions
    ):
        unsupported_feature = "a dynamic 'alloca'"
    if unsupported_feature:
        call = next(c for _, c in _find_tail_calls(function) if _is_self_call(function, c))
        raise _create_error(
            function, call, f"recursion with {unsupported_feature} cannot become a loop"
        )


def _has_linkage(function: Function, linkages: set[str]) -> bool:
    return not linkages.isdisjoint(get_prefix_keywords(function.module, function.definition))


class _TailCallGraph:
    """The call graph of the `musttail` calls in a module.

    Any other call allocates a stack frame, so a cycle through one does not guarantee constant stack
    use.
    """

    def __init__(self, module: Module) -> None:
        self._module = module

    def may_recurse(self, caller: str, call: Instruction) -> bool:
        """Return whether `musttail` calls may lead from the callee of `call` back to `caller`."""
        no_recursion = self._module.attributes.find_functions_with("norecurse")
        worklist, visited = [self._get_callee(call)], set(no_recursion)
        while worklist:
            name = worklist.pop()
            if name not in visited:
                if name == caller:
                    return True
                visited.add(name)
                worklist += self._get_successors(name)
        return False

    def _get_callee(self, call: Instruction) -> str:
        return call.callee[1:] if call.callee[0] == "@" else _EXTERNAL

    def _get_successors(self, name: str) -> list[str]:
        if name == _EXTERNAL:
            return self._escaping
        function = self._functions.get(name)
        if function is None:
            no_callback = self._module.attributes.find_functions_with("nocallback")
            return [] if name in no_callback else [_EXTERNAL]
        successors = [self._get_callee(call) for _, call in _find_tail_calls(function)]
        is_interposable = _has_linkage(function, _INTERPOSABLE_LINKAGES)
        return [*successors, _EXTERNAL] if is_interposable else successors

    @cached_property
    def _functions(self) -> dict[str, Function]:
        return {function.name: function for function in self._module.functions}

    @cached_property
    def _escaping(self) -> list[str]:
        """The defined functions that external code or an indirect call can reach."""
        module = self._module
        references = count_global_references(module)
        calls = Counter(
            name for each in module.functions for block in each.blocks for name in block.callees
        )
        return [
            name
            for name, function in self._functions.items()
            if not _has_linkage(function, _LOCAL_LINKAGES)
            or references[f"@{name}"] > 1 + calls[name]
        ]
