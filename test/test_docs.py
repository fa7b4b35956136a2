"""Every snippet of the README and the docs runs, and every link resolves."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.drivers.tools import ROOT, report_missing, require_tool
from llvm_structurize.pipeline.registry import BUILT_IN, PASSES

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
# These set up a machine, or run the tests or the benchmarks.
_SKIPPED_SNIPPET = re.compile(
    r"pip install|^(sudo|micromamba|export VK_|python -m bench)", re.MULTILINE
)
_REQUIREMENTS = {
    "README.md": ([], ["numba", "wgpu"]),
    "amdgpu.md": (["llc-22"], []),
    "spirv.md": (["clang-22", "spirv-val"], ["wgpu"]),
    "kernels.md": (["clang-22"], ["numba", "wgpu", "ziglang"]),
    "numba.md": ([], ["numba", "numba_cuda", "numba_vulkan"]),
    "pictures.md": (["dot"], []),
    "regions.md": (["cc"], []),
}


def find_snippets(page, language):
    fences = _FENCE.findall(page.read_text())
    return [text for kind, text in fences if kind == language and not _SKIPPED_SNIPPET.search(text)]


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if find_snippets(p, "sh") or find_snippets(p, "python")],
    ids=lambda p: p.name,
)
def test_snippets_run(page, tmp_path):
    programs, modules = _REQUIREMENTS.get(page.name, ([], []))
    for program in programs:
        require_tool(program)
    for module in modules:
        if not importlib.util.find_spec(module):
            report_missing(module)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text("\n".join(find_snippets(page, "python")))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    commands = [["bash", "-euo", "pipefail", "-c", text] for text in find_snippets(page, "sh")]
    for command in [*commands, [sys.executable, "page.py"]]:
        result = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True
        )
        assert result.returncode == 0, f"{command[-1]}\n{result.stderr.decode()}"


def test_each_pass_and_option_is_documented():
    spans = re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "command.md").read_text())
    documented = {span.partition("=")[0].removeprefix("no-") for span in spans}
    assert {term for name in BUILT_IN for term in (name, *PASSES[name].all_options)} <= documented


def list_anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^-\w ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for link in re.findall(r"\]\((?!https:)([^)\s]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link
