"""Track the builder's cursor in the tree, and decide dominance between insertion points.

The tree is built in program order, and the cursor assigns increasing *sequence numbers*. Regions
nest, so comparing sequence numbers decides dominance:

    1    a = ...          `a` is available up to the end, but `b` only at 3 and 4, until its
    2    if (a) {         region is closed. After the if, a value that was defined at or
    3      b = ...        before 2, where the if begins, needs no phi.
    4      ... }
    5    ...
"""

from __future__ import annotations

from typing import Final, NewType, final

from .tree import Code, End, If, Label, Loop, Region, Switch

SequenceNumber = NewType("SequenceNumber", int)

FUNCTION_ENTRY: Final = SequenceNumber(0)
"""The sequence number at which arguments, constants and globals are defined."""

_NOT_CLOSED: Final = SequenceNumber(1 << 60)


@final
class OpenRegion:
    """A region under construction."""

    __slots__ = ("closed_at", "last_construct_at", "region")

    def __init__(self) -> None:
        self.region = Region()
        self.closed_at = _NOT_CLOSED
        self.last_construct_at = FUNCTION_ENTRY


@final
class InsertionPoint:
    """A location where instructions can be inserted, even after the cursor has advanced."""

    __slots__ = ("code", "last_label_at", "region", "sequence_number")

    def __init__(
        self,
        code: Code,
        region: OpenRegion,
        sequence_number: SequenceNumber,
        last_label_at: SequenceNumber,
    ) -> None:
        self.code = code
        self.region = region
        self.sequence_number = sequence_number
        self.last_label_at = last_label_at

    def dominates(self, other: InsertionPoint) -> bool:
        """Return whether `other` shares this code node, or follows it while its region is open.

        An intervening label breaks dominance, since a goto to it may bypass this point.
        """
        if self.code is other.code:
            return True
        return (
            other.last_label_at
            < self.sequence_number
            < other.sequence_number
            < self.region.closed_at
        )


@final
class Cursor:
    """The current sequence number, and the sequence number of each definition."""

    def __init__(self) -> None:
        self.sequence_number = FUNCTION_ENTRY
        self._last_label_at = FUNCTION_ENTRY
        self._defined_at: dict[str, SequenceNumber] = {}

    def advance(self) -> SequenceNumber:
        """Increment the sequence number, and return it."""
        self.sequence_number = SequenceNumber(self.sequence_number + 1)
        return self.sequence_number

    def create_insertion_point(self, region: OpenRegion) -> InsertionPoint:
        """Advance, and return an insertion point at the current end of `region`."""
        nodes = region.region.nodes
        code = nodes[-1] if nodes else None
        if not isinstance(code, Code):
            code = Code()
            nodes.append(code)
        return InsertionPoint(code, region, self.advance(), self._last_label_at)

    def define_values(self, names: list[str]) -> None:
        """Advance, and record that `names` are defined at the new sequence number."""
        sequence_number = self.advance()
        for name in names:
            self._defined_at[name] = sequence_number

    def define_value_if_new(self, name: str) -> None:
        """Record that `name` is defined at the current sequence number, unless it was earlier."""
        self._defined_at.setdefault(name, self.sequence_number)

    def get_definition_number(self, value: str) -> SequenceNumber:
        return self._defined_at.get(value, FUNCTION_ENTRY)

    def begin_construct(self, region: OpenRegion, construct: If | Switch | Loop) -> SequenceNumber:
        """Append `construct` to `region`. Return the last sequence number that dominates it."""
        region.region.nodes.append(construct)
        region.last_construct_at = self.sequence_number
        return self.sequence_number

    def append_label(self, region: OpenRegion, label: Label) -> None:
        """Advance, and append `label` to `region`."""
        region.region.nodes.append(label)
        self._last_label_at = self.advance()

    def close_region(self, region: OpenRegion, end: End) -> None:
        """Terminate `region` with `end`. Its definitions dominate no later insertion point."""
        region.region.end = end
        region.closed_at = SequenceNumber(self.sequence_number + 1)
