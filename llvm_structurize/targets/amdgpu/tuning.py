"""Compiles each function with several pipelines, and selects the one with the best machine code.

The best has the highest occupancy, then the least scratch, then the fewest bytes, according to the
comments in LLVM's assembly. Ties go to the earliest, so the result does not depend on the number of
cores.

A callee has no occupancy, but its registers count toward its callers'. So callees are tuned first.
None may use more VGPRs than it does under the first variant, or than a kernel that calls it can
have at the highest occupancy that any variant of the callees gives that kernel.
"""

from __future__ import annotations

import os
import re
import signal
import sys
from collections.abc import Sequence
from threading import Thread, current_thread
from typing import NamedTuple

from ...binding.worker import cancel_requests
from ...ir import Module
from ...ir.function_header import decode_symbol_name, get_prefix_keywords
from ...transforms.amdgpu.unclobbered_loads import ENTRY_POINT_CONVENTIONS
from ..codegen import CodegenPipeline

_FUNCTION_BEGIN = re.compile(r"; -- Begin function (.*)")


class ResourceUsage(NamedTuple):
    """A function's resource usage. A field is None if it depends on an external function."""

    bytes: int
    vgprs: int | None
    """Including the accumulation registers, if they share the register file."""
    sgprs: int | None
    scratch: int | None
    """Bytes per lane."""
    occupancy: int | None
    """Waves per SIMD. Only a kernel or a shader has an occupancy."""


def split_functions(assembly: str) -> dict[str, str]:
    """Return the fragment of `assembly` for each function, by its symbol."""
    _, *fragments = _FUNCTION_BEGIN.split(assembly)
    return dict(zip(fragments[::2], fragments[1::2], strict=True))


def parse_usage(assembly: str) -> ResourceUsage:
    """Return the resource usage in `assembly`, one fragment from `split_functions`."""

    def parse_count(label: str) -> int | None:
        match = re.search(rf"(?m)^; {label}(\d+)$", assembly)
        return int(match[1]) if match else None

    return ResourceUsage(
        bytes=parse_count("codeLenInByte = ") or 0,
        vgprs=parse_count("TotalNumVgprs: ") or parse_count("NumVgprs: "),
        sgprs=parse_count("TotalNumSgprs: "),
        scratch=parse_count("ScratchSize: "),
        occupancy=parse_count("Occupancy: "),
    )


DEFAULT_PIPELINE = (
    "raise-switch,merge-ifs,hoist-common,if-convert,structurizecfg<else-first;loop-selector>,"
    "fold-clamps,if-convert,separate-joins"
)
VARIANTS = (
    DEFAULT_PIPELINE,
    "raise-switch,structurizecfg<max-flags=3>,fold-clamps,separate-joins",
    "raise-switch,merge-ifs,if-convert,structurizecfg<else-first;max-flags=1;switch-row=16>,"
    "fold-clamps,if-convert,separate-joins",
    "merge-ifs,structurizecfg<else-first>,if-convert,separate-joins<constants=0>",
)
"""The pipelines of `tune=True`. Each produces Flow form, and costs up to one more compilation."""


def select_best_variants(
    codegen: CodegenPipeline, text: str, variants: Sequence[str]
) -> dict[str, str]:
    """Return the best of `variants` for each function of `text` on which they differ.

    `text` is the result of `codegen.first_half`.
    """
    # The final compilation will repeat any warning.
    quiet_codegen = CodegenPipeline(
        codegen.target,
        codegen.machine,
        codegen.limits,
        lambda _: None,
        merge_loops=codegen.merge_loops,
    )
    module = Module(text)
    kernels: set[str] = set()
    callees: set[str] = set()
    for definition in module.definitions:
        is_kernel = bool(ENTRY_POINT_CONVENTIONS & get_prefix_keywords(module, definition))
        (kernels if is_kernel else callees).add(module.get_function_name(definition))
    callers = _find_calling_kernels(module, kernels) if callees else {}
    best_variants: dict[str, str] = {}
    for group in (callees, kernels):
        if group:
            texts = [
                quiet_codegen.structurize(
                    text, variants[0], best_variants | dict.fromkeys(group, variant)
                )
                for variant in variants
            ]
            measured = _measure_variants(quiet_codegen, texts, group, kernels, callers)
            for name in group & measured.keys():
                limits = [_get_vgpr_limit(measured.get(each, {})) for each in callers.get(name, ())]
                index = _select_best_index(measured[name], min(filter(None, limits), default=None))
                best_variants[name] = variants[index]
    return best_variants


def _find_calling_kernels(module: Module, kernels: set[str]) -> dict[str, set[str]]:
    """Map each function of `module` to those of `kernels` that reach it through direct calls."""
    call_graph = {
        function.name: {name for block in function.blocks for name in block.callees if name}
        for function in map(module.parse_function, module.definitions)
    }
    callers: dict[str, set[str]] = {}
    for kernel in kernels:
        worklist = [kernel]
        while worklist:
            for callee in call_graph.get(worklist.pop(), ()):
                if kernel not in callers.setdefault(callee, set()):
                    callers[callee].add(kernel)
                    worklist.append(callee)
    return callers


def _get_vgpr_limit(usages: dict[int, ResourceUsage]) -> int | None:
    """Return the most VGPRs with which a kernel has the highest occupancy among its `usages`."""
    known = [(usage.occupancy, usage.vgprs) for usage in usages.values() if usage.occupancy]
    return max(known)[1] if known else None


def _measure_variants(
    codegen: CodegenPipeline,
    texts: list[str],
    group: set[str],
    kernels: set[str],
    callers: dict[str, set[str]],
) -> dict[str, dict[int, ResourceUsage]]:
    """Return the usage of each distinct body of each function in `group` that has several.

    A body is keyed by the index of the first of `texts` that contains it. The `callers` of such a
    function are measured in that text too.
    """
    modules = [Module(text) for text in texts]
    first_index_by_body: dict[str, dict[str, int]] = {}
    for index, module in enumerate(modules):
        for definition in module.definitions:
            # An unnamed function cannot be found in the assembly.
            if (name := module.get_function_name(definition)) in group and not name.isdigit():
                body = module.text[
                    definition.start : module.function_index.find_body_end(definition)
                ]
                first_index_by_body.setdefault(name, {}).setdefault(body, index)

    def compile_new_bodies(index: int) -> dict[str, ResourceUsage]:
        new_names = [
            name
            for name, bodies in first_index_by_body.items()
            if len(bodies) > 1 and index in bodies.values()
        ]
        if not new_names:
            return {}
        new_names += {kernel for name in new_names for kernel in callers.get(name, ())}
        assembly = codegen.generate_code(
            _stub_kernels(modules[index], kernels.difference(new_names)), "asm"
        )
        fragments = split_functions(assembly.decode(errors="replace"))
        symbols = {name: decode_symbol_name(name) for name in new_names}
        return {
            name: parse_usage(fragments[symbol])
            for name, symbol in symbols.items()
            if symbol in fragments
        }

    from concurrent.futures import ThreadPoolExecutor  # Most runs do not tune, and this takes 7 ms.

    measured: dict[str, dict[int, ResourceUsage]] = {}
    threads: list[Thread] = []

    def register_thread() -> None:
        threads.append(current_thread())
        if sys.platform != "win32":
            # A SIGINT that is delivered to a pool thread would not wake the main thread.
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})

    pool = ThreadPoolExecutor(os.cpu_count(), initializer=register_thread)
    try:
        for index, usages in enumerate(pool.map(compile_new_bodies, range(len(texts)))):
            for name, resources in usages.items():
                measured.setdefault(name, {})[index] = resources
    except BaseException:
        # After Ctrl-C or an error, cancel the LLVM requests and do not wait for them.
        pool.shutdown(wait=False, cancel_futures=True)
        cancel_requests(threads)
        raise
    pool.shutdown(wait=False)
    return measured


def _stub_kernels(module: Module, kernels: set[str]) -> str:
    """Return `module` with the bodies of `kernels` stubbed out.

    Kernels have no callers, so the other functions' code is unaffected.
    """
    definitions = [d for d in module.definitions if module.get_function_name(d) in kernels]
    return module.format_with_edits(
        {offset: edit for d in definitions for offset, edit in module.get_stub_edits(d).items()}
    )


def _select_best_index(usages: dict[int, ResourceUsage], vgpr_limit: int | None = None) -> int:
    """Return the key of the best of `usages`. Key 0 is the first variant.

    A callee's VGPRs cost nothing up to the first variant's count, or up to a lower `vgpr_limit`.
    """
    max_vgprs = min(usages[0].vgprs or 0, vgpr_limit or sys.maxsize)

    def compute_cost(index: int) -> tuple[int, int, int]:
        resources = usages[index]
        register_cost = (
            -resources.occupancy if resources.occupancy else max(resources.vgprs or 0, max_vgprs)
        )
        return register_cost, resources.scratch or 0, resources.bytes

    return min(usages, key=compute_cost)
