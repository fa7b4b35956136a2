"""Check that neither function can loop forever while the other one waits."""

from __future__ import annotations

from typing import final


@final
class StutterGraph:
    """The steps between cut points in which one of the functions takes no transition.

    If it has no cycle, every infinite run of the simulation is infinite in that function too.
    """

    def __init__(self) -> None:
        self._successors: dict[int, set[int]] = {}

    def add_step(self, source: int, target: int) -> None:
        """Add a step from cut point number `source` to number `target`."""
        self._successors.setdefault(source, set()).add(target)

    def find_cycle(self) -> int | None:
        """Return the number of a cut point on a cycle, or None if the graph is acyclic."""
        is_on_stack: dict[int, bool] = {}
        worklist = [(source, False) for source in self._successors]
        while worklist:
            number, is_finished = worklist.pop()
            if is_finished:
                is_on_stack[number] = False
            elif number not in is_on_stack:
                is_on_stack[number] = True
                worklist.append((number, True))
                worklist += [(target, False) for target in sorted(self._successors.get(number, ()))]
            elif is_on_stack[number]:
                return number
        return None
