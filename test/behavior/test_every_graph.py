"""Test every form on half of the CFGs of up to four blocks, or with FULL=1 on all up to five."""

import functools

import pytest

from harness.drivers.tools import scaled
from harness.generators import small_graphs
from harness.oracles.invariants import check_graphs

SHARD_COUNT = scaled(24, 360)


@functools.cache
def enumerate_graphs():
    return list(small_graphs.enumerate_graphs(scaled(4, 5)))


@pytest.mark.parametrize("shard", range(0, SHARD_COUNT, scaled(2, 1)))
def test_every_graph(shard):
    for batch in small_graphs.split_into_batches(enumerate_graphs()[shard::SHARD_COUNT], 100):
        check_graphs(batch, "call")


@pytest.mark.parametrize("shard", range(scaled(1, 24)))
def test_graphs_whose_blocks_may_be_cloned(shard):
    for batch in small_graphs.split_into_batches(
        list(small_graphs.enumerate_graphs(4))[shard::24], 100
    ):
        check_graphs(batch, "store", ("scopenest", "spirv"))


def test_records_are_equal_exactly_if_outcomes_are():
    batch = list(small_graphs.enumerate_graphs(3))
    text = small_graphs.build_module(batch)
    outcomes = [tuple(outcome) for outcome in small_graphs.compute_outcomes(text).values()]
    records = small_graphs.record_outcomes(text, batch)
    assert len(set(outcomes)) == len(set(records)) == len(set(zip(outcomes, records, strict=True)))
    assert small_graphs.record_outcomes(text.replace("ret i32 %v", "ret i32 %m"), batch) != records
