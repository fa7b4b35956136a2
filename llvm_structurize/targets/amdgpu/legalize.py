"""Rewrites the IR that `second_half` would reject or miscompile after structurization."""

from __future__ import annotations

from ...ir import Function, Instruction, Module
from ...ir.calls import format_with_callee
from ...ir.editor import FunctionEditor
from .tail_calls import legalize_tail_calls

_WAVE_COMPARE = "@llvm.amdgcn.icmp."
_ICMP_EQ = "32"
"""The value of LLVM's `CmpInst::ICMP_EQ`."""


def legalize_module(text: str) -> str:
    """Return the legalized `text`, LLVM's output from `first_half`. Raises `TailCallError`."""
    return legalize_tail_calls(_canonicalize_ballots(text))


def _canonicalize_ballots(text: str) -> str:
    """Replace `llvm.amdgcn.icmp(x, false, eq)` in `text` by `llvm.amdgcn.ballot(not x)`.

    LLVM can select the first only as part of a branch on it, and our passes may turn that branch
    into a select or a phi.
    """
    if _WAVE_COMPARE not in text:
        return text
    module = Module(text)
    for function in module.functions:
        _replace_inverted_ballots(function)
    return str(module)


def _replace_inverted_ballots(function: Function) -> None:
    editor = FunctionEditor(function)
    for site in editor.find_calls(_WAVE_COMPARE):
        call = site.instruction
        if _is_inverted_ballot(call):
            inverse = function.create_unique_name("ballot.not")
            ballot = f"@llvm.amdgcn.ballot.{call.return_type}"
            editor.replace(
                site,
                f"{inverse} = xor i1 {call.arguments[0].value}, true",
                format_with_callee(call, ballot, [f"i1 {inverse}"]),
            )
    editor.commit()


def _is_inverted_ballot(call: Instruction) -> bool:
    is_wave_mask = call.return_type in ("i32", "i64")
    return is_wave_mask and call.arguments[1:] == [("i1", "false"), ("i32", _ICMP_EQ)]
