"""Preserves convergence control tokens through LLVM's verifier and inliner, as marker calls.

Clang's tokens are sometimes misplaced, which the verifier rejects, or missing, which stops the
inliner. All that the structurizer needs of them is whether a token is used after its loop: then the
path to that use stays inside the loop. So each token becomes a marker that no rule constrains.

    %t = call token @llvm.experimental.convergence.loop()     %t = call token @...marker.loop()
    call void @f() [ "convergencectrl"(token %t) ]       =>   call void @f()
                                                              call void @...marker.use(token %t)

The use follows the call, so that the path to it includes the whole callee once that is inlined.
"""

from __future__ import annotations

from ...analysis.cfg import ControlFlowGraph
from ...analysis.rpo_index import RPOIndex
from ...ir import Block, Function, Module
from ...ir.editor import FunctionEditor
from ...ir.operations import Operation

_INTRINSIC_PREFIX = "llvm.experimental.convergence."
_MARKER_PREFIX = f"{_INTRINSIC_PREFIX}marker."
ENTRY_MARKER = f"{_MARKER_PREFIX}entry"
TOKEN_MARKERS = (ENTRY_MARKER, f"{_MARKER_PREFIX}loop", f"{_MARKER_PREFIX}anchor")
USE_MARKER = f"{_MARKER_PREFIX}use"


def has_tokens(text: str) -> bool:
    """Return whether the module `text` may have tokens or their markers."""
    return _INTRINSIC_PREFIX in text


def replace_tokens_with_markers(module: Module) -> None:
    """Replace the token intrinsics and the `convergencectrl` bundles of `module` by markers."""
    for function in module.functions:
        editor = FunctionEditor(function)
        for site in editor.find_instructions("call"):
            call = site.instruction
            unbundled, token = call.remove_bundle("convergencectrl") or (call.text, None)
            uses = [f"call void @{USE_MARKER}(token {token})"] if token else []
            if call.callee.startswith(f"@{_INTRINSIC_PREFIX}"):
                marker = f"call token @{_MARKER_PREFIX}{call.callee.rpartition('.')[2]}()"
                unbundled = f"{call.result} = {marker}"
            # On one line, so that a diagnostic has the input's line number.
            editor.replace(site, " ".join([unbundled, *uses]))
        editor.commit()
    for name in TOKEN_MARKERS:
        module.declare(name, f"declare token @{name}() convergent nounwind")
    module.declare(USE_MARKER, f"declare void @{USE_MARKER}(token) convergent nounwind")


def find_escaping_tokens(
    function: Function, graph: ControlFlowGraph, operations: dict[Block, list[Operation]]
) -> set[str]:
    """Return the tokens of `function` that may be used outside the loop that defines them.

    Clang gives every call a token, so none counts unless a convergent call remains after inlining.
    """
    definitions, uses, has_convergent_call = {}, [], False
    for block, block_operations in operations.items():
        for operation in block_operations:
            if operation.name == USE_MARKER:
                uses.append((operation.operands[0].value, graph.rpo_index[block]))
            elif operation.name in TOKEN_MARKERS:
                definitions[operation.result] = graph.rpo_index[block]
            elif operation.instruction.opcode == "call":
                callee = operation.instruction.callee[1:]
                has_convergent_call |= callee in function.module.attributes.convergent_functions
    if not has_convergent_call:
        return set()
    return {token for token, user in uses if _may_leave_loop(graph, definitions[token], user)}


def _may_leave_loop(graph: ControlFlowGraph, definition: RPOIndex, user: RPOIndex) -> bool:
    loops = graph.loops
    if loops is None:
        return definition in graph.headers
    loop, enclosing = loops.get_innermost_loop(definition), loops.get_innermost_loop(user)
    while enclosing > loop:
        enclosing = loops.parent_loop[enclosing]
    return enclosing != loop


def remove_markers(module: Module) -> None:
    """Remove all markers from `module`."""
    for function in module.functions:
        editor = FunctionEditor(function)
        for site in editor.find_calls(f"@{_MARKER_PREFIX}"):
            editor.erase(site)
        editor.commit()
