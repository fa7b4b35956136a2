"""Generated shaders compute on each device what the CPU computes from the same IR.

A shader that needs no optional feature also runs on OpenGL. To investigate a seed, use
`python -m harness.drivers.differential KIND SEED 1 --dump DIRECTORY`.
"""

import pytest

from harness.drivers import differential
from harness.drivers.consumers import opengl
from harness.drivers.differential import BATCH_SIZE, INVALID, REJECTED, WRONG
from harness.drivers.tools import scaled

SEED_COUNT = scaled(6, 500)
MAX_REJECTED_FRACTION = 0.02


@pytest.mark.parametrize("kind", differential.GENERATORS)
def test_each_device_agrees_with_the_cpu(kind):
    seeds = range(SEED_COUNT)
    outcomes = [
        outcome
        for start in seeds[::BATCH_SIZE]
        for outcome in differential.check_seeds(kind, seeds[start : start + BATCH_SIZE])
    ]
    failures = [str(outcome) for outcome in outcomes if outcome.status in (WRONG, INVALID)]
    assert not failures, "\n".join(failures)
    rejections = [str(outcome) for outcome in outcomes if outcome.status == REJECTED]
    assert len(rejections) < MAX_REJECTED_FRACTION * SEED_COUNT, "\n".join(rejections)
    # At least 60% of each generator's shaders have no type that needs an optional feature.
    opengl_count = sum(opengl.name in outcome.device_names for outcome in outcomes)
    assert opengl_count >= SEED_COUNT // 2
