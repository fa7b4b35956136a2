"""Emits an object file for IR that may contain inline assembly, which llvmlite cannot assemble."""

from __future__ import annotations

import re
import subprocess

from ...binding.codegen import Machine
from ...ir import Module, StructurizeError
from ...ir.calls import rewrite_asm_templates
from ...ir.target import get_function_attributes
from ..target import Emitter

_ASSEMBLERS = ("llvm-mc-22", "llvm-mc")
_COMMENT_ONLY_ASM = re.compile(r"\A\s*;[^\\]*\Z")
"""Inline assembly that is only a comment, which ROCm's libraries use as an optimization barrier."""
_TARGET_ID = re.compile(rb'(?m)^\s*\.(?:amdgcn_target|amd_amdgpu_isa) "[^":]*([^"]*)"')
_TARGET_ID_FEATURES = ("xnack", "sramecc")


def emit_object(text: str, machine: Machine, emit: Emitter) -> bytes:
    """Return the object file for `text`, which is in Flow form.

    Only inline assembly that contains instructions requires `llvm-mc`.
    """
    try:
        return emit(
            rewrite_asm_templates(text, lambda code: _COMMENT_ONLY_ASM.sub("", code)), "obj"
        )
    except StructurizeError as error:
        if "don't have an asm parser" not in error.message:
            raise
    import shutil  # Most modules have no inline assembly, and this takes 4 ms.

    assembler = next(filter(None, map(shutil.which, _ASSEMBLERS)), None)
    if not assembler:
        raise StructurizeError(
            "llvmlite cannot assemble inline assembly: put llvm-mc on PATH, or use filetype 'asm'"
        )
    assembly = emit(text, "asm")
    features = ",".join(_select_features(machine, Module(text), assembly))
    flags = [f"-triple={machine.triple}", f"-mcpu={machine.cpu}", f"-mattr={features}"]
    process = subprocess.run(
        [assembler, *flags, "-filetype=obj"], input=assembly, capture_output=True
    )
    if process.returncode:
        raise StructurizeError(
            f"llvm-mc failed:\n{process.stderr.decode(errors='replace').strip()}"
        )
    return process.stdout


def _select_features(machine: Machine, module: Module, assembly: bytes) -> list[str]:
    """Return the one set of features under which all the functions of `module` assemble.

    A feature is enabled if any function enables it, and disabled if all do. Those that are part of
    the target ID are taken from `assembly`.
    """
    function_features = [
        {feature[1:]: feature[0] for feature in features.split(",") if feature}
        for attribute in get_function_attributes(module, "target-features")
        for features in [machine.features if attribute is None else attribute]
    ]
    if any(
        signs.get("wavefrontsize64") == "+" for signs in function_features
    ) and _defaults_to_wave32(machine):
        # The default size is implied only while no size is named.
        for signs in function_features:
            if signs.get("wavefrontsize64") != "+":
                signs["wavefrontsize32"] = "+"
    names = dict.fromkeys(name for signs in function_features for name in signs)
    selected = []
    for name in [name for name in names if name not in _TARGET_ID_FEATURES]:
        if any(signs.get(name) == "+" for signs in function_features):
            selected.append(f"+{name}")
        elif all(name in signs for signs in function_features):
            selected.append(f"-{name}")
    target_id = _TARGET_ID.search(assembly)
    settings = target_id[1].decode().split(":")[1:] if target_id else []
    return selected + [setting[-1] + setting[:-1] for setting in settings]


def _defaults_to_wave32(machine: Machine) -> bool:
    """Return whether the processor is gfx10 or later, whose waves have 32 lanes by default."""
    return machine.cpu.startswith("gfx1")
