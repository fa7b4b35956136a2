"""Runs the lit suite, and executes its functions, since generated checks only record output."""

import shlex
import subprocess
import sys

import pytest

from harness.drivers.tools import ROOT
from harness.oracles.jit import assert_same_behavior
from llvm_structurize import structurize
from llvm_structurize.cli.opt import parse_arguments
from llvm_structurize.lit.runs import parse_run_lines
from llvm_structurize.pipeline.parser import parse_pipeline
from llvm_structurize.pipeline.registry import BUILT_IN

TESTS = sorted((ROOT / "test" / "lit").glob("*.ll"))
LIT = [sys.executable, "-c", "from lit.main import main; main()"]


def find_pipelines(test):
    """Yield the pipeline of each RUN line that runs the command on `test` and expects success."""
    for line in parse_run_lines(test.read_text()).values():
        arguments = shlex.split(line)
        if arguments[0] == "llvm-structurize" and "%s" in arguments[: (*arguments, "|").index("|")]:
            yield parse_arguments(arguments[1 : arguments.index("%s")]).passes


RUNS = sorted({(test, passes) for test in TESTS for passes in find_pipelines(test)})


def test_suite_passes_with_the_same_output_in_both_modes(tmp_path):
    outputs = []
    for mode in (1, 0):
        options = ["-a", "-j1", "--order=lexical", f"-Dreuse_processes={mode}"]
        lit = subprocess.run(
            [*LIT, *options, f"-Doutput={tmp_path}", ROOT / "test"], capture_output=True, text=True
        )
        assert lit.returncode == 0 and lit.stdout.count("PASS: ") == len(TESTS), lit.stdout
        outputs.append(lit.stdout.partition("Testing Time")[0].splitlines())
    assert outputs[0] == outputs[1]


def test_lit_discovers_exactly_the_suite():
    listing = subprocess.check_output([*LIT, "--show-tests", "test"], cwd=ROOT, text=True)
    discovered = [line.partition(" :: ")[2] for line in listing.splitlines() if " :: " in line]
    assert sorted(ROOT / name for name in discovered) == TESTS


@pytest.mark.filterwarnings("ignore::llvm_structurize.StructurizeWarning")
@pytest.mark.parametrize(("test", "passes"), RUNS, ids=lambda value: getattr(value, "stem", value))
def test_passes_preserve_behavior(test, passes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in test.read_text().split("; -----\n"):
        assert_same_behavior(part, structurize(part, passes))


def test_suite_covers_every_pass():
    # The verifiers run on a pass's output, or on input that they must reject.
    verifiers = {name for name in BUILT_IN if name.startswith("verify<")}
    used = {step.entry.name for _, passes in RUNS for step in parse_pipeline(passes)}
    assert used == BUILT_IN - verifiers
    negative_test = (ROOT / "test" / "lit" / "verifiers-reject.ll").read_text()
    assert all(name in negative_test for name in verifiers)
