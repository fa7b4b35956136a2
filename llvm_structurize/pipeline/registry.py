"""The pass registry: built-in passes, and plugins from a decorator, a file or an entry point.

The options of a pass are the keyword-only parameters of its function. The pipeline parser and
`-print-passes` read them from its signature.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple, TypeVar

from ..forms.flow import lower_to_flow
from ..forms.regions import lower_to_regions
from ..forms.scopenest import lower_to_scopes
from ..forms.spirv import lower_to_spirv
from ..ir import Function, StructurizeError
from ..transforms.irreducible import fix_irreducible
from ..transforms.loop_exits import unify_loop_exits
from ..transforms.returns import merge_returns
from ..transforms.switches import lower_switch
from ..transforms.tail_duplication import duplicate_return_tails
from ..verify.flow import verify_flow
from ..verify.regions import verify_regions
from ..verify.scopenest import verify_scopenest
from ..verify.spirv import verify_spirv
from ..verify.utility_passes import (
    verify_no_switch,
    verify_reducible,
    verify_single_loop_exit,
    verify_single_return,
)
from .errors import PROGRAMMING_ERRORS, format_exception
from .lazy_function import LazyFunction
from .process_reuse import require_own_process

PassFunction = Callable[..., bool | None]
"""A callable that takes a `Function` and keyword options, and returns False if it changed
nothing."""

Verifier = Callable[..., None]
"""A callable that takes a `Function` and keyword options, and raises `Violation`."""

Option = bool | int | str


class PassKind(Enum):
    """The effects that a pass may have, which determine what the driver may assume."""

    TRANSFORM = auto()
    """Modifies only the function, and never a function of one block."""
    VERIFIER = auto()
    """Reads the function, and may raise an error."""
    PRINTER = auto()
    """Reads the function, and has side effects outside the process."""
    OPTIMIZER = auto()
    """Transforms the whole module, so a `Runner` cannot run it."""
    PLUGIN = auto()
    """May have any effect, including retaining a reference to the function."""


class Pass(NamedTuple):
    """A registry entry. `summary` is its line in `-print-passes`."""

    name: str
    kind: PassKind
    run: PassFunction
    summary: str
    postcondition: Verifier | None = None
    """The verifier of the pass's postcondition, which `-verify-each` runs."""
    form: str | None = None
    """The form that the pass produces or requires. A function already in that form is unchanged.

    A transform that produces a form takes an optional second argument, which it calls after each
    normalization pass.
    """
    verifier_options: tuple[str, ...] = ()
    """The options that affect the postcondition, and are also passed to its verifier."""
    edits_single_blocks: bool = False
    """Whether it is a transform that may also edit a function of one block."""

    @property
    def options(self) -> dict[str, Option]:
        """The default of each keyword-only parameter of `run`, by its name in a pipeline.

        The type of the default is the type of the option. mypyc keeps the signature of a compiled
        function only if each default is a literal or a `Final` constant.
        """
        import inspect  # This takes 10 ms, and a pipeline without options does not need it.

        return {
            name.replace("_", "-"): parameter.default
            for name, parameter in inspect.signature(self.run).parameters.items()
            if parameter.kind is parameter.KEYWORD_ONLY and parameter.default is not parameter.empty
        }

    @property
    def all_options(self) -> dict[str, Option]:
        """`options`, plus `skip-unsupported` for a transform, which the driver implements."""
        return {
            **self.options,
            **({SKIP_UNSUPPORTED: False} if self.kind is PassKind.TRANSFORM else {}),
        }


SKIP_UNSUPPORTED = "skip-unsupported"

VERIFY = Pass(
    "verify", PassKind.PRINTER, lambda function: False, "Run LLVM's verifier on the function."
)
"""The pass `verify`. The runner implements it, since LLVM verifies only whole modules."""


OPTIMIZATION_LEVELS = {f"default<O{level}>": level for level in range(4)}
"""LLVM's default pipelines. The driver runs them, since they transform the whole module."""


def _reject_optimizer(function: Function) -> bool:
    raise StructurizeError(
        "'default<ON>' cannot run between the stages of a code generator: run it before, with "
        "llvm-structurize or structurize"
    )


_BUILT_IN_PASSES = (
    Pass(
        "structurizecfg",
        PassKind.TRANSFORM,
        lower_to_flow,
        "Convert to Flow form for AMDGPU, with Flow blocks and predicate phis.",
        postcondition=verify_flow,
        form="Flow",
        verifier_options=("skip-uniform-regions",),
    ),
    Pass(
        "scopenested",
        PassKind.TRANSFORM,
        lower_to_scopes,
        "Convert to scope-nested form for DXC, with dx.BranchKind on every construct.",
        postcondition=verify_scopenest,
        form="scope-nested",
    ),
    Pass(
        "spirv-structurizer",
        PassKind.TRANSFORM,
        lower_to_spirv,
        "Convert to SPIR-V form, with merge and continue declarations.",
        postcondition=verify_spirv,
        form="SPIR-V",
    ),
    Pass(
        "structurize-regions",
        PassKind.TRANSFORM,
        lower_to_regions,
        "Convert to nested selections and tail-tested loops, with explicit outputs.",
        postcondition=verify_regions,
        form="regions",
    ),
    Pass(
        "terminal-exits",
        PassKind.TRANSFORM,
        duplicate_return_tails,
        "Duplicate a shared return tail for each early exit.",
    ),
    Pass(
        "fix-irreducible",
        PassKind.TRANSFORM,
        fix_irreducible,
        "Make every cycle reducible, with a single header.",
        postcondition=verify_reducible,
    ),
    Pass(
        "unify-loop-exits",
        PassKind.TRANSFORM,
        unify_loop_exits,
        "Route all exits of each loop through a single exit block.",
        postcondition=verify_single_loop_exit,
    ),
    Pass(
        "lower-switch",
        PassKind.TRANSFORM,
        lower_switch,
        "Lower each switch to a balanced tree of branches.",
        postcondition=verify_no_switch,
    ),
    Pass(
        "raise-switch",
        PassKind.TRANSFORM,
        LazyFunction("transforms.amdgpu.raise_switch", "raise_switch"),
        "Convert each tree of compares on one value to a switch.",
    ),
    Pass(
        "merge-loops",
        PassKind.TRANSFORM,
        LazyFunction("transforms.loop_merging", "merge_loops"),
        "Merge an inner loop that has a divergent exit into its parent.",
    ),
    Pass(
        "merge-ifs",
        PassKind.TRANSFORM,
        LazyFunction("transforms.amdgpu.merge_ifs", "merge_ifs"),
        "Merge consecutive ifs that have the same condition.",
    ),
    Pass(
        "hoist-common",
        PassKind.TRANSFORM,
        LazyFunction("transforms.amdgpu.common_code", "hoist_common_code"),
        "Hoist a numeric conversion that three or more consecutive ifs repeat.",
    ),
    Pass(
        "if-convert",
        PassKind.TRANSFORM,
        LazyFunction("pipeline.flow_preservation", "convert_ifs_preserving_form"),
        "Speculate the cheap arms of divergent branches, and replace their phis by selects.",
    ),
    Pass(
        "fold-clamps",
        PassKind.TRANSFORM,
        LazyFunction("pipeline.flow_preservation", "fold_clamps_preserving_form"),
        "Rewrite the compares of a value with a lower bound to use the unclamped value.",
    ),
    Pass(
        "separate-joins",
        PassKind.TRANSFORM,
        LazyFunction("transforms.amdgpu.separate_joins", "separate_joins"),
        "Insert an empty block before a join that shares many constants with its branch.",
    ),
    Pass(
        "hoist-tests",
        PassKind.TRANSFORM,
        LazyFunction("transforms.amdgpu.hoist_tests", "hoist_tests"),
        "Hoist a divergent compare that is alone in a join to the selection header.",
    ),
    Pass(
        "fold-constant-phis",
        PassKind.TRANSFORM,
        LazyFunction("pipeline.flow_preservation", "fold_constant_phis_preserving_form"),
        "Propagate each phi with one constant value into its logic and phi users.",
    ),
    Pass(
        "mark-noclobber",
        PassKind.TRANSFORM,
        LazyFunction("transforms.amdgpu.unclobbered_loads", "mark_unclobbered_loads"),
        "Mark the uniform global loads of an AMDGPU kernel that no earlier write can clobber.",
        edits_single_blocks=True,
    ),
    Pass(
        "mergereturn",
        PassKind.TRANSFORM,
        merge_returns,
        "Unify all returns in a single block.",
        postcondition=verify_single_return,
    ),
    *[
        Pass(name, PassKind.OPTIMIZER, _reject_optimizer, f"Run LLVM's optimizer at -O{level}.")
        for name, level in OPTIMIZATION_LEVELS.items()
    ],
    VERIFY,
    Pass(
        "verify<flow>",
        PassKind.VERIFIER,
        verify_flow,
        "Verify the Flow form.",
        form="Flow",
    ),
    Pass(
        "verify<scopenest>",
        PassKind.VERIFIER,
        verify_scopenest,
        "Verify the scope-nested form.",
        form="scope-nested",
    ),
    Pass(
        "verify<spirv>", PassKind.VERIFIER, verify_spirv, "Verify the SPIR-V form.", form="SPIR-V"
    ),
    Pass(
        "verify<regions>",
        PassKind.VERIFIER,
        verify_regions,
        "Verify the regions form.",
        form="regions",
    ),
    Pass(
        "print<scopenest>",
        PassKind.PRINTER,
        LazyFunction("printers.scopenest", "print_scopenest"),
        "Print the scope nest, as DXC does.",
        form="scope-nested",
    ),
    Pass(
        "print<regions>",
        PassKind.PRINTER,
        LazyFunction("printers.regions", "print_regions"),
        "Print the region tree as pseudo-code.",
    ),
    Pass(
        "print<uniformity>",
        PassKind.PRINTER,
        LazyFunction("printers.uniformity", "print_uniformity"),
        "Print the function with its divergent values and branches marked.",
    ),
    Pass(
        "dot-cfg",
        PassKind.PRINTER,
        LazyFunction("printers.dot", "write_dot"),
        "Write the control-flow graph to .NAME.dot, for Graphviz.",
    ),
)

PASSES = {entry.name: entry for entry in _BUILT_IN_PASSES}
BUILT_IN = frozenset(PASSES)

CACHE_CHECKS = frozenset(
    f"verify<{analysis}>"
    for analysis in ("loops", "domtree", "cycles", "memoryssa", "scalar-evolution")
)
"""LLVM's passes that verify a cached analysis. They are no-ops here, since nothing is cached."""

ENTRY_POINT_GROUP = "llvm_structurize.passes"

F = TypeVar("F", bound=PassFunction)


def register_pass(name: str) -> Callable[[F], F]:
    """Return a decorator that registers a function as the pass `name`, replacing any earlier
    plugin.

    The function takes a `Function` and modifies it in place. It returns False if it changed
    nothing. Its keyword-only parameters are the pass's options, each with a bool, int or str
    default.
    """
    if name in BUILT_IN or name in ("function", "module", "print", "default"):
        raise StructurizeError(f"'{name}' is a built-in pass")
    if not re.fullmatch(r"\w[-\w.]*", name):
        raise StructurizeError(f"invalid pass name '{name}': use letters, digits, '-', '_' and '.'")

    def register(function: F) -> F:
        summary = (function.__doc__ or "").strip().partition("\n")[0]
        PASSES[name] = Pass(name, PassKind.PLUGIN, function, summary)
        return function

    return register


def load_plugin(path: str) -> None:
    """Run the Python file at `path`, which calls `register_pass`."""
    import runpy

    require_own_process()
    try:
        runpy.run_path(path)
    except Exception as error:
        raise StructurizeError(
            f"cannot load the plugin '{path}': {format_exception(error)}"
        ) from error


def load_installed_pass(name: str) -> None:
    """Register the pass `name` from an entry point, if it is unknown and one exists."""
    if name not in PASSES and (load := find_installed_passes().get(name)):
        try:
            register_pass(name)(load())
        except (ImportError, RuntimeError, SyntaxError, *PROGRAMMING_ERRORS) as error:
            raise StructurizeError(
                f"cannot load the pass '{name}': {format_exception(error)}"
            ) from error


@cache
def find_installed_passes() -> dict[str, Callable[[], PassFunction]]:
    """Return the loader of each pass that an installed package provides, by name.

    The search takes tens of milliseconds, so call it only for an unknown pass name.
    """
    from importlib.metadata import entry_points

    require_own_process()
    return {entry.name: entry.load for entry in entry_points(group=ENTRY_POINT_GROUP)}
