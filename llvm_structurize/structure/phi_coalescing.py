"""Minimize the number of phis at joins. Each phi that is avoided saves a move in machine code.

`JoinPhis` coalesces the phis of one join. Identical phis become one. And since each lane has one
destination, parameters that are undef on complementary incoming edges can share a phi:

    edge   %x of a    %y of b
    1      %u         undef       =>     phi [ %u, 1 ], [ %v, 2 ] serves both %x and %y
    2      undef      %v

Only parameters of the same coalescing class share a phi, so that uniform values stay uniform. See
`analysis/uniformity/coalescing.py`.

`IfChainPhis` coalesces across the consecutive joins of an if chain, in O(1) per phi. It avoids the
phi after an arm that passes a value through unchanged:

    if (a) x1 = ...                        if (a) x1 = ...
    p1 = phi [undef, x1]                   p1 = phi [x, x1]
    if (b) {}                      =>      if (b) {}
    p2 = phi [p1, x]                       if (c) x3 = ...
    if (c) x3 = ...                        p3 = phi [p1, x3]
    p3 = phi [p2, x3]

All lanes of an arm have the same destination after it, so the lanes of a later arm have bypassed
it. They therefore see the first phi's value from its bypass edge, and if that value is undef, it
can be chosen freely.
"""

from __future__ import annotations

from typing import final

from ..analysis.placement import PreorderIndex
from ..analysis.uniformity.coalescing import CoalescingClasses
from ..ir import Block, Param
from .context import IncomingEdge
from .deferred_edges import DeferredEdge
from .expressions import (
    Expression,
    ExpressionBuilder,
    Expressions,
    Join,
    Operation,
    Phi,
    is_same_expression,
)
from .insertion_point import SequenceNumber


@final
class _IfChain:
    """A sequence of if-then phis for one argument of `target`, each an input of the next."""

    __slots__ = ("first_phi", "start", "target")

    def __init__(self, target: PreorderIndex, first_phi: Phi, start: SequenceNumber) -> None:
        self.target = target
        self.first_phi = first_phi
        self.start = start
        """The sequence number up to which definitions dominate the bypass edge of the first phi."""


@final
class IfChainPhis:
    """The phis at the joins of if-thens, grouped into chains. Their inputs are (bypass, taken)."""

    def __init__(self, expressions: ExpressionBuilder, *, has_lane_masks: bool) -> None:
        self._expressions = expressions
        self._has_lane_masks = has_lane_masks
        self._chain_by_phi: dict[Phi, _IfChain] = {}

    def add_phi(self, phi: Phi, target: PreorderIndex, start: SequenceNumber) -> None:
        """Record `phi`, an argument of `target`, which is the destination of its entire arm."""
        self._chain_by_phi[phi] = self._find_chain(phi.inputs[0], target) or _IfChain(
            target, phi, start
        )

    def reuse_bypass_args(
        self, bypass_args: list[Expression], target: PreorderIndex, taken_args: list[Expression]
    ) -> None:
        """Replace each of `taken_args` for `target` with its entry in `bypass_args`, where they are
        equal in every lane of the arm."""
        for index, existing in enumerate(bypass_args):
            if self._try_unify(existing, target, taken_args[index]):
                taken_args[index] = existing

    def _try_unify(self, existing: Expression, target: PreorderIndex, value: Expression) -> bool:
        """Return whether `existing` equals `value` in lanes whose destination is not `target`.

        If replacing an undef incoming value with `value` makes that true, it is replaced.
        """
        chain = self._find_chain(existing, target)
        if chain is None or value is None:
            return False
        first_phi = chain.first_phi
        is_available = (
            not isinstance(value, Operation)
            and self._expressions.get_sequence_number(value) <= chain.start
        )
        # A phi of undef and a lane mask is free. With a constant it takes two instructions, and a
        # later phi for that constant takes one.
        adds_merge = (
            self._has_lane_masks
            and value in ("true", "false")
            and _is_in_register(first_phi.inputs[1])
        )
        if (
            first_phi.inputs[0] is None
            and first_phi.name is None
            and is_available
            and not adds_merge
        ):
            first_phi.inputs = (value, first_phi.inputs[1])
        return is_same_expression(first_phi.inputs[0], value)

    def _find_chain(self, expression: Expression, target: PreorderIndex) -> _IfChain | None:
        chain = self._chain_by_phi.get(expression) if isinstance(expression, Phi) else None
        return chain if chain and chain.target == target else None


@final
class PhiCandidate:
    """One parameter of a target at a join, which may need a phi."""

    __slots__ = ("edge", "inputs", "param", "target", "value")

    def __init__(
        self, edge: DeferredEdge, target: Block, param: Param, inputs: Expressions
    ) -> None:
        self.edge = edge
        """The deferred edge to `target` after the join."""
        self.target = target
        self.param = param
        self.inputs = inputs
        """Its value on each incoming edge, or None (undef) if that does not reach `target`."""
        self.value: Expression = None
        """Its value after the join."""


@final
class JoinPhis:
    """The phis of one join."""

    __slots__ = (
        "_expressions",
        "_incoming_edges",
        "_is_explicit",
        "_join",
        "_outputs",
        "_phi_cache",
        "_sequence_number",
        "_start",
    )

    def __init__(
        self,
        expressions: ExpressionBuilder,
        incoming_edges: list[IncomingEdge],
        outputs: list[Param],
        start: SequenceNumber,
        sequence_number: SequenceNumber,
        is_explicit: bool,
    ) -> None:
        """Create a join at `sequence_number`. Definitions up to `start` dominate all its edges."""
        self._expressions = expressions
        self._incoming_edges = incoming_edges
        self._outputs = outputs
        self._start = start
        self._sequence_number = sequence_number
        self._is_explicit = is_explicit
        self._join: Join | None = None
        self._phi_cache: dict[tuple[str, Expressions], Phi] = {}

    def owns_phi(self, phi: Phi) -> bool:
        return phi.join is self._join

    def merge_values(self, type_: str, inputs: Expressions, name_hint: str) -> Expression:
        """Return the value of `inputs` after the join: their common value, or else a phi."""
        return (
            self._get_or_create_phi(type_, inputs, name_hint)
            if self._needs_phi(inputs)
            else _find_first_defined(inputs)
        )

    def coalesce_candidates(
        self, candidates: list[PhiCandidate], classes: CoalescingClasses
    ) -> None:
        """Set the `value` of all `candidates`, coalescing those that have undef inputs."""
        required, optional = [], []
        for candidate in candidates:
            inputs = candidate.inputs
            if not self._needs_phi(inputs):
                candidate.value = _find_first_defined(inputs)
                if _has_undef(inputs) and _is_in_register(candidate.value):
                    # It needs no phi, but coalescing it frees its register on the other edges.
                    optional.append(candidate)
            elif _has_undef(inputs):
                required.append(candidate)
            else:
                candidate.value = self._get_or_create_phi(
                    candidate.param.type, inputs, candidate.param.name
                )
        if len(candidates) == 1 and required:
            required[0].value = self._create_phi(
                required[0].param.type, required[0].inputs, required[0].param.name
            )
        elif required or (optional and self._phi_cache):
            self._coalesce_partial_candidates(candidates, required, optional, classes)

    def _needs_phi(self, inputs: Expressions) -> bool:
        """Return whether `inputs` differ, or their common value does not dominate the join."""
        value = _find_first_defined(inputs)
        for other in inputs:
            if other is not None and not is_same_expression(other, value):
                return True
        if not self._is_explicit and not _has_undef(inputs):
            return False
        return self._expressions.get_sequence_number(value) > self._start

    def _get_or_create_phi(self, type_: str, inputs: Expressions, name_hint: str) -> Phi:
        new_phi = self._create_phi(type_, inputs, name_hint)
        phi = self._phi_cache.setdefault((type_, inputs), new_phi)
        if phi is not new_phi:
            phi.is_coalesced = True
        return phi

    def _create_phi(self, type_: str, inputs: Expressions, name_hint: str) -> Phi:
        if self._join is None:
            insertion_points = [incoming.insertion_point for incoming in self._incoming_edges]
            self._join = Join(
                self._outputs,
                insertion_points,
                [incoming.arguments for incoming in self._incoming_edges],
            )
        return Phi(self._sequence_number, self._join, type_, inputs, name_hint)

    def _coalesce_partial_candidates(
        self,
        candidates: list[PhiCandidate],
        required: list[PhiCandidate],
        optional: list[PhiCandidate],
        classes: CoalescingClasses,
    ) -> None:
        """Coalesce each of `required` and `optional` into an existing phi, if one is compatible.

        A candidate in `required` gets a new phi otherwise.
        """
        pools = _assign_pools(candidates, classes)
        for candidate in candidates:
            phi = candidate.value
            if isinstance(phi, Phi) and self.owns_phi(phi):
                pools[candidate].record_inputs(phi, candidate.inputs)
        for rank, candidate in enumerate(required + optional):
            pool = pools[candidate]
            coalesced_phi = pool.coalesce_inputs(candidate.inputs)
            if coalesced_phi is None and rank < len(required):
                coalesced_phi = self._create_phi(
                    candidate.param.type, candidate.inputs, candidate.param.name
                )
                pool.partial_phis.append(coalesced_phi)
            if coalesced_phi:
                pool.record_inputs(coalesced_phi, candidate.inputs)
                candidate.value = coalesced_phi


@final
class _PhiPool:
    """The phis of one type and coalescing class at a join."""

    __slots__ = ("_coalesced_count", "_phi_by_incoming", "partial_phis")

    def __init__(self) -> None:
        self.partial_phis: list[Phi] = []
        self._coalesced_count = 0
        """The number of `partial_phis`, those with undef inputs, that have a second candidate."""
        self._phi_by_incoming: dict[tuple[int, Expression], Phi] = {}
        """The phi for each pair of an incoming edge's index and its incoming value."""

    def record_inputs(self, phi: Phi, inputs: Expressions) -> None:
        for edge_index, value in enumerate(inputs):
            if value is not None:
                self._phi_by_incoming[edge_index, value] = phi

    def coalesce_inputs(self, inputs: Expressions) -> Phi | None:
        """Coalesce `inputs` into a compatible phi and return it, or return None.

        Two phis are tried: one that has the first defined value of `inputs`, then the oldest
        partial phi.
        """
        edge_index = 0
        while inputs[edge_index] is None:
            edge_index += 1
        coalesced_phi = self._phi_by_incoming.get((edge_index, inputs[edge_index]))
        if coalesced_phi and _try_coalesce(coalesced_phi, inputs):
            return coalesced_phi
        if self._coalesced_count < len(self.partial_phis) and _try_coalesce(
            self.partial_phis[self._coalesced_count], inputs
        ):
            self._coalesced_count += 1
            return self.partial_phis[self._coalesced_count - 1]
        return None


def _assign_pools(
    candidates: list[PhiCandidate], classes: CoalescingClasses
) -> dict[PhiCandidate, _PhiPool]:
    """Return the pool of each of `candidates`.

    Coalescing classes are expensive, so they are computed only for types with several candidates.
    """
    is_repeated: dict[str, bool] = {}
    for candidate in candidates:
        is_repeated[candidate.param.type] = candidate.param.type in is_repeated
    pool_by_key: dict[str, _PhiPool] = {}
    pools = {}
    for candidate in candidates:
        pool_key = candidate.param.type
        if is_repeated[pool_key] and (
            coalescing_class := classes.get_class(candidate.target, candidate.param)
        ):
            pool_key += " " + coalescing_class
        if pool_key not in pool_by_key:
            pool_by_key[pool_key] = _PhiPool()
        pools[candidate] = pool_by_key[pool_key]
    return pools


def _has_undef(inputs: Expressions) -> bool:
    return any(value is None for value in inputs)


def _find_first_defined(inputs: Expressions) -> Expression:
    for value in inputs:
        if value is not None:
            return value
    return None


def _is_in_register(expression: Expression) -> bool:
    return isinstance(expression, Phi) or (isinstance(expression, str) and expression[0] == "%")


def _try_coalesce(phi: Phi, inputs: Expressions) -> bool:
    """Merge `inputs` into the incoming values of `phi`. Return False if any of them conflict."""
    for existing, new_value in zip(phi.inputs, inputs):
        if (
            existing is not None
            and new_value is not None
            and not is_same_expression(existing, new_value)
        ):
            return False
    phi.inputs = tuple(
        [
            new_value if existing is None else existing
            for existing, new_value in zip(phi.inputs, inputs)
        ]
    )
    phi.is_coalesced = True
    return True
