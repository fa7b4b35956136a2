import pytest

from harness.drivers import spirv
from harness.drivers.consumers import lavapipe
from harness.generators import shaders


@pytest.fixture
def run_checked():
    """Return a function that compiles, validates and runs a shader, and returns its module's
    statistics."""

    def run(shader, passes="spirv-structurizer"):
        spv = spirv.compile_checked(shader, passes)
        assert lavapipe.run(spv, shaders.build_input_buffer()) == shaders.compute_expected_buffer(
            shader
        )
        return spirv.compute_statistics(spv)

    return run
