"""Runs LLVM's structurizer on the functions that Flow form cannot express, and on no others.

A new entry block with no successor makes a body unreachable, and so part of no loop or region:

    define void @f() {          define void @f() {
    entry:                      structurize.hidden:
      ...                 =>      unreachable
                                entry:
                                  ...

Unlike a body that is removed and reinserted, it stays valid when LLVM renumbers the metadata.
"""

from __future__ import annotations

from collections.abc import Callable

from ...analysis.uniformity import Uniformity
from ...forms.annotations import strip_annotations
from ...ir import Block, Function, Module, Opaque, Unreachable
from ...transforms.amdgpu.constant_phis import fold_constant_phis
from ...transforms.isolate_branches import isolate_uniform_branches
from . import callbr

_HIDDEN_ENTRY = "structurize.hidden"
_ENTRY_BLOCK_INTRINSICS = ("@llvm.experimental.convergence.entry", "@llvm.localescape")


def is_supported(function: Function) -> bool:
    """Return whether LLVM's passes structurize `function` without losing lanes.

    They skip the region of a `callbr`, and that of any other terminator that ours reject.
    """
    has_opaque_terminator = any(isinstance(block.terminator, Opaque) for block in function.blocks)
    if not (has_opaque_terminator or callbr.has_lowered_callbr(function)):
        return True
    return not any(map(Uniformity(function).is_divergent_branch, function.blocks))


def structurize_functions(text: str, names: set[str], run_llvm: Callable[[str], str]) -> str:
    """Return the module `text` with the functions `names` structurized by `run_llvm`."""
    module = Module(text)
    for function in module.functions:
        if function.name in names:
            strip_annotations(function)
        else:
            _exclude_function(function)
    module = Module(run_llvm(str(module)))
    for function in module.functions:
        if function.name in names:
            _avoid_miscompilation(function)
        elif function.blocks[0].name == _HIDDEN_ENTRY:
            del function.blocks[0]
    return str(module)


def _avoid_miscompilation(function: Function) -> None:
    """Apply the rewrites that the back end needs, whichever structurizer has run."""
    fold_constant_phis(function)
    isolate_uniform_branches(function, is_flow_form=False)


def _exclude_function(function: Function) -> None:
    """Make the body of `function` unreachable, unless its entry block must stay first.

    Such a function is structurized twice, which only costs registers.
    """
    if not function.blocks[0].find_calls(*_ENTRY_BLOCK_INTRINSICS):
        function.blocks.insert(0, Block(_HIDDEN_ENTRY))
        function.blocks[0].terminator = Unreachable()
