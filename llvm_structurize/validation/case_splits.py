"""Find a case split that makes a term fold.

Splitting on a term that is neither undef nor poison is always sound, whichever function reads it.
"""

from __future__ import annotations

from typing import final

from .intervals import Intervals, complement_set
from .terms import Term, find_subterms, get_range_test


@final
class CaseSplit:
    """A partition of the values of the `bits`-bit term `key`."""

    __slots__ = ("bits", "key", "parts")

    def __init__(self, key: Term, parts: list[Intervals], bits: int) -> None:
        self.key = key
        self.parts = parts
        self.bits = bits


def find_case_split(roots: list[Term]) -> CaseSplit | None:
    """Return a split on a condition within `roots` that is known to be defined, if there is one."""
    for term in find_subterms(roots, 0):
        if term.is_constant:
            continue
        if term.values is not None and term.bits == 1:
            return CaseSplit(term, [[(1, 1)], [(0, 0)]], 1)
        test = get_range_test(term.operator, term.operands)
        if test is not None and not test.has_flags and test.key.values is not None:
            parts = [test.values, complement_set(test.values, test.bits)]
            return CaseSplit(test.key, parts, test.bits)
    return None
