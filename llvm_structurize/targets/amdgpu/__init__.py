"""The AMDGPU target: LLVM's amdgcn code generator, with Flow form replacing three of its passes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Literal

from ...analysis.uniformity import Uniformity
from ...api import Source, convert_to_text, parse_module
from ...binding.codegen import Limits, Machine
from ...forms.flow import lower_to_flow
from ...ir import Function, StructurizeError
from ...ir.errors import UnsupportedError
from ...ir.target import find_string_attribute_values
from ...ir.triple import parse_triple
from ...pipeline.parser import add_skip_uniform_regions, parse_pipeline
from ..codegen import CodegenPipeline, emit_warning, select_triple
from ..target import FileType
from . import tuning
from .callbr import has_lowered_callbr
from .target import AMDGPU

DEFAULT_TRIPLE = "amdgcn-amd-amdhsa"

_SKIP_FLAG = re.compile(r"--?structurizecfg-skip-uniform-regions(?:=(?i:(1|true)|(0|false)))?")
_CPU_NAME = re.compile(r"[-\w]+")
_UNKNOWN_CPU = re.compile(r"'(.*)' is not a recognized processor")


def compile_amdgpu(
    ir: Source,
    cpu: str | None = None,
    *,
    filetype: FileType | Literal["hsaco"] = "obj",
    triple: str | None = None,
    features: str = "",
    level: int = 2,
    passes: str | None = None,
    skip_uniform_regions: bool = False,
    merge_loops: bool = False,
    tune: bool | Sequence[str] = False,
    validate: bool = False,
    options: Sequence[str] = (),
    time_limit: float | None = None,
    memory_limit: int | None = None,
    on_message: Callable[[str], object] = emit_warning,
) -> bytes:
    """Compile `ir`, any input that `structurize` accepts, to an ELF object or to assembly.

    `filetype="hsaco"` gives a loadable code object, which has the device library functions that
    `ir` calls.

    `cpu`, `triple`, `features` and `level` are llc's -mcpu, -mtriple, -mattr and -O, and `options`
    are other LLVM options. `passes` must produce Flow form, and `merge_loops` runs `merge-loops`
    before them. `tune` also tries the built-in
    variants, or the pipelines that it lists, and selects the best for each function. `time_limit`,
    in seconds, and `memory_limit`, in bytes, apply to each run of LLVM. `on_message` receives
    warnings and any other output of LLVM. With `validate`, a function whose Flow form is not proved
    to refine it is an error.

    Raises `StructurizeError`.
    """
    if isinstance(options, str) or isinstance(tune, str):
        raise TypeError("'options' and 'tune' take a list of strings, not a string")
    for flag in filter(None, map(_SKIP_FLAG.fullmatch, options)):
        skip_uniform_regions = not flag[2]
    pipelines = select_pipelines(passes, tune, skip_uniform_regions)
    text = convert_to_text(ir)
    machine = Machine(
        select_triple(text, triple).name,
        cpu or _infer_cpu(text),
        features,
        level,
        remove_skip_uniform_flags(options),
    )
    limits = Limits(time_limit, memory_limit)
    codegen = amdgpu_split(machine, limits, on_message, merge_loops=merge_loops, validate=validate)
    if filetype != "hsaco":
        flow = structurize_best(codegen, codegen.first_half(text), pipelines)
        return codegen.second_half(flow, filetype)
    # Most runs do not link, and this takes 15 ms.
    from .code_object import check_symbols, link_code_object, link_device_libraries

    text = link_device_libraries(parse_module(text).text, codegen.machine)
    flow = structurize_best(codegen, codegen.first_half(text), pipelines)
    check_symbols(flow)
    return link_code_object(codegen.second_half(flow, "obj"))


def remove_skip_uniform_flags(options: Sequence[str]) -> tuple[str, ...]:
    """Return LLVM's `options` without `-structurizecfg-skip-uniform-regions`, which is for our
    pass."""
    return tuple(option for option in options if not _SKIP_FLAG.fullmatch(option))


def amdgpu_split(
    machine: Machine,
    limits: Limits | None = None,
    on_message: Callable[[str], object] = emit_warning,
    *,
    merge_loops: bool = False,
    validate: bool = False,
) -> CodegenPipeline:
    """Return the stages of `compile_amdgpu` for `machine`, which expose the IR between them."""
    machine = machine._replace(triple=parse_triple(machine.triple).name or DEFAULT_TRIPLE)
    if not parse_triple(machine.triple).is_amdgcn:
        raise StructurizeError(f"triple '{machine.triple}' must begin with 'amdgcn'")
    if machine.level not in range(4):
        raise StructurizeError(f"level must be 0, 1, 2 or 3, not {machine.level!r}")

    def reject_unknown_cpu(output: str) -> None:
        # LLVM would continue, and generate code that runs on no GPU.
        if unknown := _UNKNOWN_CPU.search(output):
            raise StructurizeError(f"unknown processor '{unknown[1]}'")
        on_message(output)

    return CodegenPipeline(
        AMDGPU, machine, limits, reject_unknown_cpu, merge_loops=merge_loops, validate=validate
    )


def select_pipelines(
    passes: str | None = None,
    tune: bool | Sequence[str] = False,
    skip_uniform_regions: bool = False,
) -> list[str]:
    """Return the pipelines that these arguments of `compile_amdgpu` request, the main one first."""
    alternatives = tuning.VARIANTS if tune is True else tune or ()
    pipelines = [AMDGPU.passes if passes is None else passes, *alternatives]
    for pipeline in pipelines:
        parse_pipeline(pipeline)
    if skip_uniform_regions:
        skipping_pipelines = list(map(add_skip_uniform_regions, pipelines))
        # Some functions get better code with lane masks on every branch.
        pipelines = skipping_pipelines + (pipelines[:1] if tune else [])
    return list(dict.fromkeys(pipelines))


def structurize_best(codegen: CodegenPipeline, text: str, pipelines: Sequence[str]) -> str:
    """Convert `text`, from `first_half`, to Flow form by the best of `pipelines` per function."""
    overrides = tuning.select_best_variants(codegen, text, pipelines) if len(pipelines) > 1 else {}
    skipping_pipeline = add_skip_uniform_regions(pipelines[0])

    def select_passes(function: Function) -> str:
        if pipelines[0] == tuning.DEFAULT_PIPELINE and _prefers_uniform_branches(function):
            return skipping_pipeline
        return overrides.get(function.name, pipelines[0])

    return codegen.structurize_each(text, select_passes)


def _prefers_uniform_branches(function: Function) -> bool:
    """Return whether `function` has no divergent branch, and Flow form would add branches to it."""
    branch_count = _count_branches(function)
    if not branch_count or any(map(Uniformity(function).is_divergent_branch, function.blocks)):
        return False
    if has_lowered_callbr(function):
        return False
    structured = function.copy()
    try:
        lower_to_flow(structured)
    except UnsupportedError:
        return False
    return _count_branches(structured) > branch_count


def _count_branches(function: Function) -> int:
    return sum(len(block.successors) > 1 for block in function.blocks)


def _infer_cpu(text: str) -> str:
    """Return the processor that the functions in `text` name, or "" unless there is exactly one."""
    names = list(filter(_CPU_NAME.fullmatch, find_string_attribute_values(text, "target-cpu")))
    return names.pop() if len(names) == 1 else ""
