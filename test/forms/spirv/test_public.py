"""Test that LLVM's structurizer tests compile to valid Vulkan SPIR-V with our structurizer."""

import re

import pytest

from harness.drivers import spirv
from harness.drivers.tools import PUBLIC, needs_public

FILES = sorted((PUBLIC / "llvm" / "spirv-structurizer").glob("*.ll"))
TRIPLE = 'target triple = "spirv-unknown-vulkan1.3-compute"\n'
ENTRY = """
define void @added.entry() "hlsl.numthreads"="1,1,1" "hlsl.shader"="compute" {
  ret void
}
"""


def adapt_for_vulkan(text):
    """Return `text` with an entry point and no exported function, as Vulkan requires and LLVM's RUN
    lines do not."""
    groups = re.findall(r'(?m)^attributes (#\d+) = .*"hlsl.shader"', text)

    def internalize(match):
        is_entry = set(groups) & set(match[1].split())
        return match[0] if is_entry else f"define internal {match[1]}"

    text = re.sub(r"(?m)^define (?:internal |dso_local )?(.*)", internalize, text)
    has_entry = re.search(r"(?m)^define (?!internal)", text)
    return ("" if "target triple" in text else TRIPLE) + text + ("" if has_entry else ENTRY)


@needs_public
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_llvm_shader(path):
    spirv.compile_checked(adapt_for_vulkan(path.read_text()))


@needs_public
@pytest.mark.parametrize("name", ["HLSLControlFlowHint", "loop-unroll"])
def test_control_masks_match_llc(name):
    text = adapt_for_vulkan((FILES[0].parent / f"{name}.ll").read_text())
    # By default, a loop with a variable trip count loses its `Unroll` hint.
    compiled = spirv.PIPELINE.compile(text, passes="spirv-structurizer<max-depth=65>")
    actual, expected = (
        sorted(merge.control for merge in spirv.compute_statistics(spv).merges)
        for spv in (compiled, spirv.compile_with_llc(text))
    )
    assert actual == expected
    assert set(actual) != {"None"}
