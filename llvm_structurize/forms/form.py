"""The definition of a form, and the pipeline that converts any function to any form."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..ir import Function
from ..structure.build import build_region_tree
from ..structure.config import FormFeatures, Limits, Ordering
from ..structure.state import StructurizerState
from ..structure.tree import Region
from .normalize import NormalizationPass

PassCallback = Callable[[str], None]
"""Called with the name of each normalization pass after it runs. The function is then valid IR."""


class Form(NamedTuple):
    features: FormFeatures
    normalization_passes: list[NormalizationPass]
    """The passes in order. They must make the CFG reducible, and repair SSA for its block order.

    A form with switches also needs `SPLIT_DUPLICATE_EDGES`.
    """
    ordering: Ordering
    limits: Limits
    lowering: Callable[[Function, Region], None]
    """Replaces the function's blocks by those of the tree. It may destroy the tree."""


def build_tree(function: Function, form: Form, callback: PassCallback | None = None) -> Region:
    """Normalize `function` and return its region tree for `form`.

    `function` is not valid again until the tree is lowered.
    """
    state = StructurizerState(function, form.features, form.ordering, form.limits)
    for normalization_pass in form.normalization_passes:
        if normalization_pass.run(state):
            state.invalidate_analyses()
        if callback:
            callback(normalization_pass.name)
    return build_region_tree(state)


def apply_form(function: Function, form: Form, callback: PassCallback | None = None) -> bool:
    """Convert `function` to `form`. It is always rewritten, so the result is True."""
    form.lowering(function, build_tree(function, form, callback))
    return True
