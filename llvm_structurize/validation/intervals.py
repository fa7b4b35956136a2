"""Sets of unsigned integers, as sorted lists of inclusive ranges that do not touch."""

from __future__ import annotations

from ..ir.folding import get_mask

Intervals = list[tuple[int, int]]
"""No function here modifies an argument, so a list may be shared."""


def get_full_set(bits: int) -> Intervals:
    """Return every value of a `bits`-bit integer."""
    return [(0, get_mask(bits))]


def normalize_ranges(ranges: Intervals) -> Intervals:
    """Return the union of `ranges`, which may overlap and be in any order."""
    merged: Intervals = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged


def intersect_sets(left: Intervals, right: Intervals) -> Intervals:
    """Return the values that are in both `left` and `right`."""
    common: Intervals = []
    left_index = right_index = 0
    while left_index < len(left) and right_index < len(right):
        left_low, left_high = left[left_index]
        right_low, right_high = right[right_index]
        if left_low <= right_high and right_low <= left_high:
            common.append((max(left_low, right_low), min(left_high, right_high)))
        if left_high < right_high:
            left_index += 1
        else:
            right_index += 1
    return common


def is_subset(subset: Intervals, superset: Intervals) -> bool:
    """Return whether every value of `subset` is in `superset`."""
    return subset is superset or intersect_sets(subset, superset) == subset


def complement_set(values: Intervals, bits: int) -> Intervals:
    """Return the `bits`-bit values that are not in `values`."""
    gaps: Intervals = []
    start = 0
    for low, high in values:
        if start < low:
            gaps.append((start, low - 1))
        start = high + 1
    if start <= get_mask(bits):
        gaps.append((start, get_mask(bits)))
    return gaps


def add_offset(values: Intervals, offset: int, bits: int) -> Intervals:
    """Return each of `values` plus `offset`, modulo 2**`bits`."""
    maximum = get_mask(bits)
    ranges: Intervals = []
    for low, high in values:
        low, high = (low + offset) & maximum, (high + offset) & maximum
        ranges += [(low, high)] if low <= high else [(0, high), (low, maximum)]
    return normalize_ranges(ranges)


def solve_compare(predicate: str, constant: int, bits: int) -> Intervals:
    """Return the values x for which `icmp predicate x, constant` is true.

    `predicate` is one of eq, ult, ugt, slt and sgt.
    """
    if predicate == "eq":
        return [(constant, constant)]
    maximum = get_mask(bits)
    bias = 1 << (bits - 1) if predicate[0] == "s" else 0
    bound = (constant + bias) & maximum
    low, high = (0, bound - 1) if predicate[1] == "l" else (bound + 1, maximum)
    return add_offset([(low, high)], bias, bits) if low <= high else []
