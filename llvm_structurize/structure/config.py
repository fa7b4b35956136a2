"""Define the builder's configuration for a form: features, ordering heuristics and limits."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from typing import Final, NamedTuple

from ..ir import Block, Module

DEFAULT_CLONE_BUDGET: Final = 20
"""The default code growth from cloning, in percent of a function's instruction count."""

DEFAULT_MAX_FLAGS: Final = 2
DEFAULT_MAX_IF_CHAIN_RANGES: Final = 6


class FormFeatures(NamedTuple):
    """The constructs and exits that a form supports, besides if-then and do-while."""

    has_else: bool = True
    """Whether the form has else arms and switches."""

    has_structured_exits: bool = False
    """Whether the form has `break`, `continue` and early `return`. If not, a loop exits only at its
    latch."""

    breaks_through_switch: bool = True
    """Whether a `break` inside a switch can exit the enclosing loop. In C it cannot."""

    reconverges_only_at_merges: bool = False
    """Whether divergent lanes reconverge only at the end of a construct.

    A convergent call needs all of them. So a loop that contains or precedes such a call has a
    `continue` only at the end of its body, and a case that contains one has a single case value.
    """

    is_continue_target: Callable[[Block, Module], bool] | None = None
    """A predicate for whether a loop's only latch block may be its continue target."""

    has_explicit_outputs: bool = False
    """Whether a value that is used after its construct must be one of that construct's outputs."""

    preserves_uniform_branches: bool = False
    """Whether uniform branches are preserved, with their edges as gotos."""

    requires_switch_merge: bool = True
    """Whether every switch needs a case that reaches its merge block."""

    has_early_continue: bool = True
    """Whether a `continue` may appear before the end of its loop's body."""


class ArmOrder(Enum):
    """The heuristic that selects which arm of a branch is placed first."""

    SOURCE_ORDER = auto()
    MIN_REGISTER_PRESSURE = auto()
    """The arm with clearly fewer live-out registers, since they stay live across the other arm."""
    EXITING_FIRST = auto()
    """An arm that ends in a structured exit, so that the other arm needs no else."""


class Ordering(NamedTuple):
    """Heuristics that affect the quality of the tree, but not its correctness."""

    arm_order: ArmOrder = ArmOrder.SOURCE_ORDER
    returns_in_loops: bool = False
    """Whether an early return stays inside its loop if no lane can observe the difference. It then
    needs no selector."""
    else_first: bool = False
    """Whether the false successor is placed first when both arms have a similar cost."""
    max_flags: int = DEFAULT_MAX_FLAGS
    """The maximum number of targets that get a flag at one join. More share a selector."""
    loop_selector: bool = False
    """Whether a selector, instead of a flag, distinguishes a loop's back edge from its exit."""
    max_if_chain_ranges: int = DEFAULT_MAX_IF_CHAIN_RANGES
    """The maximum number of case ranges that are lowered to an if chain, not a search tree, in a
    form without switches."""
    preserves_cheap_nests: bool = False
    """Whether a deep nest is not flattened if it is outside all loops and has few live-outs."""


class Limits(NamedTuple):
    """The limits of a form's consumers. None means unlimited."""

    clone_budget: int = 0
    """The maximum code growth from cloning, in percent of the function's instruction count."""
    max_switch_cases: int | None = None
    """The maximum number of cases in one switch."""
    max_depth: int | None = None
    """The maximum nesting depth of constructs."""
    max_selection_depth: int | None = None
    """The maximum nesting depth of selection constructs."""
    max_if_chain_length: int | None = None
    """The maximum count of a switch's cases, a loop's continues or breaks, or returns.

    A consumer may convert each of them to an if, with all subsequent code as its else arm.
    """
    logical_pointers: bool = False
    """Whether a Vulkan triple forbids new phis of pointers, images and samplers."""
    max_loop_depth: int | None = None
    """The maximum nesting depth of loops, for consumers that support less than `max_depth`."""
