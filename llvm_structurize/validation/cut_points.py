"""The states at which paths are merged, and the order in which they are visited.

A cut point is a state at a pair of positions. The same positions may have a few, since two states
are merged only if that loses no relation between the functions. Changed cut points are visited in
sweeps, in the output's reverse post-order, so that the number of visits does not grow with the
number of loops.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import Final, final

from .flags import get_flag_values, get_known_integers
from .meet import Meet
from .state import State
from .termination import StutterGraph
from .terms import TermTable

_MAX_STATES_PER_KEY: Final = 32
_CUT_POINT_COST: Final = 20
"""The steps that are charged for a new cut point, so that the step limit also bounds memory."""


@final
class _CutPoint:
    __slots__ = ("is_queued", "number", "state")

    def __init__(self, number: int, state: State) -> None:
        self.number = number
        self.state = state
        self.is_queued = False


@final
class CutPoints:
    """With `separates_integers`, states are merged only if they agree in what is known of each
    integer of the output. Otherwise they must agree in its flags. With `merges_matches`, neither
    applies where both functions are at equal statements, since a flag is usually stale there."""

    def __init__(self, terms: TermTable, separates_integers: bool, merges_matches: bool) -> None:
        self._terms = terms
        self._separates_integers = separates_integers
        self._merges_matches = merges_matches
        self._cut_points: list[_CutPoint] = []
        self._cut_points_by_key: dict[tuple[object, ...], list[_CutPoint]] = {}
        self._origin = -1
        """The number of the cut point that is being visited."""
        self._origin_priority = -1
        self._queue: list[int] = []
        self._next_queue: list[int] = []
        self._input_stutters = StutterGraph()
        self._output_stutters = StutterGraph()

    def pop_state(self) -> State | None:
        """Return a copy of the next state to visit, or None at the fixed point."""
        if not self._queue:
            if not self._next_queue:
                return None
            self._queue, self._next_queue = self._next_queue, []
        self._origin_priority = heappop(self._queue)
        self._origin = self._origin_priority & 0xFFFFFFFF
        cut_point = self._cut_points[self._origin]
        cut_point.is_queued = False
        stored = cut_point.state
        state = State(stored.input.copy(), stored.output.copy(), stored.history)
        state.max_binding_count = stored.max_binding_count
        return state

    def add_state(self, state: State) -> int:
        """Merge `state`, which is used up, into a cut point. Return the cost in steps."""
        state.remove_dead_bindings()
        input_, output = state.input, state.output
        integers: frozenset[object] | None = None
        if not (self._merges_matches and state.is_at_equal_statements()):
            is_exact = self._separates_integers
            integers = get_known_integers(state) if is_exact else get_flag_values(state)
        key = (output.node, output.index, input_.node, input_.index, integers, state.history)
        candidates = self._cut_points_by_key.setdefault(key, [])
        cost = state.count_bindings()
        for cut_point in candidates:
            stored = cut_point.state
            if (
                stored.output.bindings == output.bindings
                and stored.input.bindings == input_.bindings
            ):
                break
            meet = Meet(stored, state, self._terms)
            cost += state.count_bindings()
            is_last_choice = len(candidates) == _MAX_STATES_PER_KEY and cut_point is candidates[-1]
            if is_last_choice or not meet.is_lossy:
                if meet.has_changed:
                    stored.input.bindings = meet.input_bindings
                    stored.output.bindings = meet.output_bindings
                    self._queue_cut_point(cut_point)
                break
        else:
            cut_point = _CutPoint(len(self._cut_points), state)
            candidates.append(cut_point)
            self._cut_points.append(cut_point)
            self._queue_cut_point(cut_point)
            cost += _CUT_POINT_COST
        if not state.has_input_moved:
            self._input_stutters.add_step(self._origin, cut_point.number)
        if not state.has_output_moved:
            self._output_stutters.add_step(self._origin, cut_point.number)
        return cost

    def find_stutter_cycle(self, of_input: bool) -> State | None:
        """Return a state on a cycle in which the input, or else the output, does not move."""
        number = (self._input_stutters if of_input else self._output_stutters).find_cycle()
        return None if number is None else self._cut_points[number].state

    def _queue_cut_point(self, cut_point: _CutPoint) -> None:
        if not cut_point.is_queued:
            cut_point.is_queued = True
            output = cut_point.state.output
            priority = (output.node.position + output.index) << 32 | cut_point.number
            heappush(
                self._queue if priority > self._origin_priority else self._next_queue, priority
            )
