"""The lattice of congruences modulo powers of two, which tracks the alignment of offsets."""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

MAX_MODULUS = 32
"""The size of the largest vector, so no larger alignment matters."""


class Congruence(NamedTuple):
    """The integers that equal `residue` modulo `modulus`."""

    modulus: int = 1
    residue: int = 0

    @property
    def alignment(self) -> int:
        """The largest power of two that divides all of them."""
        return gcd(self.modulus, self.residue)

    def join(self, other: Congruence) -> Congruence:
        """Return the smallest congruence that includes this one and `other`."""
        return _create_reduced(
            gcd(self.modulus, other.modulus, self.residue - other.residue), self.residue
        )

    def add(self, other: Congruence) -> Congruence:
        return _create_reduced(gcd(self.modulus, other.modulus), self.residue + other.residue)

    def multiply(self, other: Congruence) -> Congruence:
        modulus = gcd(self.modulus * other.alignment, other.modulus * self.alignment)
        return _create_reduced(modulus, self.residue * other.residue)

    def apply_and(self, other: Congruence) -> Congruence:
        """Return the congruence of the bitwise `and` of two integers."""
        modulus = max(gcd(self.modulus, other.modulus), self.alignment, other.alignment)
        return _create_reduced(modulus, self.residue & other.residue)

    def apply_or(self, other: Congruence) -> Congruence:
        """Return the congruence of the bitwise `or` of two integers."""
        return _create_reduced(gcd(self.modulus, other.modulus), self.residue | other.residue)

    def truncate(self, bits: int) -> Congruence:
        """Return what remains known of an integer that wraps at `bits` bits."""
        return _create_reduced(gcd(self.modulus, 1 << bits), self.residue)


UNKNOWN = Congruence()


def get_exact_congruence(value: int) -> Congruence:
    """Return the congruence of the constant `value`."""
    return _create_reduced(MAX_MODULUS, value)


def _create_reduced(modulus: int, residue: int) -> Congruence:
    modulus = gcd(modulus, MAX_MODULUS)
    return Congruence(modulus, residue % modulus)
