"""Interval sets agree with Python's sets, for every set of 3-bit integers."""

import itertools

from llvm_structurize.ir.folding import evaluate_compare
from llvm_structurize.validation import intervals

BITS = 3
VALUES = range(1 << BITS)
SETS = [set(each) for size in range(9) for each in itertools.combinations(VALUES, size)]


def encode_set(values):
    return intervals.normalize_ranges([(value, value) for value in values])


def test_a_set_has_one_encoding():
    assert encode_set({7, 0, 1, 2, 4, 6}) == [(0, 2), (4, 4), (6, 7)]
    assert intervals.normalize_ranges([(0, 7), (2, 3)]) == [(0, 7)]


def test_unary_operations():
    for values in SETS:
        encoded = encode_set(values)
        assert intervals.complement_set(encoded, BITS) == encode_set(set(VALUES) - values)
        for offset in range(-8, 9):
            expected = encode_set({(value + offset) % 8 for value in values})
            assert intervals.add_offset(encoded, offset, BITS) == expected


def test_binary_operations():
    for left, right in itertools.product(SETS, SETS[::7]):
        operands = encode_set(left), encode_set(right)
        assert intervals.intersect_sets(*operands) == encode_set(left & right)
        assert intervals.is_subset(*operands) == (left <= right)


def test_compares():
    for predicate, constant in itertools.product(("eq", "ult", "ugt", "slt", "sgt"), VALUES):
        expected = {x for x in VALUES if evaluate_compare(predicate, x, constant, BITS)}
        assert intervals.solve_compare(predicate, constant, BITS) == encode_set(expected)
