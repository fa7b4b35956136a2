"""Plugin passes: from a file, from the decorator, and from an installed package."""

import os
import subprocess
import sys

import pytest

from harness.drivers.tools import ROOT
from harness.generators.shapes import generate_sample
from harness.oracles.jit import assert_same_behavior
from llvm_structurize import StructurizeError, register_pass, structurize
from llvm_structurize.pipeline.registry import PASSES, load_plugin

EXAMPLE = ROOT / "examples" / "plugin.py"
EMPTY_BLOCKS = """\
define i32 @f(i1 %c) {
entry:
  br i1 %c, label %hop, label %stay
hop:
  br label %skip
skip:
  br label %join
stay:
  br label %join
join:
  %r = phi i32 [ 1, %skip ], [ 2, %stay ]
  ret i32 %r
}
"""


@pytest.fixture(autouse=True)
def restore_registry():
    saved = dict(PASSES)
    yield
    PASSES.clear()
    PASSES.update(saved)


def run_command(*arguments, path=None):
    paths = os.pathsep.join(map(str, filter(None, [path, ROOT])))
    return subprocess.run(
        [sys.executable, "-m", "llvm_structurize", "-S", *arguments],
        input=EMPTY_BLOCKS,
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": paths},
    )


def test_example_plugin_runs_from_command():
    output = run_command("-load-pass-plugin", EXAMPLE, "-passes=skip-empty<keep=st>").stdout
    assert "br i1 %c, label %join, label %stay" in output and "%skip" not in output
    assert_same_behavior(EMPTY_BLOCKS, output)


def test_the_example_is_listed_with_its_option():
    listing = run_command("-load-pass-plugin", EXAMPLE, "-print-passes").stdout.splitlines()
    assert listing[-2].startswith("skip-empty") and "Remove blocks that only jump" in listing[-2]
    assert listing[-1].split() == ["options:", "keep="]


def test_example_plugin_preserves_behavior():
    load_plugin(str(EXAMPLE))
    texts = [EMPTY_BLOCKS, *(generate_sample(seed, corner_cases=True) for seed in range(25))]
    outputs = [structurize(text, "skip-empty") for text in texts]
    assert sum(text != output for text, output in zip(texts, outputs, strict=True)) > 10
    for text, output in zip(texts, outputs, strict=True):
        assert_same_behavior(text, output)


@pytest.mark.parametrize(
    ("source", "message"),
    [(None, "FileNotFoundError"), ("def (", "SyntaxError"), ("\n1 / 0", "plugin.py:2")],
)
def test_plugin_load_failure_is_reported(tmp_path, source, message):
    if source:
        (tmp_path / "plugin.py").write_text(source)
    result = run_command("-load-pass-plugin", tmp_path / "plugin.py")
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot load the plugin" in result.stderr and message in result.stderr
    assert "Traceback" not in result.stderr


def test_options_have_the_types_of_their_defaults():
    calls = []

    @register_pass("spy")
    def record_options(function, *, deep=True, max_size=3, tag=""):
        calls.append((function.name, deep, max_size, tag))
        return False

    assert structurize(EMPTY_BLOCKS, "spy,spy<no-deep;max-size=9;tag=7>") == EMPTY_BLOCKS
    assert calls == [("f", True, 3, ""), ("f", False, 9, "7")]
    with pytest.raises(StructurizeError, match="needs a non-negative integer, not 'big'"):
        structurize(EMPTY_BLOCKS, "spy<max-size=big>")


@pytest.mark.parametrize("name", ["structurizecfg", "function", "a,b", ""])
def test_invalid_pass_name_is_rejected(name):
    with pytest.raises(StructurizeError, match=r"built-in|invalid pass name"):
        register_pass(name)


@pytest.mark.parametrize(
    ("broken_pass", "message"),
    [
        (lambda function: 1 / 0, "@f: pass 'bad' crashed: ZeroDivisionError"),
        (lambda function: function.blocks[0].append("%x = add i32 %y, 1"), "produced invalid IR"),
        (lambda function: function.blocks.pop(), "an edge to a removed block"),
        (lambda function: function.add_block("new"), "given no terminator"),
    ],
)
def test_broken_pass_is_reported(broken_pass, message):
    register_pass("bad")(broken_pass)
    with pytest.raises(StructurizeError, match=message):
        structurize(EMPTY_BLOCKS, "bad")


def test_the_command_reports_any_exception_of_a_pass(tmp_path):
    (tmp_path / "plugin.py").write_text(
        "from llvm_structurize import register_pass\n"
        "register_pass('bad')(lambda function: open('/nonexistent/file'))\n"
    )
    result = run_command("-load-pass-plugin", tmp_path / "plugin.py", "-passes=bad")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "@f: pass 'bad' crashed: FileNotFoundError" in result.stderr


def test_passes_load_from_entry_points(tmp_path):
    (tmp_path / "acme.py").write_text(
        "def tag(function, *, n=1):\n    function.blocks[0].append(f'%tag = add i32 {n}, 0')\n"
    )
    info = tmp_path / "acme-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[llvm_structurize.passes]\nacme-tag = acme:tag\nacme-broken = acme:gone\n"
    )
    assert "%tag = add i32 5, 0" in run_command("-p", "acme-tag<n=5>", path=tmp_path).stdout
    assert "did you mean 'acme-tag'" in run_command("-p", "acme-tog", path=tmp_path).stderr
    assert (
        "cannot load the pass 'acme-broken'" in run_command("-p=acme-broken", path=tmp_path).stderr
    )
    assert "unknown pass 'acme-tag'" in run_command("-p", "acme-tag").stderr
