"""Each operation on congruences includes every result of that operation on their integers."""

import operator
from itertools import product

import pytest

from llvm_structurize.targets.spirv.lowering.congruence import Congruence

CONGRUENCES = [Congruence(m, residue) for m in (1, 2, 4, 8) for residue in range(m)]
CONGRUENCES += [Congruence(32, residue) for residue in (0, 1, 12, 16)]


def get_members(congruence):
    return [congruence.residue + n * congruence.modulus for n in range(-1, 3)]


def compute_smallest_congruence(values):
    """Return the congruence with the largest modulus, up to 32, that includes all `values`."""
    modulus = next(m for m in (32, 16, 8, 4, 2, 1) if len({value % m for value in values}) == 1)
    return Congruence(modulus, values[0] % modulus)


@pytest.mark.parametrize(
    ("method", "operation", "is_exact"),
    [
        (Congruence.add, operator.add, True),
        (Congruence.multiply, operator.mul, True),
        (Congruence.apply_and, operator.and_, False),
        (Congruence.apply_or, operator.or_, False),
    ],
)
def test_binary_operations(method, operation, is_exact):
    for left, right in product(CONGRUENCES, repeat=2):
        actual = method(left, right)
        values = [operation(*pair) for pair in product(get_members(left), get_members(right))]
        assert {value % actual.modulus for value in values} == {actual.residue}, (left, right)
        if is_exact:
            assert actual == compute_smallest_congruence(values), (left, right)


def test_join():
    for left, right in product(CONGRUENCES, repeat=2):
        values = get_members(left) + get_members(right)
        assert left.join(right) == compute_smallest_congruence(values)


def test_truncate():
    for congruence, bits in product(CONGRUENCES, range(1, 7)):
        wrapped = [value + n * 2**bits for value in get_members(congruence) for n in (0, 1)]
        assert congruence.truncate(bits) == compute_smallest_congruence(wrapped)
