"""Generated kernels have the requested fraction of uniform branches, by LLVM's analysis."""

import re
import subprocess

import pytest

from harness.drivers.tools import require_tool
from harness.generators import kernels, shapes
from harness.generators.divergence import UNIFORM_FRACTIONS
from harness.oracles import jit


def measure_uniform_fraction(module):
    command = [
        require_tool("opt-22"),
        "-mcpu=gfx90a",
        "-passes=print<uniformity>",
        "-disable-output",
    ]
    report = subprocess.run(command, input=module, text=True, capture_output=True, check=True)
    divergent = re.findall(r"DIVERGENT: +(?:br i1|switch)", report.stderr)
    return 1 - len(divergent) / len(re.findall(r"  (?:br i1|switch)", module))


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_fraction_of_uniform_branches(shape):
    actual = {
        level: measure_uniform_fraction(
            kernels.build_module(
                [shapes.generate(shape, 25, seed, uniform=level) for seed in range(8)]
            )
        )
        for level in UNIFORM_FRACTIONS
    }
    assert actual["none"] == 0 < actual["some"] < actual["most"] < actual["all"] == 1
    # One divergent entry into an irreducible cycle makes the whole cycle divergent.
    if shape != "irreducible":
        assert actual == pytest.approx(UNIFORM_FRACTIONS, abs=0.25)


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_blocks_have_about_ten_instructions(shape):
    text = shapes.generate(shape, 100, 0, uniform="some", work=kernels.TEN_INSTRUCTION_WORK)
    assert 7 < len(re.findall(r"\n  (?!.* phi )[%a-z]", text)) / text.count(":\n") < 13


def test_every_sample_returns():
    module = kernels.build_callable_module([kernels.generate_sample(seed) for seed in range(60)])
    for name, outcomes in jit.run_all(module).items():
        assert all(isinstance(result, int) for result, _ in outcomes), name


@pytest.mark.parametrize("feature", [{"effects": "store"}, {"hints": True}, {"wave": "calls"}])
def test_unsupported_feature_is_rejected(feature):
    with pytest.raises(ValueError, match="a kernel cannot have"):
        kernels.build_module([shapes.generate("c-like", 40, 0, **feature)])
